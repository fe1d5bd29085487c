"""Arithmetic on pairs of numbers. It makes one split of a boundary that would be a staircase."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Literal, Self, get_args

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, Deriver, Proposal, column_of
from ensemblekit_plugins.kernels import kernel

type Operator = Literal["+", "-", "*", "/"]

_ADD, _SUBTRACT, _MULTIPLY = range(3)


@ek.fitted("arithmetic_column")
class Arithmetic(DerivedColumn):
    """Two columns and an operator. A division by zero is missing."""

    operator: Operator

    def compute(self, *sources: ek.Floats) -> ek.Floats:
        left, right = sources
        table = np.array([left, right], np.float64)
        _calculate(np.array([[0, 0, 1, get_args(Operator.__value__).index(self.operator)]]), table)
        return table[0].copy()  # type: ignore[no-any-return]

    @classmethod
    def filler(cls, columns: dict[int, Self]) -> Callable[[ek.Floats], None]:
        operators = get_args(Operator.__value__)
        steps = [(at, *it.sources, operators.index(it.operator)) for at, it in columns.items()]
        return functools.partial(_calculate, np.array(steps).reshape(len(columns), 4))

    def name(self, *sources: str) -> str:
        return f" {self.operator} ".join(sources)


@kernel
def _calculate(steps: ek.Array, table: ek.Floats) -> None:
    """A step is the places of a result and of its two sources, and an operator's number."""
    for step in range(len(steps)):
        out, lefts, rights = table[steps[step, 0]], table[steps[step, 1]], table[steps[step, 2]]
        operator = steps[step, 3]
        for row in range(len(out)):
            left, right = lefts[row], rights[row]
            if operator in (_ADD, _SUBTRACT):
                out[row] = left + right if operator == _ADD else left - right
            else:
                out[row] = left * right if operator == _MULTIPLY else left / (right or np.nan)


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
