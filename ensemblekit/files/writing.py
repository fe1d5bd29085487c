"""Writing predictions, a batch at a time, as CSV that is safe to open or as Parquet."""

import contextlib
import sys
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import BinaryIO

import polars as pl

from ensemblekit.arrays import Floats
from ensemblekit.errors import DataError
from ensemblekit.files.reading import FileBatch
from ensemblekit.model import Model
from ensemblekit.support.atomic import atomic_write
from ensemblekit.tables.parquet import PARQUET_SUFFIXES

_FORMULA = r"^(\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])"
_SIGNED_NUMBER = r"^\s*[+-]\d*[.,]?\d+([eE][+-]?\d+)?\s*$"


def predictions(
    model: Model,
    batch: FileBatch,
    raw: Floats,
    keep: Sequence[str],
    bounds: tuple[Floats, Floats] | None = None,
) -> pl.DataFrame:
    """The kept columns as they were written, the prediction, and any probabilities or bounds."""
    schema, decided = model.schema, model.decide(raw)
    targets = model.outputs or schema.roles["y"]
    if decided.ndim == 1:
        names = class_names(model)
        columns = {"prediction": _spelt(model, pl.Series(decided))}
    else:
        names = [*targets] if len(targets) == raw.shape[1] else [*map(str, range(raw.shape[1]))]
        columns = {f"prediction_{it}": pl.Series(decided[:, at]) for at, it in enumerate(names)}
    suffixes = [name.removeprefix("prediction") for name in columns]
    for side, values in zip(("lower", "upper"), bounds or (), strict=False):
        each = zip(suffixes, values.reshape(raw.shape).T, strict=True)
        columns |= {side + suffix: pl.Series(bound) for suffix, bound in each}
    if schema.classes is not None:
        columns |= {f"probability_{it}": pl.Series(raw[:, at]) for at, it in enumerate(names)}
    return beside(kept_columns(batch, keep), columns)


def kept_columns(batch: FileBatch, keep: Sequence[str]) -> dict[str, pl.Series]:
    return {name: batch.cells[:, batch.table.position(name)] for name in keep}


def beside(kept: dict[str, pl.Series], columns: dict[str, pl.Series]) -> pl.DataFrame:
    if clashes := [name for name in kept if name in columns]:
        raise DataError(f"keep: the output has its own {clashes[0]!r}; rename that column")
    return pl.DataFrame(kept | columns)


def class_names(model: Model) -> list[str]:
    return [str(label) for label in _spelt(model, pl.Series(model.schema.classes or ()))]


def _spelt(model: Model, labels: pl.Series) -> pl.Series:
    """Booleans in the case that the training file used."""
    if labels.dtype != pl.Boolean:
        return labels
    spellings = [model.schema.spellings.get(name, {}) for name in model.schema.roles["y"]]
    example = spellings[0].get("example", "True") if spellings else "True"
    case = str.upper if example.isupper() else str.lower if example.islower() else str.title
    return labels.replace_strict({True: case("true"), False: case("false")})


def write(frames: Iterable[pl.DataFrame], path: Path | None) -> None:
    """CSV, or Parquet if the path is so named. Without a path, to standard output."""
    with atomic_write(path) if path else contextlib.nullcontext(sys.stdout.buffer) as file:
        is_parquet = path and path.suffix.lower() in PARQUET_SUFFIXES
        (write_parquet if is_parquet else write_csv)(frames, file)
        file.flush()


def write_csv(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    for at, frame in enumerate(frames):
        if at == 0:
            header = _as_inert_text(pl.Series(frame.columns)).to_frame().transpose()
            file.write(header.write_csv(include_header=False).encode())
        text = [column for column in frame if column.dtype in (pl.String, pl.Categorical, pl.Enum)]
        try:
            rows = frame.with_columns(map(_as_inert_text, text)).write_csv(include_header=False)
        except pl.exceptions.PolarsError as error:
            raise DataError(f"keep: {error}; write to a .parquet file instead") from None
        file.write(rows.encode())


def _as_inert_text(cells: pl.Series) -> pl.Series:
    """With an apostrophe before what a spreadsheet would run as a formula."""
    cells = cells.cast(pl.String)
    is_formula = cells.str.contains(_FORMULA) & ~cells.str.contains(_SIGNED_NUMBER)
    return ("'" + cells).zip_with(is_formula.fill_null(False), cells).alias(cells.name)


def write_parquet(frames: Iterable[pl.DataFrame], file: BinaryIO) -> None:
    # polars cannot append to Parquet, so batches wait on disk and are then streamed into one file.
    with tempfile.TemporaryDirectory() as folder:
        pieces = []
        for at, frame in enumerate(frames):
            pieces.append(Path(folder, f"{at}.parquet"))
            frame.write_parquet(pieces[-1], compression="lz4")
        scans = [pl.scan_parquet(piece, glob=False) for piece in pieces]
        pl.concat(scans, how="vertical_relaxed").sink_parquet(file)  # files may differ in types
