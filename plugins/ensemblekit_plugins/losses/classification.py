"""Log losses for classes."""

from collections.abc import Callable
from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.links import (
    logistic_derivatives,
    softmax_derivatives,
    softmax_in_place,
    write_both_classes,
)
from ensemblekit_plugins.losses.shared import CompiledLoss
from ensemblekit_plugins.machinery.members import Constant

_LEAST_PRIOR = 1e-15  # for a class that the training rows lack


@ek.part("logistic")
class Logistic(CompiledLoss):
    """The log loss of two classes, or of each of several labels. Scores are log-odds."""

    task: ClassVar[ek.Task] = "classification"

    def derivative_kernel(self) -> Callable[..., None]:
        return logistic_derivatives

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        margins = scores * (1 - 2 * y)
        return np.asarray(np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins))))

    def start(self, labels: ek.Labels) -> ek.Floats:
        if labels.offset is not None:
            return super().start(labels)
        share = np.average(labels.y.reshape(labels.n_rows, -1), axis=0, weights=labels.weights)
        share = np.clip(share, _LEAST_PRIOR, 1 - _LEAST_PRIOR)
        return np.asarray(np.log(share / (1 - share)))

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        n_rows, n_labels = scores.shape
        if n_labels > 1:
            return _sigmoid(scores)
        probabilities = np.empty((n_rows, 2))
        write_both_classes(scores, probabilities)
        return probabilities


@ek.part("softmax")
class Softmax(CompiledLoss):
    """The log loss of any number of classes, with a score for each."""

    task: ClassVar[ek.Task] = "classification"
    keeps_order: ClassVar[bool] = False

    hessian_factor: float = ek.setting(
        default=2.0,
        above=0,
        doc="What xgb multiplies the hessians by, as all classes step at once. XGBoost uses 2.",
    )

    def derivative_kernel(self) -> Callable[..., None]:
        return softmax_derivatives

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        shifted = scores - scores.max(axis=1, keepdims=True)
        return np.asarray(np.log(np.exp(shifted).sum(axis=1)) - shifted[np.arange(len(y)), y])

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        if labels.y.ndim == 2:
            raise ek.DataError('softmax picks one class; for several labels use loss = "logistic"')
        if labels.offset is not None and labels.offset.ndim == 1:
            raise ek.DataError(
                "offset: adding one number to every class's score changes nothing; leave it out"
            )

    def n_scores(self, labels: ek.Labels) -> int:
        return labels.width

    def newton_damping(self) -> float:
        return self.hessian_factor

    def start(self, labels: ek.Labels) -> ek.Floats:
        if labels.offset is not None:
            return super().start(labels)
        return np.log(np.maximum(Constant.prior(labels).answer, _LEAST_PRIOR))

    @ek.heeds_share
    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        """Friedman's step: k scores have only k - 1 degrees of freedom."""
        n_classes = int(scores.shape[1])
        return super().line_search(y, scores, leaves, objective) * ((n_classes - 1) / n_classes)

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        softmax_in_place(scores)
        return scores


@np.errstate(over="ignore")  # infinite odds against give the right answer, zero
def _sigmoid(scores: ek.Floats) -> ek.Floats:
    result = np.negative(scores)
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)
