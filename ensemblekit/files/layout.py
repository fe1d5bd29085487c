"""Finding the table in a text file from its first lines: the separator, the header, the titles."""

import collections
import csv
import io
import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from ensemblekit.errors import DataError
from ensemblekit.tables.notation import MISSING_MARKS

MAX_TITLE_ROWS = 50

_SEPARATORS = "\t;|,"  # a tie goes to the earlier, as commas also turn up in numbers and prose
_SAMPLE_ROWS = 300
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\t]*\n', re.IGNORECASE)
_NUMBER = re.compile(r"[-+\u2212($€£]*[.,]?\d[\d., ]*(e[-+]?\d+)?[)%]?", re.IGNORECASE)


class Record(NamedTuple):
    """A row's stripped cells. It takes up the lines after `start`, up to and including `end`."""

    cells: list[str]
    start: int
    end: int

    @property
    def length(self) -> int:
        """The number of cells up to the last one that is filled."""
        return next(at for at in range(len(self.cells), 0, -1) if self.cells[at - 1])


class Layout(NamedTuple):
    """`sample` holds the first rows. Rows have `width` cells, of which `names` name the first."""

    separator: str
    names: tuple[str, ...]
    width: int
    lines_before_rows: int
    sample: list[list[str]]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def find_layout(head: str, separator: str | None, header: bool | None, skip_lines: int) -> Layout:
    if stated := _SEPARATOR_LINE.match(head):
        separator, skip_lines = separator or stated[1], max(skip_lines, 1)
    marks = separator or [mark for mark in _SEPARATORS if mark in head or mark == ","]
    splits = {mark: _records(head, mark, skip_lines) for mark in marks}
    separator = max(splits, key=lambda mark: _evenness(splits[mark]))
    if len(splits) > 1 and not _evenness(splits[separator]):
        separator = ","
    if not (records := splits[separator]):
        raise DataError("it is empty; give a header line and then a line for each row")
    if header is False:
        width = _commonest([len(record.cells) for record in records])
        names = tuple(f"column_{at + 1}" for at in range(width))
        return Layout(separator, names, width, skip_lines, [it.cells for it in records])
    first, *rows = _without_titles(records)
    sample = [record.cells for record in rows]
    if header is None and _is_like_a_row(first.cells, sample):
        raise DataError(
            f"line {first.start + 1} looks like a row, not like column names; add a header, or "
            "pass --no-header to call the columns column_1, column_2, ... (--header if it is one)"
        )
    cells = first.cells[: first.length]
    names = tuple(cell or f"Unnamed: {at}" for at, cell in enumerate(cells))
    width = max(len(names), _commonest([len(row) for row in sample or [cells]]))
    return Layout(separator, names, width, first.end, sample)


def _records(head: str, separator: str, skip_lines: int) -> list[Record]:
    lines = itertools.islice(io.StringIO(head), skip_lines, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    records: list[Record] = []
    start = skip_lines
    try:
        while len(records) < _SAMPLE_ROWS and (cells := next(reader, None)) is not None:
            end = skip_lines + reader.line_num
            if any(cells := [*map(str.strip, cells)]):
                records.append(Record(cells, start, end))
            start = end
    except csv.Error:  # a cell too long for this reader; the rows before it are sample enough
        pass
    return records


def _commonest(widths: list[int]) -> int:
    counts = collections.Counter(widths)
    return max(counts, key=lambda width: (counts[width], width))


def _evenness(records: list[Record]) -> tuple[int, ...]:
    """The rows that a separator splits alike, less the others. Empty if it is no separator."""
    widths = [len(record.cells) for record in records]
    split = [width for width in widths if width > 1]
    if not split:
        return ()
    first = next(at for at, width in enumerate(widths) if width > 1)
    if first and (first > MAX_TITLE_ROWS or len(split) < max(2, (len(widths) - first) / 2)):
        return ()
    return (2 * split.count(_commonest(split)) - len(widths),)


def _without_titles(records: list[Record]) -> list[Record]:
    """Titles and comments fill fewer cells than rows do, or stand apart above the header."""
    lengths = [record.length for record in records]
    usual = _commonest([length for length in lengths if length > 1] or [1])
    if usual > 1 and len(records) - lengths.count(1) < 2:
        usual = lengths[0]
    for at, record in enumerate(records[:MAX_TITLE_ROWS]):
        filled = sum(map(bool, record.cells))
        is_full = filled * 2 >= record.length
        # Rows that all run past the header are a fault to report, not a sign of a title.
        is_long = record.length >= usual or (
            filled > 1 and _starts_with_data(records[at + 1 :], usual)
        )
        if is_full and is_long and not _stands_apart(records[at : at + 10]):
            return records[at:]
    return records


def _starts_with_data(records: list[Record], length: int) -> bool:
    if not records or records[0].length < length:
        return False
    first, *rows = (record.cells for record in records[:30])
    columns = [*_number_columns(first, rows or [first])]
    return bool(columns) and all(is_number(first[at]) for at in columns)


def _stands_apart(records: list[Record]) -> bool:
    """Whether these start with a comment or a block of notes that a real header follows."""
    for at, (above, below) in enumerate(itertools.pairwise(records[:-1])):
        is_comment = at == 0 and above.cells[0].startswith("#") and above.cells[0] != "#"
        if is_comment or below.start > above.end:
            rows = [record.cells for record in records[at + 2 :]]
            under_numbers = [below.cells[column] for column in _number_columns(below.cells, rows)]
            if under_numbers and not any(map(_is_number_or_gap, under_numbers)):
                return True
    return False


def _is_number_or_gap(cell: str) -> bool:
    return is_number(cell) or cell.lower() in MISSING_MARKS


def _number_columns(first: list[str], rows: list[list[str]]) -> Iterator[int]:
    columns = itertools.zip_longest(*rows[:30], fillvalue="")
    return (
        at
        for at, cells in zip(range(len(first)), columns, strict=False)
        if sum(map(is_number, cells)) > sum(not _is_number_or_gap(cell) for cell in cells)
    )


def _is_like_a_row(first: list[str], rows: list[list[str]]) -> bool:
    if not all(_is_number_or_gap(first[at]) for at in _number_columns(first, rows)):
        return False
    numbers = [first[at] for at in _number_columns(first, rows) if is_number(first[at])]
    repeated = [any(row[at : at + 1] == [cell] for row in rows) for at, cell in enumerate(first)]
    if not numbers:
        return len(first) > 1 and sum(repeated) * 2 > len(first)
    # Columns are often named by consecutive years or positions.
    is_run = len(numbers) > 1 and all(cell.isdecimal() and len(cell) < 9 for cell in numbers)
    is_run = is_run and all(int(b) - int(a) == 1 for a, b in itertools.pairwise(numbers))
    return not is_run or sum(repeated) * 2 > len(first)
