"""The `evaluate` command."""

import json

from ensemblekit.cli import options
from ensemblekit.cli.console import show
from ensemblekit.files.reading import TextFormat
from ensemblekit.loading import load
from ensemblekit.tables.sources import open_table


@options.with_text_options
def evaluate(
    model_path: options.ModelPath,
    data: options.DataPath,
    target: options.Target = None,
    weight: options.Weight = None,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    group: options.Group = None,
    as_json: options.AsJson = False,
    threads: options.Threads = None,
    *,
    text_format: TextFormat,
) -> None:
    """Score a model on a data file. The columns' roles default to those of the fit."""
    model = load(model_path, threads=threads)
    table, y = open_table(data, text_format), options.target_of(target)
    scores = model.evaluate(
        table, y, sample_weight=weight, offset=offset, exposure=exposure, group=group
    )
    if as_json:
        show(json.dumps(scores))
    else:
        options.show_scores(scores)
