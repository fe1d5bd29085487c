"""A booster fitted on each validation fold, in step, to learn how well it does and when to stop."""

import math
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.auto.booster import SmoothBoosting
from ensemblekit_plugins.auto.problem import Problem
from ensemblekit_plugins.derived import Proposal
from ensemblekit_plugins.losses import Softmax

_ROUNDS_PER_CHECK = 5
_PATIENCE = 3.0  # in rounds times the learning rate
_PATIENCE_SHARE = 0.1  # of the rounds so far, as a long fit's curve is flat
_LEAST_GAIN = 5e-6  # a share of the loss, per round so far: the longer the fit, the dearer is more
_SHARPNESS_STEP = 1.03
_SHARPNESS_RANGE = (0.5, 1.5)


class Trial:
    """`scores` are the held-out rows' after the best round, and `loss` is their loss."""

    def __init__(
        self,
        problem: Problem,
        booster: SmoothBoosting,
        proposals: Sequence[Proposal],
        context: ek.Context,
    ) -> None:
        self._problem, self.booster, self._context = problem, booster, context
        self.proposals, self._runs = proposals, []
        for fold, (labels, _) in enumerate(problem.folds):
            place = context.child(fold)
            features, _ = problem.widened(proposals, labels, place.child(-1).rng())
            self._runs.append(booster.new_run(problem.loss, features, labels, None, place))
        self.rounds = self.best_round = 0
        self.loss, self.scores, self._sharpness = math.inf, np.zeros(0), 1.0

    def advance(self, limit: float = math.inf) -> Trial:
        """Boost until validation stops improving, or up to round `limit`."""
        limit = min(limit, self.booster.n_estimators)
        while self.rounds < limit and not self._is_out_of_patience:
            count = int(min(max(_ROUNDS_PER_CHECK, self.rounds // 25), limit - self.rounds))
            for run in self._runs:
                for _ in self._context.child(0).rounds(count):
                    run.boost()
            self.rounds += count
            self._check()
        return self

    @property
    def _is_out_of_patience(self) -> bool:
        patience = max(_PATIENCE / self.booster.learning_rate, _PATIENCE_SHARE * self.rounds)
        return self.rounds - self.best_round >= patience

    def _check(self) -> None:
        folds = zip(self._runs, self._problem.folds, strict=True)
        scores = np.concatenate([run.scores[rows] for run, (_, rows) in folds])
        self._sharpness, loss = calibrated(self._problem, scores, self._sharpness)
        if not self.best_round or loss < self.loss - _LEAST_GAIN * self.rounds * abs(self.loss):
            self.loss, self.scores, self.best_round = loss, scores, self.rounds

    def importances(self) -> ek.Floats:
        """Of the user's columns, and then of the proposed ones."""
        n_columns = len(self._problem.features.columns) + len(self.proposals)
        return np.asarray(sum(run.model().importances(n_columns) for run in self._runs))


def calibrated(problem: Problem, scores: ek.Floats, guess: float = 1.0) -> tuple[float, float]:
    """The best factor for the held-out scores, and their loss with it.

    With many classes, a booster goes on learning which is right after it has become too sure.
    """
    factor, least = guess, problem.loss.mean(problem.held, scores * guess)
    if not isinstance(problem.loss, Softmax) or problem.labels.offset is not None:
        return factor, least
    lowest, highest = _SHARPNESS_RANGE
    for step in (1 / _SHARPNESS_STEP, _SHARPNESS_STEP):
        while lowest <= factor * step <= highest:
            if (loss := problem.loss.mean(problem.held, scores * (factor * step))) >= least:
                break
            factor, least = factor * step, loss
        if factor != guess:
            break
    return factor, least
