"""Finding Parquet files, and reading some rows and columns of one."""

import contextlib
import glob
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import attrs

from ensemblekit.errors import DataError
from ensemblekit.tables.forks import before_polars_query
from ensemblekit.tables.frames import from_polars
from ensemblekit.tables.table import Table

if TYPE_CHECKING:
    import polars as pl

PARQUET_SUFFIXES = (".parquet", ".parq", ".pq")
BATCH_CELLS = 2**23


def rows_per_batch(n_columns: int) -> int:
    return max(1, BATCH_CELLS // max(1, n_columns))


def parquet_files(path: Any) -> list[Path]:
    """A file, the files below a folder or those that match a pattern: part.2 before part.10.

    A list of files keeps its order.
    """
    if not isinstance(path, str | os.PathLike):
        return [Path(it).expanduser() for it in path]
    place = Path(path).expanduser()
    if not names_several(place):
        return [place]
    if place.is_dir():
        below = (it for it in place.rglob("*") if not _is_note(it.relative_to(place)))
        found = [
            it
            for it in below
            if it.is_file() and (it.suffix in PARQUET_SUFFIXES or starts_as_parquet(it))
        ]
    else:
        matches = map(Path, glob.glob(str(place), recursive=True))  # noqa: PTH207
        found = [it for it in matches if it.is_file() and not _is_note(Path(it.name))]
    if keyed := [it for it in found if place.is_dir() and "=" in str(it.parent.relative_to(place))]:
        raise DataError(
            f"{keyed[0].parent}: the folder's name holds a column, which would be lost; write the "
            f"column into the files, or go without it and name them as {place / '**' / '*.parquet'}"
        )
    if not found:
        raise DataError(f"{path}: there is no Parquet file; name a file, or a folder that has some")
    return sorted(found, key=_naturally)


def _naturally(path: Path) -> tuple[list[Any], Path]:
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(it) if place % 2 else it for place, it in enumerate(pieces)], path


def _is_note(path: Path) -> bool:
    """Writers leave such as _SUCCESS and .part.crc beside the data."""
    return any(name[0] in "._" for name in path.parts)


def names_several(path: Path) -> bool:
    return path.is_dir() or (glob.has_magic(str(path)) and not path.exists())


def starts_as_parquet(path: Path) -> bool:
    with contextlib.suppress(OSError):  # whoever reads the file says why it cannot be read
        if path.is_file():  # looking into a pipe would use it up
            with path.open("rb") as file:
                return file.read(4) == b"PAR1"
    return False


def parquet_row_count(paths: Any) -> int:
    return sum(ParquetFile.open(path).n_rows for path in parquet_files(paths))


@attrs.frozen
class ParquetFile:
    path: Path
    n_rows: int
    names: tuple[str, ...]
    types: tuple[str, ...]

    @classmethod
    def open(cls, path: Path) -> ParquetFile:
        import polars as pl

        with _scan(path) as scan:
            schema, n_rows = scan.collect_schema(), scan.select(pl.len()).collect().item()
        return cls(path, n_rows, tuple(schema), tuple(map(str, schema.dtypes())))

    def ordered_like(self, first: ParquetFile) -> ParquetFile:
        if odd := set(self.names) ^ set(first.names):
            raise DataError(
                f"only one of {first.path} and {self.path} has the column {min(odd)!r}; "
                "give every file the same columns"
            )
        types = dict(zip(self.names, self.types, strict=True))
        return attrs.evolve(self, names=first.names, types=tuple(types[it] for it in first.names))

    def read(self, first_row: int, n_rows: int, columns: Sequence[int] | None = None) -> Table:
        """A table in which only these columns can be read."""
        import polars as pl

        names = self.names if columns is None else [self.names[at] for at in columns]
        with _scan(self.path) as scan:
            places = {name: at for at, name in enumerate(scan.collect_schema())}
            # By place, as polars takes some names for patterns.
            chosen = pl.nth([places[name] for name in names if name in places])
            frame = scan.slice(first_row, n_rows).select(chosen).collect()
        if names and frame.shape != (n_rows, len(names)):
            raise DataError(f"{self.path} changed while it was being read; start again")
        return Table(
            source=str(self.path),
            names=self.names,
            n_rows=n_rows,
            read=lambda at, *_: from_polars(frame.get_column(self.names[at])),
        )


@contextlib.contextmanager
def _scan(path: Path) -> "Iterator[pl.LazyFrame]":
    before_polars_query()
    try:
        with path.open("rb") as file, scanning(file) as scan:
            yield scan
    except (DataError, OSError) as error:
        raise DataError(f"{path}: {getattr(error, 'strerror', '') or error}") from None


@contextlib.contextmanager
def scanning(file: BinaryIO) -> "Iterator[pl.LazyFrame]":
    """polars gets an open file, never a path, which it could take for a URL or a pattern."""
    import polars as pl

    try:
        yield pl.scan_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise DataError(f"it is a damaged Parquet file ({error}); write it again") from None
