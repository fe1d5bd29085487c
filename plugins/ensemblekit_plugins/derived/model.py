"""A predictor that sees the user's columns, and after them some derived ones."""

import functools
from collections.abc import Hashable, Iterator, Sequence
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn
from ensemblekit_plugins.machinery import explainers


@ek.fitted("derived_model")
class Derived(ek.Predictor):
    """`member` predicts from `widen(features)`. Sources are always the user's own columns."""

    columns: tuple[DerivedColumn, ...]
    inside: ek.Nested

    @property
    def member(self) -> ek.Predictor:
        return self.inside.predictor

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.member.predict(self.widen(features))

    def widen(self, features: ek.Features) -> ek.Features:
        given, n_given = features.matrix, len(features.columns)
        table = np.empty((n_given + len(self.columns), len(given)))
        table[:n_given] = given.T
        for column, places, sources in self._batches:
            table[places] = column.compute(*table.take(sources, axis=0))
        return ek.Features(table.T, self.inside.columns, features.offset)

    @functools.cached_property
    def _batches(self) -> list[tuple[DerivedColumn, ek.Integers, ek.Integers]]:
        """For each formula, a column that has it, and the places and sources of all that do."""
        batches: dict[Hashable, list[tuple[DerivedColumn, int, tuple[int, ...]]]] = {}
        for place, column in enumerate(self.columns, len(self.inside.columns) - len(self.columns)):
            batches.setdefault(column.formula, []).append((column, place, column.sources))
        unzipped = (zip(*batch, strict=True) for batch in batches.values())
        return [(alike[0], np.array(at), np.array(of).T.copy()) for alike, at, of in unzipped]

    def inner_columns(self, columns: Sequence[ek.Column]) -> Sequence[ek.Column]:
        return self.inside.columns

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        return self.member.stages(self.widen(features), context)

    def inner(self) -> Sequence[ek.Predictor]:
        return (self.member,)

    def importances(self, n_columns: int) -> ek.Floats:
        """A derived column's sources share its importance equally."""
        ratings = self.member.importances(n_columns + len(self.columns))
        shares = ratings[:n_columns].copy()
        for column, rating in zip(self.columns, ratings[n_columns:], strict=True):
            shares[list(column.sources)] += rating / len(column.sources)
        return shares

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        sources = [column.sources for column in self.columns]
        return explainers.of_widened(self.member, sources, self.widen, owners)

    def facts(self) -> dict[str, Any]:
        return self.member.facts()

    def describe(self, columns: Sequence[ek.Column]) -> str:
        wide = self.inside.columns
        names = ", ".join(column.name for column in wide[len(columns) :])
        return f"{self.member.describe(wide)}, which also sees {names}"

    def validate(self, columns: Sequence[ek.Column]) -> None:
        for column in self.columns:
            if not column.sources or not all(0 <= at < len(columns) for at in column.sources):
                raise ValueError("a derived column has sources that are not features")
        if self.inside.columns != with_derived(columns, self.columns):
            raise ValueError("the member's columns are not the features and the derived ones")


def with_derived(
    columns: Sequence[ek.Column], derived: Sequence[DerivedColumn]
) -> tuple[ek.Column, ...]:
    names = (it.name(*(columns[source].name for source in it.sources)) for it in derived)
    return (*columns, *map(ek.Column, names))
