"""The `predict` command."""

from typing import TYPE_CHECKING, Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.batches import map_batches
from ensemblekit.files.reading import DataFile, FileBatch, TextFormat
from ensemblekit.loading import load

if TYPE_CHECKING:
    import polars as pl


@options.with_text_options
def predict(
    model_path: options.ModelPath,
    data: options.DataPath,
    output: options.TableOutput = None,
    keep: options.Keep = None,
    coverage: Annotated[
        float | None,
        typer.Option(metavar="FRACTION", help="Add a conformal model's intervals, as with 0.9."),
    ] = None,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    threads: options.Threads = None,
    cluster: options.Cluster = None,
    *,
    text_format: TextFormat,
) -> None:
    """Write a prediction, and any class probabilities, for each row of a data file."""
    from ensemblekit.files import writing

    options.check_output(output, model_path, data)
    # A worker runs a task on each of its threads.
    model = load(model_path, threads=threads if cluster is None else threads or 1)

    def frame_of(batch: FileBatch) -> "pl.DataFrame":
        raw, bounds = model.raw_predict(batch.table, offset=offset, exposure=exposure), None
        if coverage is not None:
            bounds = model.predict_interval(batch.table, coverage, offset=offset, exposure=exposure)
        return writing.predictions(model, batch, raw, keep or (), bounds)

    with options.connected(cluster) as client:
        writing.write(map_batches(client, frame_of, DataFile(data, text_format), model), output)
