"""Learning a schema from the training data, and encoding that data in the same pass."""

import re
import warnings
from collections.abc import Sequence
from typing import Any, NamedTuple

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError, EnsembleKitWarning
from ensemblekit.features import Column, TrainingFeatures
from ensemblekit.share import WHOLE, Share
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.forms import Form
from ensemblekit.tables.levels import by_frequency
from ensemblekit.tables.matrices import map_columns
from ensemblekit.tables.pooling import pooled
from ensemblekit.tables.quantiles import quantiles_of
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Spelling, Values, cell_totals, is_missing
from ensemblekit.targets import Labels, Task

FEWEST_ROWS_OF_AN_ID = 10
IGNORED = "it is ignored"

_UNNAMED = re.compile(r"Unnamed: \d+")
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|(\d\d? [A-Za-z]+|[A-Za-z]+ \d\d?),? \d{4}")
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*$")
_FEW_LEVELS = 20
_FILLED = np.ones((2, 1))


class Prepared(NamedTuple):
    """All that a learner needs, and the schema that will read later tables alike."""

    schema: Schema
    features: TrainingFeatures
    labels: Labels


class _Feature(NamedTuple):
    column: Column
    kind: str = "number"
    values: Values | None = None
    is_filled: bool = True


def prepare(data: Dataset, task: Task | None, context: Context, share: Share = WHOLE) -> Prepared:
    """Learn the schema of `data` and encode it. Without a `task`, the target implies one.

    Given a `share` of the rows, the schema is that of all shares together.
    """
    if not data.table.n_rows:
        raise DataError(f"{data.table.source} has 0 rows; give at least one")
    inputs, unwanted = data.inputs(), _unwanted(data)
    wanted = [name for name in inputs if name not in unwanted]
    data = pooled(data.on(share), wanted)
    table = data.table
    weights = checks.weights_of(data)
    classes, spellings = _classes(data, task or checks.infer_task(data, weights), weights)
    found = unwanted | dict(zip(wanted, _examine_all(data, wanted, weights, context), strict=True))
    kept = [feature for name in wanted if isinstance(feature := found[name], _Feature)]
    left_out = {name: why for name in inputs if isinstance(why := found[name], str)}
    _report(table, left_out, bool(kept))
    spellings |= {it.column.name: it.values.spelling for it in kept if it.values}
    schema = Schema(
        columns=tuple(feature.column for feature in kept),
        named=table.named,
        kinds={it.column.name: it.kind for it in kept if it.kind in ("boolean", "date", "empty")},  # type: ignore[misc]
        spellings={name: dict(it) for name, it in spellings.items() if it},
        left_out=left_out,
        left_out_at=tuple(at for at, name in enumerate(inputs) if name in left_out),
        roles={role: data.names(role) for role in data.given},
        classes=classes,
        n_targets=len(data.given["y"].names),
    )
    encoded = schema.features(data, context, {it.column.name: it.values for it in kept})
    values, offset = encoded.values, encoded.offset
    features = TrainingFeatures(values, schema.columns, offset, weights, table.share)
    schema = attrs.evolve(schema, quantiles=quantiles_of(features))  # type: ignore[misc]
    return Prepared(schema, features, schema.labels(data, offset, weights))


def _unwanted(data: Dataset) -> dict[str, str]:
    """Why each column that is left out unread is so."""
    names = data.table.names if data.table.named else ()
    unnamed = [name for name in names if _UNNAMED.fullmatch(name) and name not in data.categorical]
    reasons = dict.fromkeys(unnamed, "it has no name, like a saved row index")
    return reasons | dict.fromkeys(data.ignore, IGNORED)


def _classes(
    data: Dataset, task: Task, weights: Floats | None
) -> tuple[tuple[Any, ...] | None, dict[str, Spelling]]:
    """The target's classes, if it has any, and how its column spelt them."""
    given = data.given["y"]
    if task == "regression":
        return None, {}
    if len(given.names) > 1:
        return (0, 1), {}
    values = checks.target_values(data)
    spellings = dict.fromkeys(data.names("y"), values.spelling)
    return checks.classes_of(given, values, weights), spellings


