"""A CSV or Parquet file as a table, whole or in batches."""

import codecs
import contextlib
import functools
import gzip
import io
import itertools
import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, cast

import attrs
import numpy as np

from ensemblekit.errors import DataError
from ensemblekit.parts import Part, part, setting
from ensemblekit.support.threads import available_threads, map_in_threads
from ensemblekit.tables.forks import before_polars_query
from ensemblekit.tables.notation import DateOrder, DecimalMark, Notation
from ensemblekit.tables.parquet import (
    ParquetFile,
    names_several,
    rows_per_batch,
    scanning,
    starts_as_parquet,
)
from ensemblekit.tables.sources import as_table
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import DAY_MICROSECONDS, Kind, Spelling, Values

if TYPE_CHECKING:
    import polars as pl

    from ensemblekit.files.layout import Layout
    from ensemblekit.files.records import Rows

_HEAD_CHARACTERS = 2**18
_THREADED_ROWS = 20_000
_NOT_TABLES = {b"PK\x03\x04": "a zip or Excel file", b"\xd0\xcf\x11\xe0": "an Excel file"}


@part()
class TextFormat(Part):
    """How a text file is written. What is left out is found from the file."""

    encoding: str | None = None
    separator: str | None = None
    decimal: DecimalMark | None = None
    date_order: DateOrder | None = None
    header: bool | None = None
    skip_lines: int = setting(default=0, at_least=0)

    def __attrs_post_init__(self) -> None:
        if self.separator is not None and not (
            len(self.separator) == 1 and self.separator.isascii() and self.separator not in '"\r\n'
        ):
            raise DataError(f"separator must be one character, such as ;, not {self.separator!r}")
        try:
            io.TextIOWrapper(io.BytesIO(), self.encoding or "utf-8")
        except LookupError:
            raise DataError(f"encoding {self.encoding!r} is unknown; try utf-8 or cp1252") from None


@attrs.frozen(eq=False)
class FileBatch:
    """Rows of a file. `cells` are their columns as they were written, in the table's order."""

    table: Table
    cells: "pl.DataFrame"


@attrs.define
class DataFile:
    path: str | os.PathLike[str]
    format: TextFormat = attrs.Factory(TextFormat)
    # What earlier batches showed of each column's notation.
    _spellings: dict[int, dict[str, str]] = attrs.field(factory=dict, init=False)

    def whole(self) -> Table:
        return self.read().table

    def read(self) -> FileBatch:
        (batch,) = self._batches(whole=True)
        return batch

    def batches(self) -> Iterator[FileBatch]:
        """At least one batch. Memory does not grow with the file."""
        return self._batches(whole=False)

    def readers(self) -> list[Callable[[], Iterator[FileBatch]]]:
        """The batches, in runs that can be read apart. A text file is one run."""
        path = Path(self.path).expanduser()
        if not starts_as_parquet(path):
            return [self.batches]
        file = ParquetFile.open(path)
        starts = range(0, max(1, file.n_rows), rows_per_batch(len(file.names)))
        return [functools.partial(self._batches, False, [start]) for start in starts]

    def _batches(self, whole: bool, starts: Sequence[int] = ()) -> Iterator[FileBatch]:
        before_polars_query()
        try:
            with self._open() as file:
                magic = file.read(4)
                file.seek(0)
                if magic in _NOT_TABLES:
                    raise DataError(f"it is {_NOT_TABLES[magic]}; save the table as CSV or Parquet")
                if magic == b"PAR1":
                    yield from self._parquet(file, whole, starts)
                else:
                    yield from self._text(file, whole)
        except UnicodeError as error:
            raise DataError(
                f"{self.path}: it is not {getattr(error, 'encoding', 'Unicode')} text; "
                "name its encoding with --encoding, such as utf-8, cp1252 or gb18030"
            ) from None
        except (DataError, OSError, EOFError, zlib.error) as error:
            raise DataError(f"{self.path}: {getattr(error, 'strerror', '') or error}") from None

    @contextlib.contextmanager
    def _open(self) -> Iterator[BinaryIO]:
        with Path(self.path).expanduser().open("rb") as file:
            source = file if file.seekable() else io.BytesIO(file.read())
            is_packed = Path(self.path).suffix.lower() == ".gz"
            yield cast(BinaryIO, gzip.GzipFile(fileobj=source) if is_packed else source)

    def _parquet(self, file: BinaryIO, whole: bool, starts: Sequence[int]) -> Iterator[FileBatch]:
        """The batches that start at these rows, or else all of them."""
        import polars as pl

        if self.format != TextFormat():
            raise DataError("it is Parquet, so the options for text files do not apply; omit them")
        with scanning(file) as scan:
            n_rows = max(1, scan.select(pl.len()).collect().item())
            step = n_rows if whole else rows_per_batch(len(scan.collect_schema()))
            for first in starts or range(0, n_rows, step):
                frame = scan.slice(first, step).collect()
                table = attrs.evolve(as_table(frame, str(self.path)), first_row=first)
                yield FileBatch(table, frame)

    def _text(self, file: BinaryIO, whole: bool) -> Iterator[FileBatch]:
        import polars as pl

        from ensemblekit.files.layout import find_layout
        from ensemblekit.files.records import Rows, read_rows

        given = self.format
        with io.TextIOWrapper(file, given.encoding or _encoding(file)) as stream:
            head = stream.read(_HEAD_CHARACTERS) + "".join(stream.readline() for _ in range(5))
            head = head.removeprefix(codecs.BOM_UTF8.decode())
            layout = find_layout(head, given.separator, given.header, given.skip_lines)
            notation = self._notation(layout)
            stream.seek(0)
            chunks = read_rows(stream, layout, whole)
            if whole:
                cells, lines = zip(*chunks, strict=True)
                chunks = iter([Rows(pl.concat(cells), np.concatenate(lines))])
            for rows in chunks:
                yield FileBatch(self._typed_on_demand(rows, layout, notation), rows.cells)

    def _notation(self, layout: "Layout") -> Notation:
        from ensemblekit.tables.text_numbers import usual_decimal

        cells = [*itertools.chain.from_iterable(layout.sample)]
        return Notation(
            decimal=self.format.decimal,
            date_order=self.format.date_order,
            usual_decimal=usual_decimal(cells, "." if layout.separator == "," else None),
            separator=layout.separator,
        )

    def _typed_on_demand(self, rows: "Rows", layout: "Layout", notation: Notation) -> Table:
        from ensemblekit.tables.cells import parse_column

        columns = rows.cells.get_columns()

        def read(at: int, kind: Kind | None, spelling: Spelling) -> Values:
            seen = self._spellings.setdefault(at, {})
            values = parse_column(columns[at], kind, {**spelling, **seen}, notation)
            seen.update(values.spelling)
            return values

        return Table(
            source=str(self.path),
            names=layout.names,
            n_rows=len(rows.lines),
            read=read,
            lines=rows.lines,
        )


