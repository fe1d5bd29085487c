"""Categories with too many levels to split on, as numbers: each level's effect, and its count."""

import functools
import itertools
from collections.abc import Callable, Sequence
from typing import Self

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, Deriver, Proposal
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.kernels.vectors import where

KEY_BASE = 2**31

_FOLDS = 5
_MOST_SCORES = 8


@ek.fitted("lookup_column")
class Lookup(DerivedColumn):
    """The value of a level, or of a pair of levels. One that is not among the `keys` gets zero.

    A level's key is its code plus one, or zero if it is missing. A pair's is the first level's
    times `KEY_BASE` plus the second's. `keys` rise.
    """

    statistic: str
    keys: ek.Array
    values: ek.Floats

    def compute(self, *sources: ek.Floats) -> ek.Floats:
        keys = _keys(sources)
        places = self.keys[:-1].searchsorted(keys)
        return np.where(self.keys[places] == keys, self.values[places], 0.0)

    @classmethod
    def filler(cls, columns: dict[int, Self]) -> Callable[[ek.Floats], None]:
        steps, first = [], 0
        for place, it in columns.items():
            steps.append((place, *(-1, *it.sources)[-2:], first, len(it.keys)))
            first += len(it.keys)
        keys = np.concatenate([it.keys for it in columns.values()])
        values = np.concatenate([it.values for it in columns.values()], dtype=np.float64)
        return functools.partial(_look_up, np.array(steps), keys, values)

    def name(self, *sources: str) -> str:
        return f"{self.statistic}({', '.join(sources)})"

    def validate(self, columns: Sequence[ek.Column]) -> None:
        is_table = self.keys.ndim == 1 and self.keys.shape == self.values.shape and len(self.keys)
        if not is_table or self.keys.dtype != np.int64 or (np.diff(self.keys) <= 0).any():
            raise ValueError("a look-up table needs rising keys, and a value for each")


@inline
def _key(code: float) -> int:
    return int(code + 1) if -1 < code < KEY_BASE else 0


@kernel
def _look_up(steps: ek.Array, keys: ek.Array, values: ek.Floats, table: ek.Floats) -> None:
    """A step is the places of a result and two sources, of which one may be -1, and its keys'."""
    for step in range(len(steps)):
        place, major, minor = steps[step, 0], steps[step, 1], steps[step, 2]
        for row in range(table.shape[1]):
            key = _key(table[minor, row]) + (major >= 0) * _key(table[major, row]) * KEY_BASE
            at, count = steps[step, 3], steps[step, 4]
            while count > 1:
                at += where(keys[at + count // 2] <= key, count // 2, 0)
                count -= count // 2
            table[place, row] = values[at] if keys[at] == key else 0.0


def _keys(sources: Sequence[ek.Floats]) -> ek.Array:
    first, *others = (np.fmax(codes + 1, 0).astype(np.int64) for codes in sources)
    return first * KEY_BASE + others[0] if others else first


@attrs.frozen
class _Count:
    sources: tuple[int, ...]

    def learn(
        self, sources: Sequence[ek.Floats], start: ek.Objective, rng: np.random.Generator
    ) -> tuple[DerivedColumn, ek.Floats]:
        keys, levels = np.unique(_keys(sources), return_inverse=True)
        weights = start.row_weights() if start.repeats is None else start.repeats
        counts = np.asarray(np.bincount(levels, weights), np.float64)
        column = Lookup(sources=self.sources, statistic="count", keys=keys, values=counts)
        return column, counts[levels] - weights.clip(max=1)  # a new row is not in its own count


@attrs.frozen
class _Effect:
    """A level's Newton step from the starting score: for squared error, its shrunken mean."""

    sources: tuple[int, ...]
    prior_rows: float
    score: int

    def learn(
        self, sources: Sequence[ek.Floats], start: ek.Objective, rng: np.random.Generator
    ) -> tuple[DerivedColumn, ek.Floats]:
        if start.gradients.ndim == 2:
            start = start.column(self.score)
        keys, levels = np.unique(_keys(sources), return_inverse=True)
        weights = start.row_weights()
        hessians = weights if start.hessians is None else weights * start.hessians
        hessians = hessians if hessians.any() else weights
        prior = self.prior_rows * hessians.sum() / weights.sum()
        folds = rng.integers(_FOLDS, size=len(levels))
        if start.groups is not None:
            folds = rng.integers(_FOLDS, size=int(start.groups.max()) + 1)[start.groups]
        pulls, sizes = (
            np.bincount(levels * _FOLDS + folds, terms, len(keys) * _FOLDS).reshape(-1, _FOLDS)
            for terms in (-weights * start.gradients, hessians)
        )
        effects = pulls.sum(axis=1) / (sizes.sum(axis=1) + prior)
        # A training row's value comes from the other folds, or it would give its label away.
        others = 1 - np.eye(_FOLDS)
        unleaked = ((pulls @ others) / (sizes @ others + prior))[levels, folds]
        column = Lookup(sources=self.sources, statistic="effect", keys=keys, values=effects)
        return column, np.where(weights > 0, unleaked, effects[levels])


@ek.part("target_statistics")
class TargetStatistics(Deriver):
    """The cross-fitted effect and the count of each level of a large category, and of pairs."""

    min_levels: int = ek.setting(default=64, at_least=2, doc="What makes a category large.")
    prior_rows: float = ek.setting(
        default=10.0, above=0, doc="A level with this many rows keeps half of its effect."
    )
    top: int = ek.setting(
        default=5, at_least=0, at_most=32, doc="How many categories to pair with the large ones."
    )

    def propose(
        self, features: ek.Features, ranking: Sequence[int], n_scores: int
    ) -> Sequence[Proposal]:
        sizes = {at: len(levels) for at in ranking if (levels := features.columns[at].levels)}
        singles = [(place,) for place in sizes]
        pairs = itertools.combinations([*sizes][: self.top], 2)
        large = [
            it for it in (*singles, *pairs) if max(map(sizes.__getitem__, it)) >= self.min_levels
        ]
        return [_Count(it) for it in large if len(it) == 1] + [
            _Effect(it, self.prior_rows, score)
            for it in large
            for score in range(min(n_scores, _MOST_SCORES))
        ]
