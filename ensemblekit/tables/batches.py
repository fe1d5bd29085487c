"""Tables that come in pieces, which are never put together: arrays, dataframes or Parquet files."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

from ensemblekit.errors import DataError
from ensemblekit.tables.forms import end_to_end
from ensemblekit.tables.parquet import ParquetFile, parquet_files, rows_per_batch
from ensemblekit.tables.sources import as_table
from ensemblekit.tables.table import Batch, Table, pieces_of

_BATCH_CELLS = 2**21
_FEWEST_BATCH_ROWS = 2**15  # each column of a batch costs some Python
_HEAD_ROWS = 256


def joined(parts: Sequence[Any], source: str = "X", first_row: int = 0) -> Table:
    """Arrays, or dataframes with the same columns, as one table. Nothing is copied."""
    pairs = [(part, as_table(part, source)) for part in parts]
    filled = [(part, table) for part, table in pairs if table.n_rows]
    if not filled:
        return pairs[0][1] if pairs else as_table({}, source)
    names, batches = filled[0][1].names, []
    step = max(_FEWEST_BATCH_ROWS, _BATCH_CELLS // max(1, len(names)))
    for part, table in filled:
        if table.names != names:
            raise DataError(f"the pieces of {source} differ in their columns; give each the same")
        for start in range(0, table.n_rows, step):
            piece = as_table(getattr(part, "iloc", part)[start : start + step], source)
            batches.append(Batch(piece.n_rows, functools.partial(_itself, piece), piece))
    return _in_batches(batches, filled[0][1], source, first_row)


def _itself(piece: Table, columns: Sequence[int]) -> Table:
    return piece


def parquet_rows(paths: Any, start: int = 0, stop: int | None = None) -> Table:
    """A run of the rows of Parquet files: a list of them, or what `parquet_files` takes.

    One file that is no more than a batch is simply read.
    """
    files = [ParquetFile.open(path) for path in parquet_files(paths)]
    first, batches = files[0], []
    source = str(first.path if isinstance(paths, list | tuple) else paths)
    step = max(_FEWEST_BATCH_ROWS, rows_per_batch(len(first.names)))
    if len(files) == 1 and first.n_rows <= step and (start, stop) == (0, None):
        return first.read(0, first.n_rows)
    starts = itertools.accumulate((file.n_rows for file in files), initial=0)
    seen_types = set()
    for before, unordered in zip(starts, files, strict=False):
        file = unordered.ordered_like(first)
        end = file.n_rows if stop is None else min(file.n_rows, stop - before)
        for row in range(max(0, start - before), end, step):
            count, head = min(step, end - row), None
            if file.types not in seen_types:
                seen_types.add(file.types)
                head = file.read(row, min(count, _HEAD_ROWS))
            batches.append(Batch(count, functools.partial(file.read, row, count), head))
    like = first.read(0, 0)
    return _in_batches(batches, like, source, start) if batches else like


def _in_batches(batches: list[Batch], like: Table, source: str, first_row: int) -> Table:
    return Table(
        source=source,
        names=like.names,
        n_rows=sum(batch.n_rows for batch in batches),
        read=lambda at, *_: end_to_end(pieces_of(batches, at)),
        named=like.named,
        first_row=first_row,
        batches=batches,
    )
