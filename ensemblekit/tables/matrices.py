"""The matrix that learners see: the user's own if it will do, else one built column by column."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.context import Context
from ensemblekit.tables.sources import float_type

_ROWS_WORTH_THREADS = 20_000


def as_floats(matrix: Any) -> Any:
    """A matrix of numbers as native, aligned floats. One that is already so is not touched."""
    if not isinstance(matrix, np.ndarray):
        return matrix if matrix.has_canonical_format else matrix.sorted_indices()
    return np.require(matrix, float_type(matrix.dtype), "A")


def map_columns[T, R](
    work: Callable[[T], R], columns: Sequence[T], n_rows: int, context: Context
) -> list[R]:
    if n_rows < _ROWS_WORTH_THREADS:
        return [work(column) for column in columns]
    return context.map(work, columns)


def stack(columns: Sequence[Array], context: Context) -> Array:
    """One column-major matrix: float32 if that loses nothing, which halves the memory."""
    n_rows = len(columns[0])
    is_single = all(fits_float32(column[:256]) for column in columns) and all(
        map_columns(fits_float32, columns, n_rows, context)
    )
    matrix = np.empty((n_rows, len(columns)), np.float32 if is_single else np.float64, "F")
    map_columns(
        lambda at: np.copyto(matrix[:, at], columns[at]), range(len(columns)), n_rows, context
    )
    return matrix


def fits_float32(numbers: Array) -> bool:
    if float_type(numbers.dtype) is np.float32:
        return True
    with np.errstate(over="ignore"):
        single = numbers.astype(np.float32)
    return bool(((single == numbers) | np.isnan(single)).all())
