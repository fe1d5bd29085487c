"""Arithmetic on pairs of numbers. It makes one split of a boundary that would be a staircase."""

import itertools
from collections.abc import Hashable, Sequence
from typing import Literal, TypeAlias

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, Deriver, Proposal, column_of

Operator: TypeAlias = Literal["+", "-", "*", "/"]

_FUNCTIONS = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}


@ek.fitted("arithmetic_column")
class Arithmetic(DerivedColumn):
    """Two columns and an operator. A division by zero is missing."""

    operator: Operator

    @np.errstate(all="ignore")
    def compute(self, *sources: ek.Floats) -> ek.Floats:
        left, right = sources
        if self.operator == "/":
            right = np.where(right == 0, np.nan, right)
        return np.asarray(_FUNCTIONS[self.operator](left, right))

    @property
    def formula(self) -> Hashable:
        return Arithmetic, self.operator

    def name(self, *sources: str) -> str:
        return f" {self.operator} ".join(sources)


@ek.part("crosses")
class Crosses(Deriver):
    """Sums, differences, products and ratios of the most important numeric columns."""

    top: int = ek.setting(default=6, at_least=2, at_most=32, doc="How many columns to pair up.")
    operators: tuple[Operator, ...] = ek.setting(
        default=("+", "-", "*", "/"), doc="What to do with each pair."
    )
    min_rows: int = ek.setting(default=2000, at_least=1, doc="Propose nothing for fewer rows.")

    def propose(
        self, features: ek.Features, ranking: Sequence[int], n_scores: int
    ) -> Sequence[Proposal]:
        if features.n_rows < self.min_rows:
            return []
        measures = (place for place in ranking if _is_measure(features, place))
        pairs = itertools.combinations(itertools.islice(measures, self.top), 2)
        return [Arithmetic(sources=pair, operator=it) for pair in pairs for it in self.operators]


def _is_measure(features: ek.Features, place: int) -> bool:
    """Whether a column has numbers, and more of them than a flag's two."""
    if features.columns[place].levels is not None:
        return False
    values = column_of(features, place)
    return bool(((np.fmin.reduce(values) < values) & (values < np.fmax.reduce(values))).any())
