"""A predictor that sees the user's columns, and after them some derived ones."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, column_of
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

    def predict_all(self, features: ek.Features, context: ek.Context) -> ek.Floats:
        if features.is_sparse:
            return self.member.predict_all(self.widen(features), context)
        return super().predict_all(features, context)

    def widen(self, features: ek.Features) -> ek.Features:
        if features.is_sparse:
            return self._widen_sparse(features)
        given, wide = features.matrix, self.inside.columns
        n_rows, n_given = given.shape
        if n_given + len(self.columns) != len(wide):  # the kernels check no bounds
            raise ek.PluginError(f"got {n_given} columns, which are not the model's features")
        table = np.empty((len(wide), n_rows))
        table[:n_given] = given.T
        for fill in self._fillers:
            fill(table)
        return ek.Features(table.T, wide, features.offset)

    def _widen_sparse(self, features: ek.Features) -> ek.Features:
        from scipy import sparse

        source = functools.cache(lambda at: column_of(features, at))
        derived = np.array([it.compute(*map(source, it.sources)) for it in self.columns])
        values = sparse.hstack([features.values, sparse.csr_array(derived.T)], format="csr")
        return ek.Features(values, self.inside.columns, features.offset)

    @functools.cached_property
    def _fillers(self) -> list[Callable[[ek.Floats], None]]:
        alike: dict[type[DerivedColumn], dict[int, DerivedColumn]] = {}
        for place, column in enumerate(self.columns, len(self.inside.columns) - len(self.columns)):
            alike.setdefault(type(column), {})[place] = column
        return [cls.filler(columns) for cls, columns in alike.items()]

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
