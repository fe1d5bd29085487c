"""The `compare` command."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from ensemblekit import selection
from ensemblekit.cli import options
from ensemblekit.cli.batches import map_batches
from ensemblekit.cli.console import progress_bar, show, show_table, tell
from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.tables.sources import open_table


@options.with_fit_options
@options.with_selection_options
@options.with_text_options
def compare(
    data: options.DataPath,
    specs: Annotated[
        list[str], typer.Argument(metavar="SPEC...", help="Shipped specs' names, or files.")
    ],
    *,
    fitting: dict[str, Any],
    selecting: dict[str, Any],
    as_json: options.AsJson = False,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the out-of-fold predictions.")
    ] = None,
    keep: options.Keep = None,
    cluster: options.Cluster = None,
    text_format: TextFormat,
) -> None:
    """Cross-validate specs on the same folds, and print each metric's mean and spread."""
    from ensemblekit.files import writing

    options.check_output(predictions, data, *map(Path, specs))
    if keep and not predictions:
        raise DataError("--keep has no file to copy to; add --predictions FILE")
    file, keywords = DataFile(data, text_format), fitting | selecting
    with options.connected(cluster) as client, progress_bar("fitting") as progress:
        kept = _kept_columns(client, file, keep) if keep else {}
        if client:
            from ensemblekit import dask

            comparison = dask.compare(client, specs, file, progress=progress, **keywords)
        else:
            table = open_table(data, text_format, in_batches=False)
            comparison = selection.compare(specs, table, progress=progress, **keywords)
    if as_json:
        show(json.dumps(comparison.to_dict()))
    else:
        show_table((), comparison.rows())
        best = f"; best by {comparison.metric}: {comparison.best}" if comparison.best else ""
        tell(f"means and standard deviations over {selecting['folds']} folds{best}")
    if predictions:
        writing.write([writing.beside(kept, comparison.out_of_fold().to_dict())], predictions)


def _kept_columns(client: Any, file: DataFile, keep: list[str]) -> dict[str, Any]:
    import polars as pl

    from ensemblekit.files.writing import kept_columns

    frames = map_batches(client, lambda batch: pl.DataFrame(kept_columns(batch, keep)), file)
    return pl.concat(frames, how="vertical_relaxed").to_dict()
