"""The `report` command."""

from pathlib import Path
from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import tell
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.loading import load


@options.with_text_options
def report(
    model_path: options.ModelPath,
    data: options.DataPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="Where to write the page.")
    ],
    title: Annotated[str | None, typer.Option(help="The page's heading.")] = None,
    target: options.Target = None,
    weight: options.Weight = None,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    group: options.Group = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    *,
    text_format: TextFormat,
) -> None:
    """Write one offline HTML page on a model and how it does on a data file."""
    options.check_output(output, model_path, data)
    load(model_path, threads=threads).report(
        DataFile(data, text_format).whole(),
        options.target_of(target),
        path=output,
        title=title,
        seed=seed,
        sample_weight=weight,
        offset=offset,
        exposure=exposure,
        group=group,
    )
    tell(f"saved {output}")
