"""The `report` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import tell
from ensemblekit.files.reading import TextFormat
from ensemblekit.loading import load
from ensemblekit.tables.sources import open_table


@options.with_text_options
@options.with_row_options
def report(
    model_path: options.ModelPath,
    data: options.DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page.")
    ],
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    target: options.Target = None,
    group: options.Group = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    *,
    roles: dict[str, Any],
    text_format: TextFormat,
) -> None:
    """Write one offline HTML page on a model and how it does on a data file."""
    options.check_output(output, model_path, data)
    load(model_path, threads=threads).report(
        open_table(data, text_format, in_batches=False),
        options.target_of(target),
        path=output,
        title=title,
        seed=seed,
        group=group,
        **roles,
    )
    tell(f"saved {output}")
