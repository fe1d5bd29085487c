"""The `evaluate` command."""

import json
from typing import Any

from ensemblekit.cli import options
from ensemblekit.cli.console import show, show_scores
from ensemblekit.files.reading import TextFormat
from ensemblekit.loading import load
from ensemblekit.tables.sources import open_table


@options.with_text_options
@options.with_row_options
def evaluate(
    model_path: options.ModelPath,
    data: options.DataPath,
    target: options.Target = None,
    group: options.Group = None,
    as_json: options.AsJson = False,
    threads: options.Threads = None,
    *,
    roles: dict[str, Any],
    text_format: TextFormat,
) -> None:
    """Score a model on a data file. The columns' roles default to those of the fit."""
    model = load(model_path, threads=threads)
    table, y = open_table(data, text_format), options.target_of(target)
    scores = model.evaluate(table, y, group=group, **roles)
    if as_json:
        show(json.dumps(scores))
    else:
        show_scores(scores)
