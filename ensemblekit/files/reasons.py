"""An explanation as a table of each row's largest contributions."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.errors import SpecError, suggest
from ensemblekit.explain import Explanation
from ensemblekit.files.reading import FileBatch
from ensemblekit.files.writing import beside, class_names, kept_columns
from ensemblekit.model import Model
from ensemblekit.tables.levels import LevelIndex
from ensemblekit.tables.values import level_of


def top_reasons(
    model: Model,
    batch: FileBatch,
    raw: Floats,
    found: Explanation,
    top: int,
    label: str | None,
    keep: Sequence[str],
) -> pl.DataFrame:
    """A line a row or, if there are several targets, a line for each of them."""
    names, values, bases = _by_output(model, found)
    rows, outputs = _lines(model, raw, names, label)
    values = values[rows, :, outputs]
    columns: dict[str, Array | pl.Series] = {}
    if model.classes is not None or len(names) > 1:
        columns["class" if _picks_one_class(model) else "output"] = pl.Series(names)[outputs]
    columns["prediction" if model.classes is None else "probability"] = raw[rows, outputs]
    columns["base_value"] = bases[rows, outputs]
    order = np.argsort(-np.abs(values), axis=1, stable=True)
    for rank, chosen in enumerate(order.T[:top], start=1):
        cells = map(level_of, found.data[rows, chosen].tolist())
        columns[f"reason_{rank}"] = pl.Series(found.feature_names)[chosen]
        columns[f"value_{rank}"] = pl.Series([*cells], dtype=pl.String)
        columns[f"contribution_{rank}"] = values[np.arange(len(rows)), chosen]
    columns["others"] = np.take_along_axis(values, order[:, top:], axis=1).sum(axis=1)
    frame = pl.DataFrame(columns).with_columns(
        scale=pl.lit(found.scale), method=pl.lit(found.method)
    )
    kept = {name: cells[rows] for name, cells in kept_columns(batch, keep).items()}
    return beside(kept, frame.to_dict())


def _picks_one_class(model: Model) -> bool:
    return model.classes is not None and model.schema.n_targets == 1


def _by_output(model: Model, found: Explanation) -> tuple[list[str], Floats, Floats]:
    """Names, (rows, columns, outputs) values and (rows, outputs) base values, for every output."""
    names = class_names(model) if _picks_one_class(model) else found.output_names
    values, bases = np.atleast_3d(found.values), found.base_values
    bases = bases.reshape(len(bases), values.shape[2])
    if len(names) == 2 and values.shape[2] == 1:  # the first class mirrors the second
        whole = 1.0 if found.scale == "probability" else 0.0
        return names, np.dstack([0.0 - values, values]), np.hstack([whole - bases, bases])
    return names, values, bases


def _lines(
    model: Model, raw: Floats, names: list[str], label: str | None
) -> tuple[Integers, Integers]:
    """The row and the output of each line."""
    rows = np.arange(len(raw))
    if label is not None:
        if model.classes is None:
            raise SpecError("a regression model has no classes; leave it out", "class")
        if (at := LevelIndex([level_of(name) or name for name in names]).code(label)) < 0:
            raise SpecError(f"{label!r} is no class; {suggest(label, names)}", "class")
        return rows, np.full(len(rows), at)
    if _picks_one_class(model):
        return rows, raw.argmax(axis=1)
    return rows.repeat(len(names)), np.tile(np.arange(len(names)), len(rows))
