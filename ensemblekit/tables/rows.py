"""Encoding a few rows, as a service sends them, in a fraction of the time that a table needs.

Whatever is in the least unusual is left to the code for tables, which also words every error.
"""

import datetime as dt
import functools
import itertools
import math
import operator
import struct
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.tables.row_codes import Codes, LevelTable
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.sources import is_pandas
from ensemblekit.tables.values import number_of

# Where each way stops being the quicker one.
_MOST_ROWS_BY_CELL = 128
_MOST_ARRAY_ROWS_BY_CELL = 8
_MOST_ARRAY_ROWS = 8192
_MOST_OTHER_COLUMNS = 32
_MOST_SPARSE_COLUMNS = 2**16

_FLOAT64 = np.dtype(np.float64)
_FLOATS = frozenset((np.dtype(np.float32), _FLOAT64))
_PLAIN_NUMBERS = frozenset((float, int, bool))
_UNUSUAL = (KeyError, TypeError, ValueError, OverflowError)


class RowEncoder:
    """For float arrays, a dict, a sparse row, and short lists of rows or dataframes."""

    def __init__(self, schema: Schema) -> None:
        self._schema, self._keeps_arrays = schema, schema.is_numeric or schema.matrices_are_encoded
        takes_arrays = schema.has_plain_numbers and not schema.needs_offset
        self._array_width = len(schema.columns) if takes_arrays else -1

    def encode(self, X: Any) -> Array | None:
        """The features of one or more rows, or None if `X` needs the care that a table gets."""
        try:
            if type(X) is not np.ndarray:
                return None if self._schema.needs_offset else self._from_cells(X)
            n_rows, width = X.shape
            if width != self._array_width or X.dtype not in _FLOATS or not n_rows:
                return None
            if self._keeps_arrays:
                return X if X.flags.aligned else None
            if n_rows > _MOST_ARRAY_ROWS_BY_CELL:
                return self._level_table.recode(X) if n_rows <= _MOST_ARRAY_ROWS else None
            matrix = X.copy()
            for place, flat_place, codes in self._category_cells[n_rows]:
                matrix[place] = codes[X.item(flat_place)]
            return matrix
        except _UNUSUAL:
            return None

    def _from_cells(self, X: Any) -> Array | None:
        if type(X) is dict:
            n_rows, packed = 1, self._pack(self._pick(X))
        elif type(X).__name__ in ("csr_array", "csr_matrix"):
            return self._from_sparse(X)
        elif rows := self.cells(X):
            n_rows, packed = len(rows), b"".join(map(self._pack, rows))
        else:
            return None
        return np.ndarray((n_rows, len(packed) // n_rows // 8), _FLOAT64, packed)

    def _from_sparse(self, X: Any) -> Array | None:
        """One row is made dense sooner than SciPy can check it."""
        schema, width = self._schema, self._array_width
        is_plain = schema.is_numeric and not schema.matrices_are_encoded
        if not (is_plain and X.shape == (1, width) and width <= _MOST_SPARSE_COLUMNS):
            return None
        if X.dtype not in _FLOATS or X.indptr.tolist() != [0, len(X.indices)]:
            return None
        if len(X.indices) and X.indices.max() >= width:
            return None
        return np.bincount(X.indices, X.data, width).astype(np.float64, copy=False)[None]

    def cells(self, X: Any) -> Sequence[Sequence[Any]] | None:
        """Of an `X` that `encode` takes, and that has few rows: their cells, in order."""
        names = self._schema.names
        if type(X) is dict:
            return [self._pick(X)]
        if type(X) is np.ndarray:
            return X.tolist() if len(X) <= _MOST_ROWS_BY_CELL else None
        if type(X) is list and len(X) <= _MOST_ROWS_BY_CELL:
            kinds = {*map(type, X)}
            if kinds == {dict}:
                return [*map(self._pick, X)]
            is_matrix = kinds <= {list, tuple} and {*map(len, X)} == {len(names)}
            return X if is_matrix and not self._schema.matrices_are_encoded else None
        if is_pandas(X, "Series") and len(X) <= len(names) + _MOST_OTHER_COLUMNS:
            return [self._pick(X.to_dict())]
        polars = sys.modules.get("polars")
        is_polars = polars is not None and type(X) is polars.DataFrame
        if not (is_polars or is_pandas(X, "DataFrame")) or len(X) > _MOST_ROWS_BY_CELL:
            return None
        places = {name: place for place, name in enumerate(map(str, X.columns))}
        if not len(places) == X.shape[1] <= len(names) + _MOST_OTHER_COLUMNS:
            return None
        if is_polars:
            columns = _picker(self._pick(places))(X.get_columns())
            return [*zip(*map(_polars_cells, columns), strict=True)]
        return [*map(_picker(self._pick(places)), X.to_numpy(object).tolist())]

    @functools.cached_property
    def _pick(self) -> Callable[[Any], Sequence[Any]]:
        return _picker(self._schema.names)

    @functools.cached_property
    def _pack(self) -> Callable[[Sequence[Any]], bytes]:
        """From a row's cells to the bytes of its floats."""
        schema, categories = self._schema, [*self._categories.items()]
        kinds = [*map(schema.kind_of, schema.columns)]
        readers = {"date": _date, "empty": _nothing}
        others = [(place, readers[kind]) for place, kind in enumerate(kinds) if kind in readers]
        pack = struct.Struct(f"{len(kinds)}d").pack
        # Where the decimal mark was a comma, "1.200" is not what Python takes it for.
        has_commas = any(it.get("decimal") == "," for it in schema.spellings.values())
        number = _number if has_commas else _number_or_text

        def pack_row(row: Sequence[Any]) -> bytes:
            cells = [*row]
            for place, codes in categories:
                cells[place] = codes[cells[place]]
            for place, read in others:
                cells[place] = read(cells[place])
            is_plain = _PLAIN_NUMBERS.issuperset(map(type, cells))
            try:
                return pack(*cells) if is_plain else pack(*map(number, cells))
            except struct.error:
                raise OverflowError from None

        return pack_row

    @functools.cached_property
    def _categories(self) -> dict[int, Codes]:
        columns = enumerate(self._schema.columns)
        return {place: Codes(column) for place, column in columns if column.levels is not None}

    @functools.cached_property
    def _category_cells(self) -> list[list[tuple[Any, int, Codes]]]:
        """For each number of rows, the place of each cell of a category, and its codes."""
        width, categories = self._array_width, self._categories.items()
        rows = (
            [((row, at), row * width + at, codes) for at, codes in categories]
            for row in range(_MOST_ARRAY_ROWS_BY_CELL)
        )
        return [*itertools.accumulate(rows, initial=[])]

    @functools.cached_property
    def _level_table(self) -> LevelTable:
        return LevelTable(self._categories)


def _picker(keys: Sequence[Any]) -> Callable[[Any], Sequence[Any]]:
    return operator.itemgetter(*keys) if len(keys) > 1 else lambda row: (row[keys[0]],)


def _polars_cells(column: Any) -> Iterable[Any]:
    if column.dtype.is_temporal():  # Python has no room for some of polars' dates
        raise TypeError
    return column.to_list()  # type: ignore[no-any-return]


def _number(cell: Any) -> float:
    if type(cell) is float:
        return cell
    is_number = isinstance(cell, int | float | np.floating | np.integer | np.bool_)
    return float(cell) if is_number and type(cell) is not np.timedelta64 else _nothing(cell)


def _number_or_text(cell: Any) -> float:
    return float(cell) if isinstance(cell, str) and "_" not in cell else _number(cell)


def _date(cell: Any) -> float:
    if isinstance(cell, str) and cell[4:5] == cell[7:8] == "-":
        cell = dt.datetime.fromisoformat(cell)
    return number_of(cell) if isinstance(cell, dt.date) else _nothing(cell)


def _nothing(cell: Any) -> float:
    if cell is not None:
        raise TypeError
    return math.nan
