"""A deriver makes proposals. Given the rows of a fit, a proposal becomes a derived column."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import ClassVar, Protocol, Self

import numpy as np

import ensemblekit as ek


@ek.fitted("derived_column")
class DerivedColumn(ek.Fitted, ABC):
    """A number worked out from the user's columns `sources`, in float64. NaN is missing."""

    sources: tuple[int, ...]

    @abstractmethod
    def compute(self, *sources: ek.Floats) -> ek.Floats: ...

    @classmethod
    def filler(cls, columns: dict[int, Self]) -> Callable[[ek.Floats], None]:
        """A function that computes these columns, by their places in a (columns, rows) table."""

        def fill(table: ek.Floats) -> None:
            for place, column in columns.items():
                table[place] = column.compute(*(table[source] for source in column.sources))

        return fill

    @abstractmethod
    def name(self, *sources: str) -> str: ...

    def learn(
        self, sources: Sequence[ek.Floats], start: ek.Objective, rng: np.random.Generator
    ) -> tuple[DerivedColumn, ek.Floats]:
        """A column that has nothing to learn is its own proposal."""
        return self, self.compute(*sources)


class Proposal(Protocol):
    @property
    def sources(self) -> tuple[int, ...]: ...

    def learn(
        self, sources: Sequence[ek.Floats], start: ek.Objective, rng: np.random.Generator
    ) -> tuple[DerivedColumn, ek.Floats]:
        """The column and its training values, given the derivatives at the starting scores."""


@ek.part()
class Deriver(ek.Part, ABC):
    """Which further columns might help?"""

    kind: ClassVar[str] = "deriver"

    max_columns: int = ek.setting(
        default=16, at_least=1, doc="Of more proposals, keep those that a short fit uses most."
    )

    @abstractmethod
    def propose(
        self, features: ek.Features, ranking: Sequence[int], n_scores: int
    ) -> Sequence[Proposal]:
        """`ranking` has the columns that may be sources, the most important first."""


def column_of(features: ek.Features, place: int) -> ek.Floats:
    values = ek.Features(features.values[:, place : place + 1], ()).matrix
    return np.asarray(values[:, 0], np.float64)
