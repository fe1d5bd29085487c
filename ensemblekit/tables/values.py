"""One column of any library's table, in the one form that the rest of the package reads."""

import datetime as dt
import math
import numbers
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

import attrs
import numpy as np

from ensemblekit.arrays import Array, Integers
from ensemblekit.errors import DataError

type Kind = Literal["number", "boolean", "date", "category", "text"]
type Spelling = Mapping[str, str]
"""How a column's text was written, such as its date order. It settles doubts in later files."""

KNOWN_LEVELS: Spelling = {"levels": "known"}
"""For a category whose levels are settled. They decide whether NA is one, not its neighbours."""

DAY_MICROSECONDS = 86_400e6

_EPOCH = dt.datetime(1970, 1, 1)
_MICROSECOND = dt.timedelta(microseconds=1)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0+")
_KINDS: dict[Kind, tuple[type, ...]] = {
    "boolean": (bool, np.bool_),
    "date": (dt.date, np.datetime64),
    "number": (numbers.Real, Decimal, dt.timedelta, dt.time),
}


class Census(NamedTuple):
    """How many rows hold each distinct cell of a column, and the first that does."""

    counts: Integers
    first_rows: Integers

    @classmethod
    def of(cls, codes: Integers, n_distinct: int) -> Census:
        first_rows = np.full(n_distinct + 1, len(codes))
        np.minimum.at(first_rows, codes, np.arange(len(codes)))
        return cls(cell_totals(codes, n_distinct), first_rows[:-1])


def cell_totals(codes: Integers, n_distinct: int, weights: Array | None = None) -> Array:
    return np.bincount(codes + 1, weights, minlength=n_distinct + 1)[1:]


@attrs.frozen(eq=False)
class Values:
    """Numbers with NaN for missing or, given `distinct`, codes into it with -1 for missing.

    As a number, a date is days since 1970 in UTC, and a duration or time of day is seconds.
    Where these are one process's rows, `census` speaks for those of all.
    """

    kind: Kind
    data: Array
    distinct: list[Any] | None = None
    spelling: Spelling = attrs.Factory(dict)
    census: Census | None = None

    @property
    def is_text(self) -> bool:
        return self.kind in ("text", "category")

    def take(self, rows: Integers) -> Values:
        return attrs.evolve(self, data=self.data[rows])

    def numbers(self) -> Array:
        if self.distinct is None:
            return self.data
        return np.array([*map(number_of, self.distinct), math.nan]).take(self.data)

    def coded(self) -> tuple[Integers, list[Any]]:
        """Each row's code, and the cell that each code stands for."""
        if self.distinct is not None:
            return self.data, self.distinct
        distinct, codes = distinct_numbers(self.data)
        if self.kind == "date":
            return codes, [_moment(days) for days in distinct.tolist()]
        if self.kind == "boolean":
            return codes, [None if math.isnan(cell) else bool(cell) for cell in distinct.tolist()]
        if distinct.dtype == np.float32:  # 0.1 as it is written, not as 0.10000000149
            distinct = distinct.astype(str).astype(np.float64)
        return codes, distinct.tolist()


def distinct_numbers(data: Array) -> tuple[Array, Integers]:
    """The sorted distinct numbers, and each row's place among them."""
    data = np.ascontiguousarray(data)
    lowest, highest = (float(end.reduce(data)) if len(data) else -1.0 for end in (np.fmin, np.fmax))
    if lowest >= 0 and highest < min(len(data), 2**16):
        whole = (
            np.fmin(data, np.float32(highest + 1)) if data.dtype.kind == "f" else data
        )  # NaN comes last
        small = whole.astype(np.intp)
        if (small == whole).all():  # such as labels, which are counted faster than sorted
            is_present = np.bincount(small) > 0
            found = np.flatnonzero(is_present)
            distinct = np.where(found > highest, np.nan, found).astype(data.dtype)
            return distinct, (is_present.cumsum() - 1).take(small)
    distinct = np.unique(data)
    return distinct, np.searchsorted(distinct, data)


