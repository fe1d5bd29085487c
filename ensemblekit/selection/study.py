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

_RANDOM_TRIALS = 10
_GUIDED_DRAWS = 3
_MOST_DRAWS = 200


class Study:
    """Its choices depend only on the seed and the trials so far, so resuming changes nothing."""

    def __init__(self, space: Space, n_folds: int, maximize: bool, seed: int) -> None:
        self._space, self._seed = space, seed
        self._distributions = {path: _distribution(it) for path, it in space.ranges.items()}
        self._tried = {repr({})}  # the spec as it stands
        self._pruner = optuna.pruners.MedianPruner(n_warmup_steps=n_folds // 4)
        with _quiet():
            self._study = optuna.create_study(direction="maximize" if maximize else "minimize")

    def waves(
        self, earlier: Sequence[Trial], size: int, most: float
    ) -> Iterator[list[dict[str, Any]]]:
        """Lists of settings that are chosen together. `record` each trial before the next list.

        The first trials are drawn at random, so all of them form one wave whatever the `size`.
        """
        first, count = 1, len(earlier)
        for end in itertools.count(1 + _RANDOM_TRIALS, size):
            done = earlier[first:end]
            if count >= most:
                return
            # A wave that was interrupted is proposed again, from what was known before it.
            n_proposed = int(min(end, most)) - first if count < end else 0
            proposed = [*itertools.islice(iter(self._propose, None), n_proposed)]
            for trial in done:
                self.record(trial)
            tried = [trial.settings for trial in done]
            if wave := [it for it in proposed if it not in tried][: int(min(end, most)) - count]:
                yield wave
            if len(proposed) < n_proposed:
                return
            first, count = end, count + len(wave)

    def _propose(self) -> dict[str, Any] | None:
        """Settings that have not been tried, or None if there seem to be none left."""
        for draw in range(_MOST_DRAWS):
            seed = int(np.random.default_rng([self._seed, len(self._tried), draw]).integers(2**32))
            self._study.sampler = (
                optuna.samplers.TPESampler(seed=seed, n_startup_trials=_RANDOM_TRIALS)
                if draw < _GUIDED_DRAWS
                else optuna.samplers.RandomSampler(seed=seed)
            )
            with _quiet():
                asked = self._study.ask(self._distributions)
                self._study.tell(asked, state=TrialState.FAIL)  # only `record` is to count
            if repr(settings := self._settings(asked.params)) not in self._tried:
                self._tried.add(repr(settings))
                return settings
        return None

    def is_behind(self, scores: Sequence[float]) -> bool:
        """Whether the mean so far is worse than the median complete trial's on the same folds."""
        running = self._frozen({}, scores, TrialState.RUNNING)
        # Optuna would judge by the best mean yet, so an easy first fold would spare every trial.
        running.intermediate_values = dict([running.intermediate_values.popitem()])
        return self._pruner.prune(self._study, running)

    def record(self, trial: Trial) -> None:
        self._tried.add(repr(trial.settings))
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
