"""Learning a schema from the training data, and encoding that data in the same pass."""

import warnings
from typing import Any, NamedTuple

import attrs

from ensemblekit.arrays import Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError, EnsembleKitWarning
from ensemblekit.features import Column, TrainingFeatures
from ensemblekit.share import WHOLE, Share
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.examining import Feature, LeftOut, examine, unwanted
from ensemblekit.tables.pooling import pooled
from ensemblekit.tables.quantiles import quantiles_of
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Spelling
from ensemblekit.targets import Labels, Task


class Prepared(NamedTuple):
    """All that a learner needs, and the schema that will read later tables alike."""

    schema: Schema
    features: TrainingFeatures
    labels: Labels


def prepare(data: Dataset, task: Task | None, context: Context, share: Share = WHOLE) -> Prepared:
    """Learn the schema of `data` and encode it. Without a `task`, the target implies one.

    Given a `share` of the rows, the schema is that of all shares together.
    """
    if not data.table.n_rows:
        raise DataError(f"{data.table.source} has 0 rows; give at least one")
    inputs, unread = data.inputs(), unwanted(data)
    wanted = [name for name in inputs if name not in unread]
    data = pooled(data.on(share), wanted)
    table = data.table
    weights = checks.weights_of(data)
    classes, spellings = _classes(data, task or checks.infer_task(data, weights), weights)
    found = unread | examine(data, wanted, weights, context)
    kept = [feature for feature in found.values() if isinstance(feature, Feature)]
    left_out = {name: why for name in inputs if isinstance(why := found.get(name), LeftOut)}
    known = {feature.column.name: feature.column for feature in kept}
    columns = tuple(known.get(name) or Column(name) for name in wanted if name not in left_out)
    _report(table, left_out, bool(columns))
    spellings |= {it.column.name: it.values.spelling for it in kept if it.values}
    schema = Schema(
        columns=columns,
        named=table.named,
        kinds={it.column.name: it.kind for it in kept if it.kind in ("boolean", "date", "empty")},  # type: ignore[misc]
        spellings={name: dict(it) for name, it in spellings.items() if it},
        left_out={name: it.why for name, it in left_out.items()},
        left_out_at=tuple(at for at, name in enumerate(inputs) if name in left_out),
        roles={role: data.names(role) for role in data.given},
        classes=classes,
        n_targets=len(data.given["y"].names),
    )
    encoded = schema.features(data, context, {it.column.name: it.values for it in kept})
    values, offset = encoded.values, encoded.offset
    features = TrainingFeatures(values, schema.columns, offset, weights, table.share)
    schema = attrs.evolve(schema, quantiles=quantiles_of(features))  # type: ignore[misc]
    labels = schema.labels(data, offset, weights)
    if classes is None:
        checks.refuse_extreme_scale(data.given["y"], labels.y)
    return Prepared(schema, features, labels)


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
    classes = checks.classes_of(given, values, weights)
    if given.by_name and given.names[0] not in data.categorical:
        checks.refuse_mixed_case(given, values, classes)
    return classes, spellings


def _report(table: Table, left_out: dict[str, LeftOut], has_features: bool) -> None:
    if not has_features:
        reasons = "".join(
            f", and {name!r} is left out as {it.why}" for name, it in left_out.items()
        )
        raise DataError(f"{table.source} has no columns to learn from{reasons}; add a feature")
    for name, (why, remedy) in left_out.items():
        if remedy:
            message = f"column {name!r} is left out, as {why}; to use it, {remedy}"
            warnings.warn(message, EnsembleKitWarning, stacklevel=4)