def _moment(days: float) -> dt.datetime | None:
    return None if math.isnan(days) else _EPOCH + round(days * DAY_MICROSECONDS) * _MICROSECOND


def from_array(array: Array) -> Values:
    """The values of a one-dimensional NumPy array of any type."""
    code = array.dtype.kind
    if code in "iufb":
        return Values("boolean" if code == "b" else "number", array)
    if code == "M":
        microseconds = array.astype("M8[us]")
        days = microseconds.view(np.int64) / DAY_MICROSECONDS
        return Values("date", np.where(np.isnat(microseconds), np.nan, days))
    if code == "m":
        return Values("number", array / np.timedelta64(1, "s"))
    return from_cells(array.tolist())


def from_cells(cells: list[Any]) -> Values:
    """The values of a list of Python objects."""
    try:
        places = {cell: code for code, cell in enumerate(dict.fromkeys(cells))}
    except TypeError:
        raise unusable("lists or other containers") from None
    codes = np.fromiter(map(places.__getitem__, cells), np.intp, len(cells))
    return from_codes(codes, list(places))


def from_codes(codes: Integers, distinct: list[Any]) -> Values:
    """Values whose kind is the one that all of their cells share, or else text."""
    types = set(map(type, distinct))
    if types == {str}:
        return Values("text", codes, distinct)
    kinds = set(map(_kind_of_type, {type(cell) for cell in distinct if not is_missing(cell)}))
    if kinds in (set(), {"number", "boolean"}):
        kinds = {"number"}
    return Values(kinds.pop() if len(kinds) == 1 else "text", codes, distinct)


def _kind_of_type(cls: type) -> Kind:
    if issubclass(cls, complex | np.complexfloating):
        raise unusable("complex numbers")
    return next((kind for kind, types in _KINDS.items() if issubclass(cls, types)), "text")


def unusable(what: object) -> DataError:
    return DataError(f"holds {what}; give it one number, date or text a row, or ignore it")


def is_missing(cell: Any) -> bool:
    try:
        return cell is None or bool(cell != cell)
    except TypeError:  # pandas.NA is neither true nor false
        return True


def number_of(cell: Any) -> float:
    """A cell that is not text, as a number."""
    if type(cell) is float:
        return cell
    if is_missing(cell):
        return math.nan
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return float(from_array(np.array([cell])).data[0])
    if isinstance(cell, dt.datetime):
        since = cell - (_EPOCH if cell.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC))
        return since // _MICROSECOND / DAY_MICROSECONDS
    if isinstance(cell, dt.date):
        return float((cell - _EPOCH.date()).days)
    if isinstance(cell, dt.time):
        return cell.hour * 3600 + cell.minute * 60 + cell.second + cell.microsecond / 1e6
    if isinstance(cell, dt.timedelta):
        return cell.total_seconds()
    try:
        return float(cell)
    except OverflowError:
        return math.inf if cell > 0 else -math.inf


def level_of(cell: Any) -> str | None:
    """The name of a cell's level, or None if it is missing. 7, 7.0 and " 7" share one name."""
    if isinstance(cell, str):
        text = unicodedata.normalize("NFC", cell.strip().replace("\N{NO-BREAK SPACE}", " "))
        if text in ("True", "TRUE", "False", "FALSE"):
            return text.lower()
        whole = text.endswith("0") and _WHOLE_WITH_POINT.fullmatch(text)
        return whole[1] if whole else text or None
    if is_missing(cell):
        return None
    if isinstance(cell, bytes):
        return level_of(cell.decode(errors="backslashreplace"))
    if isinstance(cell, np.datetime64):
        return level_of(_moment(number_of(cell)))
    if isinstance(cell, dt.datetime):
        return cell.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    return level_of(str(cell))
