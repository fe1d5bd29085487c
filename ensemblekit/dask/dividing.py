"""Giving each worker one run of a table's rows, whatever partitions they came in."""

import itertools
import os
from collections.abc import Mapping, Sequence, Sized
from typing import Any, NamedTuple, cast

import numpy as np
from dask import is_dask_collection
from dask.delayed import Delayed
from distributed import Client, futures_of

from ensemblekit.dask.sources import for_workers, found_there
from ensemblekit.dask.tasks import Outcome
from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.share import Share
from ensemblekit.tables.batches import joined, parquet_rows
from ensemblekit.tables.parquet import parquet_files, parquet_row_count, starts_as_parquet


class Pieces(NamedTuple):
    """An argument with a value per row, as the futures of its partitions."""

    futures: list[Any]
    lengths: list[int]


class Files(NamedTuple):
    """Parquet files that every worker can read."""

    paths: list[str]
    lengths: list[int]


class Divided:
    """A table, under the key "X", and the arguments that go with it, ready to be handed out."""

    def __init__(self, client: Client, arguments: Mapping[str, Any], source: str) -> None:
        self._client, self.source = client, source
        lazy = {name: it for name, it in arguments.items() if is_dask_collection(it)}
        for name, it in lazy.items():
            if isinstance(it, Delayed) or not getattr(it, "ndim", 0):
                raise DataError(f"{name} is a {type(it).__name__}; give a Dask array or dataframe")
        # Together, so that columns of one dataframe are computed once and stay in step.
        persisted = client.persist([*map(_by_rows, lazy.values())]) if lazy else []
        self._rows = {name: self._partitions(it) for name, it in zip(lazy, persisted, strict=True)}
        if "X" not in lazy:
            self._rows["X"] = self._table(arguments["X"], source)
        self.n_rows = sum(self._rows["X"].lengths)
        if not self.n_rows:
            raise DataError(f"{source} has 0 rows; give at least one")
        for name, value in arguments.items():
            if name not in self._rows and self._holds_rows(value):
                self._rows[name] = self._table(value, name)
        self.names = {name: it for name, it in arguments.items() if name not in self._rows}
        for name, held in self._rows.items():
            if (count := sum(held.lengths)) != self.n_rows:
                raise DataError(
                    f"{name} has {count} rows, but {source} has {self.n_rows}; give one a row"
                )

    def _holds_rows(self, value: Any) -> bool:
        """As opposed to the names of columns."""
        if not isinstance(value, list | tuple):
            is_many = isinstance(value, Sized) and not isinstance(value, str)
            return bool(getattr(value, "shape", is_many))
        return len(value) == self.n_rows or not all(isinstance(it, str) for it in value)

    def _partitions(self, collection: Any) -> Pieces | Files:
        futures = sorted(futures_of(collection), key=lambda future: future.key[1:])
        known = np.array(getattr(collection, "chunks", [[np.nan]])[0])
        if not np.isnan(known).any():
            return Pieces(futures, known.tolist())
        return Pieces(futures, self._client.gather(self._client.map(len, futures, pure=False)))

    def _table(self, value: Any, name: str) -> Pieces | Files:
        if isinstance(value, str | os.PathLike | DataFile):
            search = self._client.submit(Outcome.of, _find_files, for_workers(value), pure=False)
            return cast(Files, search.result().result())
        if isinstance(value, Mapping) or not isinstance(value, Sized):
            raise DataError(
                f"{name} is a {type(value).__name__}, which cannot be divided; "
                "give a Dask collection, a dataframe, an array or the path of Parquet files"
            )
        length = value.shape[0] if hasattr(value, "shape") else len(value)
        return Pieces(self._client.scatter([value], hash=False), [length])

    def run(self, rows: range) -> dict[str, Any]:
        """What a worker needs for these rows. It holds futures, for Dask to bring there."""
        return {name: self._run_of(held, rows) for name, held in self._rows.items()}

    def _run_of(self, held: Pieces | Files, rows: range) -> dict[str, list[Any]]:
        if isinstance(held, Files):
            return {"paths": held.paths}
        pieces, first = [], 0
        for future, length in zip(held.futures, held.lengths, strict=True):
            start, stop = max(rows.start - first, 0), min(rows.stop - first, length)
            if start < stop:
                is_whole = stop - start == length
                pieces.append(
                    future if is_whole else self._client.submit(_cut, future, start, stop)
                )
            first += length
        return {"pieces": pieces}


def opened(run: Mapping[str, Any], rows: range, source: str) -> dict[str, Any]:
    """On a worker: each argument of `Divided.run` as a table."""
    return {
        name: parquet_rows(held["paths"], rows.start, rows.stop)
        if "paths" in held
        else joined(held["pieces"], source if name == "X" else name, rows.start)
        for name, held in run.items()
    }


def runs_of(n_rows: int, threads: Sequence[int], unit: int = Share.ALIGNMENT) -> list[range]:
    """A run of at least one unit for each worker, in proportion to its threads."""
    n_units, count = -(-n_rows // unit), len(threads)
    reached = [0, *itertools.accumulate(threads)]
    bounds = (place + (n_units - count) * it // reached[-1] for place, it in enumerate(reached))
    return [range(*ends) for ends in itertools.pairwise(min(it * unit, n_rows) for it in bounds)]


def _by_rows(collection: Any) -> Any:
    is_matrix = hasattr(collection, "chunks") and collection.ndim == 2
    return collection.rechunk({1: -1}) if is_matrix and collection.numblocks[1] > 1 else collection


def _cut(piece: Any, start: int, stop: int) -> Any:
    return getattr(piece, "iloc", piece)[start:stop]


def _find_files(file: DataFile) -> Files:
    paths = parquet_files(found_there(file).path)
    if file.format != TextFormat() or not all(map(starts_as_parquet, paths)):
        raise DataError(
            f"{file.path}: only Parquet files can be divided among workers; "
            "convert it, and leave out the options for text"
        )
    return Files([*map(str, paths)], [parquet_row_count(paths)])
