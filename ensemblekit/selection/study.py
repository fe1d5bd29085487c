"""Optuna's part in a search: which settings to try next, and when to give up on them."""

import contextlib
import itertools
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import optuna
from optuna import distributions
from optuna.trial import FrozenTrial, TrialState

from ensemblekit.selection.history import Trial
from ensemblekit.selection.space import Range, Space

_GUIDED_DRAWS = 3
_MOST_DRAWS = 200


class Study:
    """Its choices depend only on the seed and the trials so far, so resuming changes nothing."""

    def __init__(self, space: Space, n_folds: int, maximize: bool, seed: int) -> None:
        self._space, self._seed = space, seed
        self._distributions = {path: _distribution(it) for path, it in space.ranges.items()}
        self._tried: set[str] = set()
        self._pruner = optuna.pruners.MedianPruner(n_warmup_steps=n_folds // 4)
        with _quiet():
            self._study = optuna.create_study(direction="maximize" if maximize else "minimize")

    def propose(self) -> dict[str, Any] | None:
        """Settings that have not been tried, or None if there seem to be none left."""
        for draw in range(_MOST_DRAWS):
            seed = int(np.random.default_rng([self._seed, len(self._tried), draw]).integers(2**32))
            samplers = optuna.samplers
            sampler = samplers.TPESampler if draw < _GUIDED_DRAWS else samplers.RandomSampler
            self._study.sampler = sampler(seed=seed)
            with _quiet():
                asked = self._study.ask(self._distributions)
                self._study.tell(asked, state=TrialState.FAIL)  # only `record` is to count
            if repr(settings := self._settings(asked.params)) not in self._tried:
                return settings
        return None

    def is_behind(self, scores: Sequence[float]) -> bool:
        """Whether the mean so far is worse than the median complete trial's on the same folds."""
        return self._pruner.prune(self._study, self._frozen({}, scores, TrialState.RUNNING))

    def record(self, trial: Trial) -> None:
        self._tried.add(repr(trial.settings))
        if trial.settings:
            # A refused trial counts as pruned at once, which steers the sampler away from it.
            state = TrialState.COMPLETE if trial.state == "complete" else TrialState.PRUNED
            self._study.add_trial(self._frozen(trial.settings, trial.scores, state))

    def _settings(self, drawn: Mapping[str, Any]) -> dict[str, Any]:
        settings: dict[str, Any] = {}
        for path, allowed in self._space.ranges.items():
            if self._space.applies(path, settings):
                value = drawn[path]
                settings[path] = (
                    allowed.choices[value] if allowed.choices else _tidy(value, allowed)
                )
        return settings

    def _frozen(
        self, settings: Mapping[str, Any], scores: Sequence[float], state: TrialState
    ) -> FrozenTrial:
        choices = {path: it.choices for path, it in self._space.ranges.items()}
        means = [total / count for count, total in enumerate(itertools.accumulate(scores), 1)]
        return optuna.trial.create_trial(
            state=state,
            value=means[-1] if state == TrialState.COMPLETE else None,
            params={
                at: choices[at].index(it) if choices[at] else it for at, it in settings.items()
            },
            distributions={path: self._distributions[path] for path in settings},
            intermediate_values=dict(enumerate(means)),
        )


def _distribution(allowed: Range) -> distributions.BaseDistribution:
    if allowed.choices:  # by position, as a choice may be a whole table
        return distributions.CategoricalDistribution(range(len(allowed.choices)))
    low, high = allowed.extremes
    if allowed.is_whole:
        return distributions.IntDistribution(low, high, allowed.log, int(allowed.step or 1))
    return distributions.FloatDistribution(low, high, allowed.log, allowed.step)


def _tidy(value: float, allowed: Range) -> float:
    """Without more digits than matter, as a person will read the winning spec."""
    if allowed.is_whole:
        return value
    low, high = allowed.extremes
    digits = 12 if allowed.step or high - low < 0.1 * abs(high) else 4
    return float(min(max(float(f"{value:.{digits}g}"), low), high))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(verbosity)
