"""Typing a column of text from all of its cells: numbers, booleans, dates or else a category."""

import re
from collections.abc import Callable, Sequence

import attrs
import numpy as np
import polars as pl

from ensemblekit.arrays import Array, Integers
from ensemblekit.tables.forks import before_polars_query
from ensemblekit.tables.frames import factorize
from ensemblekit.tables.notation import MISSING_MARKS, Notation, Reading
from ensemblekit.tables.table import CellError
from ensemblekit.tables.text_dates import read_dates, read_times
from ensemblekit.tables.text_numbers import read_numbers
from ensemblekit.tables.values import Census, Kind, Spelling, Values, cell_totals

_ZERO_PADDED = r"^0\d+$"
_WORD = re.compile(r"(?i)(?!true$|false$|inf)[^\W\d]\D*(?<!\s)")
_MANY_WORDS = 20
_SAMPLE = 200


def parse_column(
    cells: pl.Series, kind: Kind | None, spelling: Spelling, notation: Notation
) -> Values:
    """A file's column as `kind` or, without one, as what its cells show it to be."""
    before_polars_query()
    if kind in (None, "number") and (plain := _plain_numbers(cells, kind, notation)):
        return plain
    codes, distinct = factorize(cells)
    if kind in (None, "category") and len(distinct) <= _SAMPLE and _are_words(distinct.to_list()):
        return Values("category", codes, distinct.to_list())
    return _Column(codes, distinct.str.strip_chars(), spelling, notation).parse(kind)


def parse_distinct(
    values: Values, texts: Sequence[str | None], kind: Kind | None, spelling: Spelling
) -> Values:
    """A dataframe's text column as `kind`."""
    before_polars_query()
    distinct = pl.Series(texts, dtype=pl.String).str.strip_chars().fill_null("")
    return _Column(values.data, distinct, spelling, Notation(), values.census).parse(kind)


def _plain_numbers(cells: pl.Series, kind: Kind | None, notation: Notation) -> Values | None:
    """The usual column of numbers, which one cast can read."""
    first = (cells[0] if len(cells) else None) or ""
    is_gap = first.lower() in MISSING_MARKS
    if not is_gap and _WORD.fullmatch(first):
        return None
    if (is_gap or "." not in first) and (whole := _cast(cells, pl.Int64)) is not None:
        is_codes = kind is None and cells.str.contains(_ZERO_PADDED).any()
        return None if is_codes else Values("number", whole.to_numpy())
    if (notation.decimal or notation.usual_decimal) != ".":
        return None
    if (numbers := _cast(cells, pl.Float64)) is None:
        return None
    return Values("number", numbers.to_numpy(), spelling=notation.spelling("."))


