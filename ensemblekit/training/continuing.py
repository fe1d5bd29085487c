"""Reading new training rows the way that an earlier model read its own."""

from typing import Any

import attrs

from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.features import TrainingFeatures
from ensemblekit.specs import DataRoles
from ensemblekit.tables.dataset import ROLE_NOUNS, Dataset
from ensemblekit.tables.inference import Prepared
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.targets import Task


def inherited_roles(roles: DataRoles, schema: Schema, table: Table) -> DataRoles:
    """`roles`, with the earlier model's columns for those that it leaves open."""
    earlier: dict[str, Any] = {
        ROLE_NOUNS[role]: names[0] if len(names) == 1 else names
        for role, names in schema.roles.items()
        if names and all(name in table for name in names) and not getattr(roles, ROLE_NOUNS[role])
    }
    return DataRoles(**roles.to_table() | earlier)


def prepare_like(schema: Schema, data: Dataset, task: Task | None, context: Context) -> Prepared:
    """As `prepare`, with the columns, levels and classes that the earlier members know."""
    _check(schema, data, task)
    roles = {role: data.names(role) for role in data.given}
    schema = attrs.evolve(schema, roles=roles)  # type: ignore[misc]
    features = schema.features(data, context)
    labels = schema.labels(data, features.offset)
    training = TrainingFeatures(
        features.values, schema.columns, features.offset, labels.weights, labels.share
    )
    return Prepared(schema, training, labels)


def _check(schema: Schema, data: Dataset, task: Task | None) -> None:
    if task not in (None, schema.task):
        raise DataError(f"init_model is for {schema.task}, not {task}; fit anew")
    if schema.needs_offset != ("offset" in data.given or "exposure" in data.given):
        had = "an" if schema.needs_offset else "no"
        raise DataError(f"init_model was fitted with {had} offset or exposure; do the same now")
    withdrawn = {*data.ignore, *(name for role in data.given for name in data.names(role))}
    for column in schema.columns:
        if column.name in withdrawn or (column.name in data.categorical and not column.levels):
            raise DataError(
                f"init_model reads {column.name!r} as a {schema.kind_of(column)} feature; "
                "leave it so, or fit anew"
            )
