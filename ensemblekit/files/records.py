"""Splitting the rows of a text file into cells of text, a chunk at a time.

polars splits a chunk that is strictly well formed. One that is not goes to the slower `csv`
module, which forgives what is harmless and knows the line of what is not.
"""

import csv
import io
import itertools
import re
import warnings
from collections.abc import Iterator
from typing import NamedTuple, TextIO

import numpy as np
import polars as pl

from ensemblekit.arrays import Array, Integers
from ensemblekit.errors import DataError, EnsembleKitWarning
from ensemblekit.files.layout import Layout, is_number

CHUNK_CHARACTERS = 2**24

_MAX_FOOTER_LINES = 20
_COMMENT = re.compile(r"#+(\s|$)")
_TOTAL = re.compile(r"(grand |sub-?)?totals?:?|sum:?", re.IGNORECASE)


class Rows(NamedTuple):
    """Cells of text, and the line that each row starts on."""

    cells: pl.DataFrame
    lines: Integers


def read_rows(stream: TextIO, layout: Layout, whole: bool) -> Iterator[Rows]:
    """At least one chunk of rows, from a stream that is at the file's start."""
    for _ in range(layout.lines_before_rows):
        stream.readline()
    line, unfinished = layout.lines_before_rows + 1, ""
    size = CHUNK_CHARACTERS
    if whole:  # small chunks stay in the cache, but each has a cost for every column
        size = min(size, max(2**22, layout.width * 2**13))
    for chunk, is_last in _chunks(stream, size):
        text = unfinished + chunk
        if is_last:
            text = _without_footer(text, line, layout)
        data = text.encode()
        rows, unfinished = _split_strictly(data, line, layout), ""
        if rows is None:
            rows, unfinished = _split_leniently(text, line, layout, is_last)
        rows = _tidied(rows, layout)
        if is_last:
            _refuse_total(rows)
        else:
            line += _occurrences(data, "\n") - unfinished.count("\n")
        yield rows


def _chunks(stream: TextIO, size: int) -> Iterator[tuple[str, bool]]:
    """Whole lines. The last chunk is never short, so that it holds all of a footer."""
    chunk = stream.read(size) + stream.readline()
    while len(ahead := stream.read(size) + stream.readline()) >= size:
        yield chunk, False
        chunk = ahead
    yield chunk + ahead, True


def _schema(layout: Layout) -> dict[str, type[pl.String]]:
    return dict.fromkeys(map(str, range(layout.width)), pl.String)