def _cast(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | None:
    """None if a cell is neither such a number nor missing. Most long columns show that at once."""
    if len(cells) > 10 * _SAMPLE and _cast(cells.head(_SAMPLE), dtype) is None:
        return None
    numbers = cells.cast(dtype, strict=False)
    if numbers.null_count() == cells.null_count():
        return numbers
    others = cells.filter(numbers.is_null())
    if len(others) > _SAMPLE:
        others = others.unique()
    is_missing = ((cell or "").lower() in MISSING_MARKS for cell in others)
    return numbers if all(is_missing) else None


def _are_words(cells: list[str]) -> bool:
    """The usual category, which is told in less time than one query takes."""
    is_filled = any(cell.lower() not in MISSING_MARKS for cell in cells)
    return is_filled and all(map(_WORD.fullmatch, cells))


def _is_mark(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(MISSING_MARKS)


@attrs.frozen(eq=False, slots=False)
class _Column:
    """A column as codes into its distinct cells, so that each spelling is parsed once."""

    codes: Integers
    distinct: pl.Series
    spelling: Spelling
    notation: Notation
    census: Census | None = None

    def parse(self, kind: Kind | None) -> Values:
        counts = self.census.counts if self.census else cell_totals(self.codes, len(self.distinct))
        is_filled = ~_is_mark(self.distinct).to_numpy() & (counts > 0)
        cells, counts = self.distinct.filter(is_filled), counts[is_filled]
        if kind == "category" or (kind is None and _are_codes(cells)):
            return self._category(cells, is_filled)
        if cells.is_empty():
            return Values(kind or "number", np.full(len(self.codes), np.nan))
        reading = self._best_reading(cells, counts, kind)
        if reading is None:
            return self._category(cells, is_filled)
        if (is_stray := np.isnan(reading.numbers)).any():
            problem = _stray_problem(reading.kind, counts[is_stray].sum(), kind is None)
            raise self._error(np.flatnonzero(is_filled)[is_stray], problem)
        if reading.doubt:
            raise self._error(np.flatnonzero(is_filled)[reading.doubtful], reading.doubt)
        numbers = self._spread(is_filled, reading.numbers, np.nan)
        if reading.kind == "boolean" and not np.isnan(numbers).any():
            numbers = numbers.astype(bool)
        elif reading.is_whole and (np.abs(numbers) < 2**53).all():
            numbers = numbers.astype(np.int64)
        return Values(reading.kind, numbers, spelling=reading.spelling)

    def _best_reading(self, cells: pl.Series, counts: Array, kind: Kind | None) -> Reading | None:
        """The reading that most rows fit, or None for a column of words."""
        if kind is None and not _may_be_typed(cells, counts):
            return None
        best, best_share = None, -1.0
        for reader in _READERS[kind]:
            reading = reader(cells, self.spelling, self.notation, kind is None)
            share = counts[~np.isnan(reading.numbers)].sum() / counts.sum()
            if share == 1:
                return reading
            # True, false and a third word are a category, not booleans with a fault.
            if share > best_share and (reading.kind != "boolean" or kind == "boolean"):
                best, best_share = reading, share
        if kind is not None or best is None:
            return best
        words = cells.filter(np.isnan(best.numbers)).str.contains(r"^\p{L}").sum()
        is_mixed_codes = words > _MANY_WORDS and best_share < 0.9  # such as ticket numbers
        return best if best_share > 0.5 and not is_mixed_codes else None

    def _category(self, cells: pl.Series, is_filled: Array) -> Values:
        """NA is missing among codes made of digits, and a level like any other among words."""
        distinct = self.distinct
        has_marks = not is_filled.all() and "levels" not in self.spelling
        if has_marks and len(cells) and not cells.cast(float, strict=False).has_nulls():
            distinct = distinct.clone().scatter(np.flatnonzero(~is_filled), None)
        return Values("category", self.codes, distinct.to_list())

    def _spread(self, is_filled: Array, of_cells: Array, missing: object) -> Array:
        of_codes = np.full(len(is_filled) + 1, missing)
        of_codes[:-1][is_filled] = of_cells
        return of_codes.take(self.codes)

    def _error(self, codes: Integers, problem: str) -> CellError:
        """For the first row that has one of these codes."""
        rows = (self.census or Census.of(self.codes, len(self.distinct))).first_rows[codes]
        cell = self.distinct[int(codes[rows.argmin()])]
        return CellError(f"{cell[:60]!r} {problem}", int(rows.min()))


def _are_codes(cells: pl.Series) -> bool:
    return cells.str.contains(_ZERO_PADDED).any() and not cells.str.contains(r"^\d*[.,]\d+$").any()


def _may_be_typed(cells: pl.Series, counts: Array) -> bool:
    """A cheap test that spares columns of words and ids the readers' patterns."""
    start = r"(?i)^(\W*\d|\W*inf|true$|false$|[a-z]{3,9}\.?,?[ /-]+(\d|[a-z]{3,9}\.? \d))"
    return bool(counts[cells.str.contains(start).to_numpy()].sum() * 2 > counts.sum())


def _read_booleans(cells: pl.Series, *_: object) -> Reading:
    lower = cells.str.to_lowercase()
    numbers = lower.replace_strict({"true": 1, "false": 0}, default=None, return_dtype=pl.Float64)
    return Reading("boolean", numbers.to_numpy(), {"example": cells[0]})


_READERS: dict[Kind | None, list[Callable[[pl.Series, Spelling, Notation, bool], Reading]]] = {
    None: [_read_booleans, read_numbers, read_dates, read_times],
    "boolean": [_read_booleans, read_numbers],
    "number": [read_numbers, _read_booleans, read_times],
    "date": [read_dates],
}


def _stray_problem(kind: Kind, n_rows: int, is_inferred: bool) -> str:
    others = f" (nor are {n_rows - 1} more rows)" if n_rows > 1 else ""
    remedy = ", or list the column under categorical or ignore (--categorical, --ignore)"
    return f"is not a {kind}{others}; correct or empty the cell{remedy if is_inferred else ''}"
