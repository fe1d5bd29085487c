"""A matrix that is never in memory as a whole: its rows are read, a batch at a time, when asked."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs
import numpy as np

from ensemblekit.arrays import Array, Integers

type Rows = slice | Integers

_CELLS_PER_BATCH = 2**20
_FEWEST_ROWS = 2**12


@attrs.frozen(eq=False)
class BatchedMatrix:
    """Indexing it by rows, or by rows and columns, reads them into a NumPy matrix.

    `bounds` holds each batch's first row, and then the number of rows. `read(rows, columns)` is
    asked for rising rows of one batch. It gives float32 or float64, and batches may differ in that.
    """

    bounds: Sequence[int]
    n_columns: int
    read: Callable[[Rows, Sequence[int]], Array]
    forget: Callable[[], None] = lambda: None
    dtype = np.dtype(np.float64)

    @classmethod
    def of(cls, values: Array | BatchedMatrix) -> BatchedMatrix:
        """Any dense matrix in batches, so that another can be worked out from it as it is read."""
        if isinstance(values, BatchedMatrix):
            return values

        def read(rows: Rows, columns: Sequence[int]) -> Array:
            return cells_of(values, rows, columns)

        n_rows, n_columns = values.shape
        step = max(_FEWEST_ROWS, _CELLS_PER_BATCH // n_columns)
        return cls([*range(0, n_rows, step), n_rows], n_columns, read)

    def above(self, lower: Array) -> BatchedMatrix:
        """These rows, and then those of a matrix in memory."""
        n_rows = self.shape[0]

        def read(rows: Rows, columns: Sequence[int]) -> Array:
            if first_of(rows) < n_rows:
                return self.read(rows, columns)
            return cells_of(lower, counted_from(n_rows, rows), columns)

        return BatchedMatrix([*self.bounds, n_rows + len(lower)], self.n_columns, read)

    @property
    def shape(self) -> tuple[int, int]:
        return self.bounds[-1], self.n_columns

    @property
    def batches(self) -> list[slice]:
        return [slice(*ends) for ends in itertools.pairwise(self.bounds) if ends[0] < ends[1]]

    def __getitem__(self, key: Any) -> Array:
        rows, columns = key if isinstance(key, tuple) else (key, slice(None))
        columns = np.arange(self.n_columns)[columns]
        if columns.ndim == 0:
            return self[rows, [columns]][:, 0]
        if isinstance(rows, slice) and rows.step in (None, 1):
            return self._gathered(slice(*rows.indices(self.shape[0])[:2]), columns.tolist())
        if isinstance(rows, slice) or (rows := np.asarray(rows)).dtype == bool:
            rows = np.arange(self.shape[0])[rows]
        if (rows[:-1] <= rows[1:]).all():
            return self._gathered(rows, columns.tolist())
        rising, places = np.unique(rows, return_inverse=True)
        return self._gathered(rising, columns.tolist())[places]

    def toarray(self) -> Array:
        return self[:]

    def __array__(self, dtype: Any = None, copy: Any = None) -> Array:
        return np.asarray(self[:], dtype)

    def _gathered(self, rows: Rows, columns: list[int]) -> Array:
        parts = list(self._by_batch(rows)) if columns else []
        if len(parts) == 1:
            return self.read(parts[0], columns)
        count = max(0, rows.stop - rows.start) if isinstance(rows, slice) else len(rows)
        matrix, filled = np.empty((count, len(columns)), np.float32), 0
        for part in parts:
            block = self.read(part, columns)
            if not filled or block.itemsize > matrix.itemsize:
                earlier, matrix = matrix[:filled], np.empty_like(block, shape=matrix.shape)
                matrix[:filled] = earlier
            matrix[filled : filled + len(block)] = block
            filled += len(block)
        return matrix

    def _by_batch(self, rows: Rows) -> Iterator[Rows]:
        if isinstance(rows, slice):
            ends = np.unique(np.clip(self.bounds, rows.start, rows.stop)).tolist()
            return itertools.starmap(slice, itertools.pairwise(ends))
        return filter(len, np.split(rows, rows.searchsorted(self.bounds[1:-1])))


def first_of(rows: Rows) -> int:
    return int(rows.start if isinstance(rows, slice) else rows[0])


def counted_from(first: int, rows: Rows) -> Rows:
    return slice(rows.start - first, rows.stop - first) if isinstance(rows, slice) else rows - first


def cells_of(matrix: Array, rows: Rows, columns: Sequence[int]) -> Array:
    """A run of columns is sliced, which copies less and faster than picking them does."""
    if list(columns) == list(range(columns[0], columns[-1] + 1)):
        return matrix[rows, columns[0] : columns[-1] + 1]
    return matrix[rows][:, columns]