def _examine_all(
    data: Dataset, names: list[str], weights: Floats | None, context: Context
) -> Sequence[_Feature | str]:
    """Each column as a feature, or else the reason for leaving it out."""
    table, listed = data.table, set(data.categorical)
    if listed and not isinstance(table.matrix, np.ndarray | None):
        raise DataError("categorical: a sparse matrix holds only numbers; one-hot encode it first")
    if not names or (table.is_matrix and not listed):
        return [_Feature(Column(name)) for name in names]
    counted = None if weights is None else weights > 0
    summable = None if weights is None else table.share.summable(weights)

    def examine(name: str) -> tuple[_Feature, Array]:
        feature = _examine(name, table, name in listed)
        return feature, _tally(feature, counted, summable)

    features, tallies = zip(*map_columns(examine, names, table.n_rows, context), strict=True)
    ends = np.cumsum([tally.shape[1] for tally in tallies])
    totals = np.split(table.share.combine(np.hstack(tallies), np.add), ends[:-1], axis=1)
    return [
        _settled(feature, counts, sums, feature.column.name in listed)
        for feature, (counts, sums) in zip(features, totals, strict=True)
    ]


def _examine(name: str, table: Table, is_listed: bool) -> _Feature:
    """What a column holds. A category has no levels yet."""
    form, values = None if is_listed else table.plain_form(name), None
    if form is None:
        values = table.column(name, "category" if is_listed else None)
        if values.kind == "text" and not is_listed:
            values = _undisguised(name, table, values)
        if values.is_text or is_listed:
            return _Feature(Column(name), "category", Values("category", *values.coded()))
        form = Form.of(values)
    column = Column(name, is_date=form.kind == "date")
    return _Feature(column, form.kind, values, form.is_filled or not table.named)


def _tally(feature: _Feature, counted: Array | None, weights: Floats | None) -> Array:
    """The rows that count and their weight, for each cell of a category or for any value at all."""
    if feature.kind != "category" or feature.values is None:
        return _FILLED if feature.is_filled else _FILLED * 0
    codes, distinct = feature.values.coded()
    counts = cell_totals(codes if counted is None else codes[counted], len(distinct))
    totals = counts if weights is None else cell_totals(codes, len(distinct), weights)
    return np.array([counts, totals], np.float64)


def _settled(feature: _Feature, counts: Array, totals: Array, is_listed: bool) -> _Feature | str:
    name = feature.column.name
    if feature.kind != "category" or feature.values is None:
        return feature if counts.any() else _Feature(Column(name), "empty")
    distinct = feature.values.coded()[1]
    if not is_listed and _is_id(distinct, counts):
        return "its text differs in every row, like an id"
    if levels := by_frequency(distinct, totals):
        return feature._replace(column=Column(name, levels))
    return _Feature(Column(name), "empty")


def _undisguised(name: str, table: Table, values: Values) -> Values:
    """A dataframe often holds dates or measurements as text. Those are typed as a file's are."""
    distinct = values.distinct or []
    sample = [str(cell).strip() for cell in distinct[:50] if not is_missing(cell)]
    patterns = [_DATE, _FRACTION] if len(distinct) > _FEW_LEVELS else [_DATE]
    alike = sum(any(pattern.match(cell) for pattern in patterns) for cell in sample)
    return table.column(name, "text") if alike * 2 > len(sample) else values


def _is_id(distinct: list[Any], counts: Array) -> bool:
    if len(distinct) < FEWEST_ROWS_OF_AN_ID or not isinstance(distinct[0], str | bytes):
        return False
    blanks = [code for code in np.flatnonzero(counts > 1)[:3] if distinct[code] in ("", None)]
    counts = np.delete(counts, blanks)
    return bool(counts.sum() >= FEWEST_ROWS_OF_AN_ID and counts.max() == 1)


def _report(table: Table, left_out: dict[str, str], has_features: bool) -> None:
    if not has_features:
        reasons = "".join(f", and {name!r} is left out as {why}" for name, why in left_out.items())
        raise DataError(f"{table.source} has no columns to learn from{reasons}; add a feature")
    for name, why in left_out.items():
        if why != IGNORED:
            remedy = "name it" if _UNNAMED.fullmatch(name) else "list it as categorical"
            message = f"column {name!r} is left out, as {why}; to use it, {remedy}"
            warnings.warn(message, EnsembleKitWarning, stacklevel=4)
