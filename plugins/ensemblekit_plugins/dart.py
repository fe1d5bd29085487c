"""DART: boosting in which each round is fitted as if some earlier rounds were not there."""

from collections.abc import Sequence
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import scaled
from ensemblekit_plugins.boosting.run import Run
from ensemblekit_plugins.machinery.members import Trained
from ensemblekit_plugins.xgb import XGB


@ek.part("dart")
class Dart(XGB):
    """Second-order boosting with dropout: a new round shares the work of the rounds it dropped."""

    rate_drop: float = ek.setting(
        default=0.1, above=0, at_most=1, doc="Each earlier round's chance of being dropped."
    )
    skip_drop: float = ek.setting(
        default=0.5, at_least=0, below=1, doc="The chance that a round drops nothing."
    )
    max_drop: int = ek.setting(default=50, at_least=1, doc="The most rounds dropped at once.")

    def new_run(self, *arguments: Any) -> Run:
        return _DartRun(self, *arguments)


class _DartRun(Run):
    """Members stay as they were fitted, each round with a factor that dropout goes on changing.

    The drops follow from the seed, so the factors as of any round can be worked out again.
    """

    def __init__(self, dart: Dart, *arguments: Any) -> None:
        super().__init__(dart, *arguments)
        self._dart, self._drop_stream = dart, self._context.child(-2).streams()
        self._factors = self._factors_after(len(self._rounds))

    def boost(self) -> None:
        dropped = self._dropped(len(self._rounds))
        absent = [_times(self._rounds[at], self._factors[at]) for at in dropped]
        self._factors = self._next_factors(self._factors, dropped)
        if not absent:
            return super().boost()
        sums = self._scores.sum_of(absent)
        self._scores.shift(sums, -1.0)
        super().boost()
        return self._scores.shift(sums, len(dropped) * self._factors[-1])

    def _add(self, members: Sequence[Trained]) -> None:
        factor = self._factors[-1]
        self._scores.add(
            [
                Trained(scaled(it.predictor, factor), it.answers * factor, it.leaves)
                for it in members
            ]
        )
        self._rounds.append([member.predictor for member in members])

    def _dropped(self, index: int) -> ek.Integers:
        dart, rng = self._dart, self._drop_stream(index)
        count = 0 if rng.random() < dart.skip_drop else rng.binomial(index, dart.rate_drop)
        return np.sort(rng.choice(index, min(count, dart.max_drop), replace=False))

    def _next_factors(self, factors: ek.Floats, dropped: ek.Integers) -> ek.Floats:
        """The new round, already shrunk, and the dropped ones together weigh what those did."""
        share = 1 / (len(dropped) + self._dart.learning_rate) if len(dropped) else 1.0
        factors = np.append(factors, share)
        factors[dropped] *= len(dropped) * share
        return factors

    def _factors_after(self, n_rounds: int) -> ek.Floats:
        factors = np.ones(self._n_earlier)
        for index in range(self._n_earlier, n_rounds):
            factors = self._next_factors(factors, self._dropped(index))
        return factors

    def _as_after(self, n_rounds: int) -> Sequence[Sequence[ek.Predictor]]:
        return list(map(_times, self._rounds, self._factors_after(n_rounds), strict=False))

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self._factors = self._factors_after(len(self._rounds))


def _times(members: Sequence[ek.Predictor], factor: float) -> list[ek.Predictor]:
    return [scaled(member, factor) for member in members]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Dart]
