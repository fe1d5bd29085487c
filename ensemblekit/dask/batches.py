"""Work on a data file's batches, which the workers read themselves."""

import collections
import functools
import itertools
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import attrs
from distributed import Client

from ensemblekit.dask.parcels import Parcel, send
from ensemblekit.dask.sources import for_workers, found_there
from ensemblekit.dask.tasks import Outcome
from ensemblekit.dask.workers import check_workers
from ensemblekit.files.reading import DataFile, FileBatch, TextFormat
from ensemblekit.model import Model
from ensemblekit.tables.parquet import ParquetFile, parquet_files, starts_as_parquet
from ensemblekit.tables.sources import as_table

R = TypeVar("R")

_CELLS_PER_TASK = 2**23
_TASKS_AHEAD_PER_THREAD = 2


def map_batches(
    client: Client, work: Callable[[FileBatch], R], file: DataFile, *models: Model
) -> Iterator[R]:
    """`work` on each batch of the data, in order. Few results wait for the caller at a time."""
    ahead = _TASKS_AHEAD_PER_THREAD * sum(check_workers(client, *models).values())
    readers = client.submit(Outcome.of, _readers, for_workers(file), pure=False).result().result()
    sent = send(client, work)
    futures = (client.submit(Outcome.of, _read_and_work, sent, it, pure=False) for it in readers)
    waiting = collections.deque(itertools.islice(futures, ahead))
    while waiting:
        yield from waiting.popleft().result().result()
        waiting.extend(itertools.islice(futures, 1))


def _readers(data: DataFile) -> list[Callable[[], Iterator[FileBatch]]]:
    """Parquet can be read from any row. A text file is left to one task."""
    readers: list[Callable[[], Iterator[FileBatch]]] = []
    for path in parquet_files(found_there(data).path):
        if not starts_as_parquet(path) or data.format != TextFormat():
            readers.append(DataFile(path, data.format).batches)
            continue
        file = ParquetFile.open(path)
        step = max(1, _CELLS_PER_TASK // max(1, len(file.names)))
        for first in range(0, max(1, file.n_rows), step):
            readers.append(functools.partial(_run_of_rows, file, first, step))
    return readers


def _run_of_rows(file: ParquetFile, first: int, n_rows: int) -> Iterator[FileBatch]:
    cells = file.cells(first, n_rows)
    yield FileBatch(attrs.evolve(as_table(cells, str(file.path)), first_row=first), cells)


def _read_and_work(parcel: Parcel, read: Callable[[], Iterator[FileBatch]]) -> list[Any]:
    work, _ = parcel.open()
    return [work(batch) for batch in read()]
