"""Going through a command's data a batch at a time, here or on a cluster."""

from collections.abc import Callable, Iterator
from typing import Any

from ensemblekit.files.reading import DataFile, FileBatch
from ensemblekit.model import Model
from ensemblekit.tables.parquet import parquet_files


def map_batches[R](
    client: Any, work: Callable[[FileBatch], R], data: DataFile, *models: Model
) -> Iterator[R]:
    """`work`, which uses `models`, on the batches of a file, a folder or a pattern."""
    if client:
        from ensemblekit.dask import batches

        return batches.map_batches(client, work, data, *models)
    files = (DataFile(path, data.format) for path in parquet_files(data.path))
    return (work(batch) for file in files for batch in file.batches())
