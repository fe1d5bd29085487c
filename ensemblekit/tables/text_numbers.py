"""Numbers as people write them: 1.234,5 or 1 234.5 or ($12) or 7% or 3 kg."""

import re

import numpy as np
import polars as pl

from ensemblekit.arrays import Array, Floats
from ensemblekit.tables.notation import DecimalMark, Notation, Reading
from ensemblekit.tables.values import Spelling

_UNIT = r"\d( ?%| [\p{L}°][\p{L}/]*[23]?)$"
_EVIDENT_POINT = re.compile(r"-?[0-9]+\.([0-9]{1,2}|[0-9]{4,})")
_GROUPED = {
    ".": r"^[+-]?[1-9]\d{0,2}((,\d{2,3})*,\d{3}|([ '\u2019]\d{3})+)(\.\d*)?$",
    ",": r"^[+-]?[1-9]\d{0,2}([. '\u2019]\d{3})+(,\d*)?$",
}


def read_numbers(
    cells: pl.Series, spelling: Spelling, notation: Notation, is_inferred: bool
) -> Reading:
    cells = _without_signs_of_style(cells)
    unit = _shared_unit(cells) if is_inferred else spelling.get("unit", "")
    is_percent = cells.str.ends_with("%").to_numpy() & (unit == "%")
    cells = cells.str.strip_suffix(unit).str.strip_chars_end()
    marks = [notation.decimal] if notation.decimal else [".", ","]
    readings = {mark: _with_decimal(cells, mark) for mark in marks}
    fewest = min(np.isnan(numbers).sum() for numbers in readings.values())
    fitting = [mark for mark in marks if np.isnan(readings[mark]).sum() == fewest]
    first, last = readings[fitting[0]], readings[fitting[-1]]
    differ = (first < last) | (first > last)
    mark = _usual(cells, spelling, notation) if differ.any() else fitting[0]
    if mark is None:
        doubt = "could have decimals or thousands; name the decimal mark with --decimal . or ,"
        return Reading("number", readings["."], doubt=doubt, doubtful=differ)
    has_fractions = unit == "%" or cells.str.contains(f"[{mark}eE]").any()
    found = notation.spelling(mark) if cells.str.contains("[.,]").any() else {}
    numbers = np.where(is_percent, readings[mark] / 100, readings[mark])
    return Reading("number", numbers, {**found, "unit": unit}, is_whole=not has_fractions)


def _usual(cells: pl.Series, spelling: Spelling, notation: Notation) -> str | None:
    """The decimal mark of a column such as 1.234, which fits both."""
    if notation.usual_decimal:
        return notation.usual_decimal
    if spelling.get("separator") == notation.separator:
        return spelling.get("decimal")
    is_plain = notation.separator != ";" and not cells.str.contains(",", literal=True).any()
    return "." if is_plain else None


def usual_decimal(texts: list[str], default: DecimalMark | None) -> DecimalMark | None:
    """The decimal mark that some of these cells cannot be read without, if there is just one."""
    if default == "." and any(map(_EVIDENT_POINT.fullmatch, texts)):
        return default
    marked = {text for text in texts if "." in text or "," in text}
    cells = _without_signs_of_style(pl.Series([*marked], dtype=pl.String))
    point, comma = (~np.isnan(_with_decimal(cells, mark)) for mark in ".,")
    evidence: dict[DecimalMark, Array] = {".": point & ~comma, ",": comma & ~point}
    marks = [mark for mark, cells_that_show_it in evidence.items() if cells_that_show_it.any()]
    return marks[0] if len(marks) == 1 else default


def _without_signs_of_style(cells: pl.Series) -> pl.Series:
    cells = cells.str.normalize("NFKC").str.replace(r"^[\u2212\u2013]", "-")
    currencies = cells.str.extract(r"(\p{Sc})").drop_nulls()
    if len(currencies):  # only the commonest, as dollars and euros do not mix
        cells = cells.str.replace(f" ?[{currencies.mode().sort()[0]}] ?", "")
    return cells.str.replace(r"^(?:\((\d[\d., ]*)\)|(\d[\d., ]*)-)$", "-${1}${2}")


def _shared_unit(cells: pl.Series) -> str:
    units = cells.str.extract(_UNIT).str.strip_chars().unique()
    return units[0] or "" if len(units) == 1 else ""


def _with_decimal(cells: pl.Series, mark: str) -> Floats:
    if not cells.str.contains(r"[, '\u2019]" if mark == "." else r"[., '\u2019]").any():
        return cells.cast(pl.Float64, strict=False).to_numpy()  # nothing to respell
    cell = pl.first()
    ungrouped = cell.str.replace_all(rf"[^\d{mark}-]", "")
    plain = pl.when(cell.str.contains(_GROUPED[mark])).then(ungrouped).otherwise(cell)
    if mark == ",":
        plain = plain.str.replace(".", "no number", literal=True).str.replace(",", ".")
    return cells.to_frame().select(plain.cast(pl.Float64, strict=False)).to_series().to_numpy()
