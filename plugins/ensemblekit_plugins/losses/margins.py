"""Alternatives to the log loss, for two classes or for each of several labels."""

from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.classification import Logistic
from ensemblekit_plugins.losses.shared import NewtonLoss

SUREST = 60.0  # a margin past which nothing changes but the risk of overflow
_LOGISTIC = Logistic()


@ek.part("exponential")
class Exponential(NewtonLoss):
    """AdaBoost's loss, exp(-margin / 2). Scores are log-odds."""

    task: ClassVar[ek.Task] = "classification"

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.exp(np.minimum((0.5 - y) * scores, SUREST)))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        values = self.value(y, scores)
        return (0.5 - y) * values, values * 0.25

    def start(self, labels: ek.Labels) -> ek.Floats:
        return _LOGISTIC.start(labels) if labels.offset is None else super().start(labels)

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        return _LOGISTIC.inverse_link(scores)


@ek.part("focal")
class Focal(NewtonLoss):
    """The log loss times (1 - p)^gamma, so that easy rows count less. Predicts probabilities."""

    task: ClassVar[ek.Task] = "classification"

    gamma: float = ek.setting(
        default=2.0, at_least=0, at_most=10, doc="How strongly easy rows are discounted."
    )

    def _terms(self, margins: ek.Floats) -> tuple[ek.Floats, ek.Floats, ek.Floats]:
        """The probability of the wrong class, the log loss, and the discount."""
        margins = margins.clip(-SUREST, SUREST)
        odds = np.exp(-margins)
        log_loss = np.log1p(odds)
        return odds / (1 + odds), log_loss, np.exp(-self.gamma * (margins + log_loss))

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        _, log_loss, discount = self._terms((2 * y - 1) * scores)
        return discount * log_loss

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        signs = 2.0 * y - 1
        wrong, log_loss, discount = self._terms(signs * scores)
        focus = self.gamma * (1 - wrong)
        pull = wrong + focus * log_loss
        bend = focus * (pull + wrong * (1 - log_loss)) + wrong * (1 - wrong)
        return -signs * discount * pull, discount * bend

    def start(self, labels: ek.Labels) -> ek.Floats:
        if labels.offset is None and labels.y.ndim == 1:  # then a row for each class is enough
            totals = np.bincount(labels.y, labels.weights, 2).astype(np.float64)
            labels = ek.Labels(y=np.arange(2), n_classes=2, weights=totals)
        return super().start(labels)

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        """A focal score is too timid as log-odds. At the best score the classes' pulls cancel."""
        scores = scores.clip(-SUREST, SUREST)
        pulls = [self.derivatives(np.array(label), scores)[0] for label in (0, 1)]
        return _LOGISTIC.inverse_link(np.log(pulls[0]) - np.log(-pulls[1]))
