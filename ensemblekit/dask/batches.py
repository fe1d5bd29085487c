"""Work on a data file's batches, which the workers read themselves."""

import collections
import itertools
from collections.abc import Callable, Iterator
from typing import Any

from distributed import Client

from ensemblekit.dask.parcels import Parcel, send
from ensemblekit.dask.sources import for_workers, found_there
from ensemblekit.dask.tasks import Outcome
from ensemblekit.dask.workers import check_workers
from ensemblekit.files.reading import DataFile, FileBatch
from ensemblekit.model import Model
from ensemblekit.tables.parquet import parquet_files

_TASKS_AHEAD_PER_THREAD = 2


def map_batches[R](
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
    paths = parquet_files(found_there(data).path)
    return [reader for path in paths for reader in DataFile(path, data.format).readers()]


def _read_and_work(parcel: Parcel, read: Callable[[], Iterator[FileBatch]]) -> list[Any]:
    work, _ = parcel.open()
    return [work(batch) for batch in read()]
