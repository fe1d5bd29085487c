"""A user's data with each column's role settled: what `fit`, `evaluate` and a split start from."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Literal

import attrs
import numpy as np

from ensemblekit.arrays import Integers
from ensemblekit.errors import DataError
from ensemblekit.share import Share
from ensemblekit.tables.sources import as_table
from ensemblekit.tables.table import Table

type Role = Literal["y", "sample_weight", "offset", "exposure", "group"]
type ColumnNames = str | int | Iterable[str | int]

ROLE_NOUNS: dict[Role, str] = {
    "y": "target",
    "sample_weight": "weight",
    "offset": "offset",
    "exposure": "exposure",
    "group": "group",
}
"""What each role is called where a column plays it: in [data], and on the command line."""


@attrs.frozen(eq=False)
class Given:
    """The columns that play one role: some of the features' table, or an argument of their own."""

    role: Role
    table: Table
    names: tuple[str, ...]
    by_name: bool

    def __str__(self) -> str:
        if not self.by_name:
            return self.role
        return f"the {ROLE_NOUNS[self.role]} ({', '.join(map(repr, self.names))})"


@attrs.frozen(kw_only=True, eq=False)
class Dataset:
    table: Table
    given: Mapping[Role, Given]
    categorical: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(
        cls,
        X: Any,
        roles: Mapping[Role, Any],
        *,
        categorical: ColumnNames = (),
        ignore: ColumnNames = (),
        source: str = "X",
    ) -> Dataset:
        """`roles` holds, for each role, None, a column's name, or a value per row."""
        table = as_table(X, source)
        given = {role: _given(role, it, table) for role, it in roles.items() if it is not None}
        if "offset" in given and "exposure" in given:
            raise DataError("offset and exposure were both given; add log(exposure) to the offset")
        return cls(
            table=table,
            given=given,
            categorical=_names(categorical, table, "categorical"),
            ignore=_names(ignore, table, "ignore"),
        )

    def names(self, role: Role) -> tuple[str, ...]:
        """The table's columns that play this role."""
        given = self.given.get(role)
        return given.names if given and given.by_name else ()

    def inputs(self) -> list[str]:
        """The table's columns that play no role."""
        taken = {name for role in self.given for name in self.names(role)}
        return [name for name in self.table.names if name not in taken]

    def without(self, role: Role) -> Dataset:
        """The same data with nothing in this role. Its columns do not become features."""
        given = {other: held for other, held in self.given.items() if other != role}
        return attrs.evolve(self, given=given, ignore=self.ignore + self.names(role))

    def take(self, rows: Integers) -> Dataset:
        return self._with_tables(lambda table: table.take(rows))

    def on(self, share: Share) -> Dataset:
        """These rows as one process's share of a fit."""
        if share.is_whole:
            return self
        if "group" in self.given:
            raise DataError("group: a group's rows may lie on several workers; fit on one machine")
        return self._with_tables(
            lambda it: attrs.evolve(it, share=share, first_row=share.first_row)
        )

    def _with_tables(self, change: Callable[[Table], Table]) -> Dataset:
        table = change(self.table)
        given = {
            role: attrs.evolve(held, table=table if held.by_name else change(held.table))
            for role, held in self.given.items()
        }
        return attrs.evolve(self, table=table, given=given)


def _names(columns: ColumnNames | None, table: Table, argument: str) -> tuple[str, ...]:
    if columns is None:
        return ()
    listed = (
        columns if isinstance(columns, Iterable) and not isinstance(columns, str) else [columns]
    )
    try:
        return tuple(map(table.name_of, listed))
    except DataError as error:
        raise DataError(f"{argument}: {error}") from None


def _given(role: Role, value: Any, table: Table) -> Given:
    if isinstance(value, str) or _lists_columns(value, table):
        return Given(role, table, _names(value, table, ROLE_NOUNS[role]), by_name=True)
    if isinstance(value, os.PathLike) or np.isscalar(value):
        if table.n_rows != 1 and role not in ("offset", "exposure"):
            raise DataError(f"{role} is a single value; give one a row, or a column's name")
        value = np.array([value]).repeat(table.n_rows)
    own = as_table(value, role)
    if own.n_rows != table.n_rows:
        raise DataError(
            f"{role} has {own.n_rows} rows, but {table.source} has {table.n_rows}; give one a row"
        )
    if not own.names:
        raise DataError(f"{role} has no columns; give one value a row")
    if role == "y" and own.named and table.named and _are_copies(own, table):
        return Given(role, table, own.names, by_name=True)  # as a feature it would give itself away
    return Given(role, own, own.names, by_name=False)


def _lists_columns(value: Any, table: Table) -> bool:
    if not (isinstance(value, Sequence) and value and isinstance(value[0], str) and table.named):
        return False
    known = [isinstance(name, str) and name in table for name in value[: len(table.names)]]
    if len(value) == table.n_rows:  # likelier a label a row
        return isinstance(value, tuple) and all(known) and len(set(value)) == len(value)
    return len(value) <= len(table.names) and any(known)


def _are_copies(own: Table, table: Table) -> bool:
    if not all(name in table for name in own.names):
        return False
    for name in own.names:
        ours, theirs = own.column(name), table.column(name)
        if ours.distinct != theirs.distinct or not np.array_equal(ours.data, theirs.data):
            return False
    return True
