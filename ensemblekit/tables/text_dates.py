"""Dates and times as people write them: 2024-01-31T09:00Z or 31/1/24 or Jan 31, 2024 9:00 AM."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ensemblekit.arrays import Floats
from ensemblekit.tables.notation import Notation, Reading
from ensemblekit.tables.values import DAY_MICROSECONDS, Spelling

_ORDERS = ("dmy", "mdy", "ymd")
_MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
_MONTH_NUMBERS = {
    name[:length]: str(number) for number, name in enumerate(_MONTHS, 1) for length in (3, 4, 9)
}
_CLOCK = (
    r"(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r"(?: ?(?<half>[ap])\.?m\.?)?"
)
_ZONE = r" ?(?:z|utc|gmt)?(?:(?<sign>[+-])(?<zone_hour>\d\d):?(?<zone_minute>\d\d)?)?"
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(?<first>\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?(?<mark>[-/ 年]|\. ?)"
    r"(?<middle>\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(?:[-/ 月]|[.,] ?)(?<last>\d{1,4})日?"
)
_ORDER_DOUBT = (
    "could be day-first or month-first; say which with --date-order dmy or mdy, "
    "or write the dates as 2024-01-31"
)


def read_dates(cells: pl.Series, spelling: Spelling, notation: Notation, _: bool) -> Reading:
    if (days := _iso_days(cells)) is not None:
        return Reading("date", days)
    parts = _parts(cells, f"{_DATE}(?:(?:t|,? +){_CLOCK}{_ZONE})?")
    if not parts["first"].count():
        return Reading("date", np.full(len(cells), np.nan))
    orders = [notation.date_order] if notation.date_order else _ORDERS
    readings = _days(parts, orders)
    fewest = min(np.isnan(days).sum() for days in readings.values())
    fitting = [order for order in orders if np.isnan(readings[order]).sum() == fewest]
    days = readings[fitting[0]]
    differ = np.any([np.abs(readings[order] - days) > 0 for order in fitting], axis=0)
    if not differ.any():
        return Reading("date", days, {} if fitting[1:] else {"order": fitting[0]})
    if (order := spelling.get("order")) in fitting:
        return Reading("date", readings[order], spelling)
    if "dmy" in fitting and parts["mark"].str.starts_with(".").all():  # as all who use dots write
        return Reading("date", readings["dmy"])
    return Reading("date", days, doubt=_ORDER_DOUBT, doubtful=differ)


def read_times(cells: pl.Series, *_: object) -> Reading:
    """Times of day, as seconds."""
    parts = _parts(cells, _CLOCK)
    if not parts["hour"].count():
        return Reading("number", np.full(len(cells), np.nan))
    return Reading("number", parts.select(_clock_seconds()).to_series().to_numpy())


def _iso_days(cells: pl.Series) -> Floats | None:
    """The usual spellings of a machine's timestamps, of which there can be millions."""
    if not cells[0][:4].isdecimal():
        return None
    for layout in ("%Y-%m-%d %H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f", "%Y-%m-%dT%H:%M:%S%.f%#z"):
        for part in (cells.head(1), cells):
            moments = part.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
            if moments.has_nulls() or not part.str.contains(r"^\d{4}").all():
                break
        else:
            return np.asarray(moments.to_physical().to_numpy() / DAY_MICROSECONDS)
    return None


def _parts(cells: pl.Series, pattern: str) -> pl.DataFrame:
    plain = cells.str.normalize("NFKC").str.to_lowercase()
    return plain.str.extract_groups(f"^{pattern}$").struct.unnest()


def _number(name: str) -> pl.Expr:
    return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False)


def _clock_seconds() -> pl.Expr:
    hour, half = _number("hour"), pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + (half == "p") * 12)
    return hour * 3600 + _number("minute") * 60 + _number("second").fill_null(0)


def _days(parts: pl.DataFrame, orders: Sequence[str]) -> dict[str, Floats]:
    """Days since 1970. A date that spells out its year first, or its month, has its own order."""
    first, middle, mark = pl.col("first"), pl.col("middle"), pl.col("mark")
    year_first = first.str.contains(r"^\d{4}$")
    is_named = pl.concat_str(first, middle).str.contains("[a-z]")
    evident = pl.when(year_first).then("ymd").when(is_named).then(pl.coalesce("dmy", "mdy"))
    dates = {order: evident.when(_is_plausible(order, mark)).then(order) for order in orders}
    zone = _number("zone_hour") * 3600 + _number("zone_minute").fill_null(0) * 60
    zone = pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone).fill_null(0)
    clock = ((_clock_seconds().fill_null(0) - zone) * 1e6).round()
    read = parts.with_columns(**{order: _date(order) for order in _ORDERS}, clock=clock)
    read = read.with_columns(**dates).select(
        pl.col(orders).to_physical() * DAY_MICROSECONDS + pl.col("clock")
    )
    return {order: read[order].to_numpy() / DAY_MICROSECONDS for order in orders}


def _is_plausible(order: str, mark: pl.Expr) -> pl.Expr:
    """Whether three numbers are a date in this order, rather than a version or a code."""
    digits = pl.concat_str("first", "middle", "last").str.len_chars()
    if order == "ymd":
        return (mark == "-") & (digits == 6)
    return (mark == "/") | ((mark != " ") & (digits >= 6))


def _date(order: str) -> pl.Expr:
    part = dict(zip(order, map(pl.col, ("first", "middle", "last")), strict=True))
    century = pl.when(part["y"] < "69").then(pl.lit("20")).otherwise(pl.lit("19"))
    year = pl.when(part["y"].str.len_chars() == 2).then(century + part["y"]).otherwise(part["y"])
    text = pl.concat_str(year, part["m"].replace(_MONTH_NUMBERS), part["d"], separator="-")
    date = text.str.to_date("%Y-%m-%d", strict=False)
    return pl.when(text.str.contains(r"^\d{4}-\d\d?-\d\d?$")).then(date)
