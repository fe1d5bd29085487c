"""Seeing whatever a user passes as a `Table`."""

import functools
import os
import sys
from collections.abc import Callable, Iterable, Mapping, Sized
from pathlib import Path
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import DataError
from ensemblekit.tables.frames import from_pandas, from_polars
from ensemblekit.tables.parquet import (
    PARQUET_SUFFIXES,
    names_several,
    parquet_files,
    starts_as_parquet,
)
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Values, from_array, from_cells

if TYPE_CHECKING:
    from ensemblekit.files.reading import TextFormat


def as_table(data: Any, source: str = "X") -> Table:
    """An array, a sparse matrix, a dataframe, a file's path, rows, or a dict of columns."""
    if isinstance(data, Table):
        return data
    if isinstance(data, str | os.PathLike):
        return open_table(data, in_batches=False)
    if isinstance(data, np.ndarray):
        return _from_matrix(data, source)
    if hasattr(data, "tocsr"):  # before mappings, as one sparse format is a dict
        return _from_sparse(data, source)
    if isinstance(data, Mapping):
        return _from_mapping(data, source)
    if isinstance(data, list | tuple) and data and all(isinstance(row, Mapping) for row in data):
        names = dict.fromkeys(name for row in data for name in row)
        return _from_mapping({name: [row.get(name) for row in data] for name in names}, source)
    if not isinstance(data, list | tuple) and (table := _from_frame(data, source)):
        return table
    return _from_matrix(_as_array(data, source), source)


def open_table(
    path: str | os.PathLike[str], text_format: "TextFormat | None" = None, in_batches: bool = True
) -> Table:
    """A data file, or the Parquet files of a folder or a pattern, which are always in batches."""
    from ensemblekit.files.reading import DataFile, TextFormat
    from ensemblekit.tables.batches import parquet_rows

    place, is_usual = Path(path).expanduser(), text_format in (None, TextFormat())
    if names_several(place):
        files = parquet_files(place)
        if not (
            is_usual and any(starts_as_parquet(it) or it.suffix in PARQUET_SUFFIXES for it in files)
        ):
            raise DataError(
                f"{path}: only Parquet files can be read as one table, with no options for text; "
                "join the text files into one, or leave out those options"
            )
        return parquet_rows(path)
    if is_usual and in_batches and starts_as_parquet(place):
        return parquet_rows(path)
    return DataFile(path, text_format or TextFormat()).whole()


def _table(source: str, names: Iterable[Any], n_rows: int, read: Callable[[int], Values]) -> Table:
    return Table(
        source=source, names=tuple(map(str, names)), n_rows=n_rows, read=lambda at, *_: read(at)
    )


def _unnamed(source: str, shape: tuple[int, ...], read: Callable[[int], Values]) -> Table:
    table = _table(source, (), shape[0], read)
    return attrs.evolve(table, names=_position_names(shape[1]), named=False)


@functools.lru_cache(maxsize=4)  # a sparse row can have a million columns
def _position_names(count: int) -> tuple[str, ...]:
    return tuple(f"x{at}" for at in range(count))


def is_pandas(data: Any, class_name: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(data, getattr(pandas, class_name))


def _from_frame(data: Any, source: str) -> Table | None:
    if is_pandas(data, "Series"):
        data = data.to_frame()
    if is_pandas(data, "DataFrame"):  # directly: it allows any names, and may lack pyarrow
        return _table(source, data.columns, len(data), lambda at: from_pandas(data.iloc[:, at]))
    if hasattr(data, "column_names") and hasattr(data, "num_rows"):  # Arrow allows equal names
        return _table(
            source, data.column_names, data.num_rows, lambda at: _from_arrow(data.column(at))
        )
    if type(data).__module__.startswith("pyarrow"):
        return _unnamed(source, (len(data), 1), lambda _: _from_arrow(data))
    import narwhals as nw

    frame = nw.from_native(data, pass_through=True, allow_series=True)
    if isinstance(frame, nw.Series):
        frame = frame.to_frame()
    if isinstance(frame, nw.LazyFrame):
        frame = frame.collect()
    if not isinstance(frame, nw.DataFrame):
        return None
    columns = frame.to_polars().get_columns()
    return _table(source, frame.columns, len(frame), lambda at: from_polars(columns[at]))


def _from_arrow(column: Any) -> Values:
    import polars as pl

    return from_polars(pl.Series(column))


def _from_mapping(data: Mapping[Any, Any], source: str) -> Table:
    """Columns by name or, if any value is a single cell, one row."""
    cells = list(data.values())
    if not all(isinstance(cell, Sized) and not isinstance(cell, str | bytes) for cell in cells):
        return _table(source, data, 1, lambda at: from_cells([cells[at]]))
    n_rows = len(cells[0]) if cells else 0
    for name, column in data.items():
        if len(column) != n_rows:
            raise DataError(
                f"{source}: column {name!r} has {len(column)} rows, but the first has {n_rows}; "
                "give every column one value a row"
            )
    return _table(source, data, n_rows, lambda at: _only_column(cells[at]))


def _only_column(data: Any) -> Values:
    table = as_table(data, "it")
    if len(table.names) != 1:
        raise DataError("holds several values a row; give each a column of its own")
    return table.read(0, None, {})


def _as_array(data: Any, source: str) -> Array:
    try:
        array = np.asarray(data)
    except ValueError:
        raise DataError(f"{source} has rows of unequal length; give each the same cells") from None
    if array.ndim == 0:
        raise DataError(
            f"{source} is {'None' if data is None else f'of type {type(data).__name__}'}; "
            "give an array, a list, a dataframe or a data file's path"
        )
    # NumPy would turn the numbers beside any text into text.
    return np.asarray(data, dtype=object) if array.dtype.kind in "US" else array


def _from_matrix(array: Array, source: str) -> Table:
    if fields := array.dtype.names:
        return _from_mapping({name: array[name] for name in fields}, source)
    if array.ndim not in (1, 2):
        raise DataError(f"{source} has shape {array.shape}; reshape it to (rows, columns)")
    if isinstance(array, np.ma.MaskedArray) and np.ma.is_masked(array):
        array = np.where(array.mask, np.nan if array.dtype.kind in "iufb" else None, array.data)  # type: ignore[arg-type]
    matrix = np.asarray(array[:, None] if array.ndim == 1 else array)
    table = _unnamed(source, matrix.shape, lambda at: from_array(matrix[:, at]))
    return attrs.evolve(table, matrix=matrix) if matrix.dtype.kind in "iufb" else table


def _from_sparse(data: Any, source: str) -> Table:
    from scipy import sparse

    if data.ndim != 2 or data.dtype.kind not in "iufb":
        raise DataError(f"{source} must hold real numbers in rows and columns; convert it")
    matrix = sparse.csr_array(data, dtype=float_type(data.dtype))
    try:
        matrix.check_format()  # kernels trust the indices
    except ValueError as error:
        raise DataError(f"{source} is a damaged sparse matrix ({error}); build it anew") from None
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    table = _unnamed(source, matrix.shape, lambda at: from_array(matrix[:, [at]].toarray()[:, 0]))
    return attrs.evolve(table, matrix=matrix)


def float_type(dtype: np.dtype[Any]) -> type[np.floating[Any]]:
    """float32 if it holds every value of this type, else float64."""
    return np.float32 if np.can_cast(dtype, np.float32) else np.float64