def _occurrences(data: bytes, character: str) -> int:
    """Several times faster than `data.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(character)))


def _split_strictly(data: bytes, line: int, layout: Layout) -> Rows | None:
    separator = layout.separator
    codes, has_quotes = np.frombuffer(data, np.uint8), b'"' in data
    quotes = np.flatnonzero(codes == ord('"')) if has_quotes else np.empty(0, np.intp)
    if separator == " " or not data or _is_loosely_quoted(codes, quotes, separator):
        return None
    try:
        cells = pl.read_csv(data, has_header=False, separator=separator, schema=_schema(layout))
    except pl.exceptions.PolarsError:
        return None
    starts = np.arange(len(cells))
    if has_quotes and _occurrences(data, "\n") > len(cells):
        breaks = _count(cells, "\n")
        starts += breaks.cumsum() - breaks
    # polars fills a short row with nulls, and so only the number of separators betrays one.
    if cells[:, -1].has_nulls():
        in_cells = _quoted_separators(cells, codes, quotes, separator)
        between_cells = _occurrences(data, separator) - in_cells
        lacking = len(cells) * (layout.width - 1) - between_cells
        if lacking and lacking != _empty_lines(codes, starts) * (layout.width - 1):
            return None
    return Rows(cells, line + starts)


def _is_loosely_quoted(codes: Array, quotes: Integers, separator: str) -> bool:
    """Whether a quote is unpaired, or follows a separator and a space."""
    padded = (codes[quotes - 1] == ord(" ")) & (
        codes.take(quotes - 2, mode="clip") == ord(separator)
    )
    return bool(len(quotes) % 2 or padded.any())


def _quoted_separators(cells: pl.DataFrame, codes: Array, quotes: Integers, separator: str) -> int:
    opening, lengths = quotes[::2], quotes[1::2] - quotes[::2]
    may_open = np.isin(codes[opening - 1], [*f'{separator}\n"'.encode()]).all()
    if not may_open or lengths.sum() > len(codes) // 8:  # as in 5" disk, or too much to gather
        return int(_count(cells, separator).sum())
    quoted = np.arange(lengths.sum()) + (quotes[1::2] - lengths.cumsum()).repeat(lengths)
    return int(np.count_nonzero(codes[quoted] == ord(separator)))


def _empty_lines(codes: Array, among: Array) -> int:
    lengths = np.diff(np.flatnonzero(codes == ord("\n")), prepend=-1) - 1
    return int(np.isin(np.flatnonzero(lengths == 0), among).sum())


def _count(cells: pl.DataFrame, character: str) -> Integers:
    counts = pl.sum_horizontal(pl.all().str.count_matches(character, literal=True))
    return cells.select(counts).to_series().to_numpy().astype(np.int64)


def _split_leniently(text: str, line: int, layout: Layout, is_last: bool) -> tuple[Rows, str]:
    """The rows, and the text of a last one whose quoted cell runs on into the next chunk."""
    if layout.separator != " ":
        text = re.sub(rf'" +(?={re.escape(layout.separator)}|\n)', '"', text)
    source = io.StringIO(text).readlines()
    reader = csv.reader(source, delimiter=layout.separator, skipinitialspace=True, strict=True)
    rows, lines, done, unfinished = [], [], 0, ""
    try:
        for cells in reader:
            if len(cells) == layout.width or _is_row(cells, line + done, layout):
                rows.append((cells + [""] * layout.width)[: layout.width])
                lines.append(line + done)
            done = reader.line_num
    except csv.Error as error:
        if is_last or reader.line_num < len(source):
            raise DataError(
                f'line {line + done} has a quote (") that is unclosed or out of place ({error}); '
                'close it, and write a quote inside a quoted cell as ""'
            ) from None
        unfinished = "".join(source[done:])
    columns = zip(*rows, strict=True) if rows else [()] * layout.width
    frame = pl.DataFrame(dict(zip(_schema(layout), columns, strict=True)), _schema(layout))
    return Rows(frame.select(pl.all().replace("", None)), np.array(lines, np.int64)), unfinished


def _is_row(cells: list[str], line: int, layout: Layout) -> bool:
    """For a line of the wrong width: False if it is blank or a comment, else True or an error."""
    n_names = len(layout.names)
    if not "".join(cells).strip() or (len(cells) < n_names and _COMMENT.match(cells[0])):
        return False
    if "".join(cells[n_names:]).strip():
        raise _extra_field(line, cells, layout)
    if len(cells) < n_names:
        raise DataError(
            f"line {line} has {len(cells)} of {n_names} fields and ends before column "
            f"{layout.names[len(cells)]!r}; complete it, with empty cells if need be, or delete it"
        )
    return True


def _extra_field(line: int, cells: list[str], layout: Layout) -> DataError:
    extra = next(filter(str.strip, cells[len(layout.names) :]))
    return DataError(
        f"line {line} has an extra field, {extra[:60]!r}, after the last column, "
        f"{layout.names[-1]!r}; remove it, or put quotes around a cell that holds "
        f"{layout.separator!r}"
    )


def _tidied(rows: Rows, layout: Layout) -> Rows:
    """Without blank rows, and without the empty cells that trailing separators leave."""
    cells, lines = rows
    n_names = len(layout.names)
    is_blank = pl.all().str.strip_chars().fill_null("") == ""
    if layout.width > n_names:
        is_clean = cells[:, n_names:].select(pl.all_horizontal(is_blank)).to_series()
        if not is_clean.all():
            at = is_clean.arg_min() or 0
            raise _extra_field(lines[at], [cell or "" for cell in cells.row(at)], layout)
        cells = cells[:, :n_names]
    # With one column, an empty line cannot be told from an empty cell. It is read as the cell.
    if n_names > 1 and cells[:, :1].select(is_blank).to_series().any():
        is_row = ~cells.select(pl.all_horizontal(is_blank)).to_series()
        return Rows(cells.filter(is_row), lines[is_row.to_numpy()])
    return Rows(cells, lines)


def _without_footer(text: str, line: int, layout: Layout) -> str:
    """Without the blank lines and the notes, such as a source, that end the file."""
    ends = _last_line_ends(text)
    last_lines = [text[above + 1 : end] for above, end in itertools.pairwise(ends)]
    kept, n_names = len(last_lines), len(layout.names)
    for at in reversed(range(len(last_lines) if n_names > 1 else 0)):
        cells = last_lines[at].split(layout.separator)
        filled = [cell for cell in cells if cell.strip(' "')]
        may_be_note = len(cells) < n_names or filled == cells[:1]
        if last_lines[at].count('"') % 2 or (filled and is_number(filled[0])):
            break
        if not filled or (len(cells) == 1 and len(cells[0].split()) > 2):
            kept = at
        elif not (may_be_note and " " in cells[0].strip()):
            break
    notes = [note for note in last_lines[kept:] if note.strip(f' "{layout.separator}')]
    end = ends[kept]
    if notes:
        last = line + text.count("\n", 0, end)
        message = f"the text after line {last} is read as a footer, not as rows: {notes[0][:80]!r}"
        warnings.warn(message, EnsembleKitWarning, stacklevel=2)
    return text[: end + 1] + "\n" * (end == len(text)) if end else ""


def _last_line_ends(text: str) -> list[int]:
    """Where the lines that could be a footer end, and the one above. Spares copying the text."""
    end = len(text)
    while text.endswith("\n", 0, end):
        end -= 1
    ends = [end]
    while len(ends) <= _MAX_FOOTER_LINES and (end := text.rfind("\n", 0, end)) >= 0:
        ends.append(end)
    return ends[::-1]


def _refuse_total(rows: Rows) -> None:
    if len(rows.cells) < 3:
        return
    last = [(cell or "").strip() for cell in rows.cells.row(-1)]
    words = [at for at, cell in enumerate(last) if cell and not is_number(cell)]
    if len(words) == 1 and _TOTAL.fullmatch(last[words[0]]) and any(map(is_number, last)):
        column = rows.cells[:, words[0]]
        if (column == column[-1]).sum() == 1:
            raise DataError(
                f"line {rows.lines[-1]} looks like a total of the rows above; delete it or, "
                "if it is a row like the others, move it up"
            )