def _encoding(file: BinaryIO) -> str:
    import chardet

    # Plain ASCII tells nothing, so chardet is shown the first block that holds anything else.
    blocks = iter(lambda: file.read(2**16) + file.readline(), b"")
    first = next(blocks, b"")
    sample = (
        first if not first.isascii() else next((it for it in blocks if not it.isascii()), first)
    )
    file.seek(0)
    # A file that is all ASCII needs no superset, which would be slower to decode.
    return chardet.detect(sample, prefer_superset=not sample.isascii())["encoding"] or "utf-8"


def read_table(
    path: str | os.PathLike[str],
    *,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    **text_format: Any,
) -> "pl.DataFrame":
    """A CSV or Parquet file as a polars dataframe, each column typed from all of its values.

    `categorical` columns become categories and `ignore` ones are left out. An ambiguous file
    takes `encoding`, `separator`, `decimal`, `date_order`, `header` and `skip_lines`.
    """
    import polars as pl

    from ensemblekit.tables.dataset import Dataset

    if names_several(Path(path).expanduser()):
        raise DataError(f"{path}: read_table takes one file; give several to ek.fit as they are")
    batch = DataFile(path, TextFormat(**text_format)).read()
    table, data = batch.table, Dataset.of(batch.table, {}, categorical=categorical, ignore=ignore)

    def typed(name: str) -> "pl.Series":
        kind: Kind | None = "category" if name in data.categorical else None
        is_parquet = table.lines is None
        series = batch.cells[name] if is_parquet else _series(table.column(name, kind))
        return series.cast(pl.String).cast(pl.Categorical) if kind else series

    names = [name for name in table.names if name not in data.ignore]
    try:  # short columns are mostly Python's work, which threads would only slow
        threads = available_threads() if table.n_rows > _THREADED_ROWS else 1
        columns = map_in_threads(typed, names, threads, on_failure=lambda: None)
    except DataError:  # name the first faulty column, whichever thread failed first
        columns = [*map(typed, names)]
    return pl.DataFrame(dict(zip(names, columns, strict=True)))


def _series(values: Values) -> "pl.Series":
    import polars as pl

    if values.distinct is not None:
        levels = [*(level or None for level in values.distinct), None]
        return pl.Series(levels, dtype=pl.String)[values.data]
    series = pl.Series(values.data, nan_to_null=True)
    if values.kind != "date":
        return series.cast(pl.Boolean) if values.kind == "boolean" else series
    if (series == series.floor()).all():
        return series.cast(pl.Int32).cast(pl.Date)
    return (series * DAY_MICROSECONDS).round().cast(pl.Int64).cast(pl.Datetime("us"))
