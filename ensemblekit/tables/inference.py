"""Learning a schema from the training data, and encoding that data in the same pass."""

import re
import warnings
from typing import Any, NamedTuple

import attrs
import numpy as np

from ensemblekit.arrays import Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError, EnsembleKitWarning
from ensemblekit.features import Column, TrainingFeatures
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.levels import by_frequency
from ensemblekit.tables.matrices import map_columns
from ensemblekit.tables.quantiles import quantiles_of
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Spelling, Values, is_missing
from ensemblekit.targets import Labels, Task

FEWEST_ROWS_OF_AN_ID = 10
IGNORED = "it is ignored"

_UNNAMED = re.compile(r"Unnamed: \d+")
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|(\d\d? [A-Za-z]+|[A-Za-z]+ \d\d?),? \d{4}")
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*$")
_FEW_LEVELS = 20


class Prepared(NamedTuple):
    """All that a learner needs, and the schema that will read later tables alike."""

    schema: Schema
    features: TrainingFeatures
    labels: Labels


class _Feature(NamedTuple):
    column: Column
    kind: str = "number"
    values: Values | None = None


def prepare(data: Dataset, task: Task | None, context: Context) -> Prepared:
    """Learn the schema of `data` and encode it. Without a `task`, the target implies one."""
    table, inputs = data.table, data.inputs()
    if not table.n_rows:
        raise DataError(f"{table.source} has 0 rows; give at least one")
    weights = checks.weights_of(data)
    classes, spellings = _classes(data, task or checks.infer_task(data, weights), weights)
    found = _examine_all(data, inputs, weights, context)
    kept = [feature for feature in found if isinstance(feature, _Feature)]
    left_out = {name: why for name, why in zip(inputs, found, strict=True) if isinstance(why, str)}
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
    features = TrainingFeatures(values, schema.columns, offset, weights)
    schema = attrs.evolve(schema, quantiles=quantiles_of(features, weights))  # type: ignore[misc]
    return Prepared(schema, features, schema.labels(data, offset))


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
    data: Dataset, inputs: list[str], weights: Floats | None, context: Context
) -> list[_Feature | str]:
    """Each input as a feature, or else the reason for leaving it out."""
    table, ignored, categorical = data.table, set(data.ignore), set(data.categorical)
    if data.categorical and not isinstance(table.matrix, np.ndarray | None):
        raise DataError("categorical: a sparse matrix holds only numbers; one-hot encode it first")

    def examine(name: str) -> _Feature | str:
        if name in ignored:
            return IGNORED
        if name in categorical:
            return _category(name, table.column(name, "category"), weights)
        if table.matrix is not None:
            return _Feature(Column(name))
        return _examine(name, table, weights)

    if table.matrix is not None and not categorical:
        return list(map(examine, inputs))
    return map_columns(examine, inputs, table, context)


def _examine(name: str, table: Table, weights: Floats | None) -> _Feature | str:
    if _UNNAMED.fullmatch(name):
        return "it has no name, like a saved row index"
    values = table.column(name)
    if values.kind == "text":
        values = _undisguised(name, table, values)
    if not values.is_text:
        numbers = values.numbers()
        is_empty = table.named and np.isnan(numbers[0]) and np.isnan(numbers).all()
        kind = "empty" if is_empty else values.kind
        return _Feature(Column(name, is_date=kind == "date"), kind, values)
    if _is_id(values, weights):
        return "its text differs in every row, like an id"
    return _category(name, values, weights)


def _undisguised(name: str, table: Table, values: Values) -> Values:
    """A dataframe often holds dates or measurements as text. Those are typed as a file's are."""
    distinct = values.distinct or []
    sample = [str(cell).strip() for cell in distinct[:50] if not is_missing(cell)]
    patterns = [_DATE, _FRACTION] if len(distinct) > _FEW_LEVELS else [_DATE]
    alike = sum(any(pattern.match(cell) for pattern in patterns) for cell in sample)
    return table.column(name, "text") if alike * 2 > len(sample) else values


def _is_id(values: Values, weights: Floats | None) -> bool:
    codes, distinct = values.coded()
    if len(distinct) < FEWEST_ROWS_OF_AN_ID or not isinstance(distinct[0], str | bytes):
        return False
    counts = np.bincount((codes if weights is None else codes[weights > 0]) + 1)[1:]
    blanks = [code for code in np.flatnonzero(counts > 1)[:3] if distinct[code] in ("", None)]
    counts[blanks] = 0
    return bool(counts.sum() >= FEWEST_ROWS_OF_AN_ID and counts.max() == 1)


def _category(name: str, values: Values, weights: Floats | None) -> _Feature:
    coded = Values("category", *values.coded())
    levels = by_frequency(coded, weights)
    if not levels:
        return _Feature(Column(name), "empty", Values("number", np.full(len(coded.data), np.nan)))
    return _Feature(Column(name, levels), "category", coded)


def _report(table: Table, left_out: dict[str, str], has_features: bool) -> None:
    if not has_features:
        reasons = "".join(f", and {name!r} is left out as {why}" for name, why in left_out.items())
        raise DataError(f"{table.source} has no columns to learn from{reasons}; add a feature")
    for name, why in left_out.items():
        if why != IGNORED:
            remedy = "name it" if _UNNAMED.fullmatch(name) else "list it as categorical"
            message = f"column {name!r} is left out, as {why}; to use it, {remedy}"
            warnings.warn(message, EnsembleKitWarning, stacklevel=4)
