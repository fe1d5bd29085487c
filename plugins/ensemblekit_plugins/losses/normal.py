"""A normal distribution for each row."""

import math
from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.shared import NewtonLoss

LOG_STD_LIMIT = 12.0  # beyond it, rows that are fitted exactly would drown out all others
_EXPECTED_HESSIAN = 2.0


@ek.part("normal")
class Normal(NewtonLoss):
    """The negative log-likelihood of a normal distribution. Predicts its mean and its std."""

    # The training errors tend to zero as the mean overfits, and the std would follow them there.
    needs_validation: ClassVar[bool] = True

    scale: float | None = ek.setting(
        default=None,
        above=0,
        doc="The unit of the mean and std that the members fit. Omitted: the std of y.",
    )

    def outputs(self) -> tuple[str, ...]:
        return "mean", "std"

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        if labels.offset is not None:
            raise ek.DataError("offset: it would move the std too; subtract it from y instead")

    def settled(self, labels: ek.Labels) -> Normal:
        mean, std = _moments(labels)
        return type(self)(scale=self.scale or std or abs(mean) or 1.0)

    @property
    def unit(self) -> float:
        return self.scale or 1.0

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return _surprise(y, self.inverse_link(scores.copy()))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        gradients, hessians = np.empty_like(scores), np.empty_like(scores)
        errors = scores[:, 0] - y / self.unit
        precisions = np.exp(-2 * _log_stds(scores), out=hessians[:, 0])
        errors *= np.multiply(errors, precisions, out=gradients[:, 0])
        gradients[:, 1], hessians[:, 1] = 1 - errors, 2 * errors
        return gradients, hessians

    @ek.heeds_share
    def differentiate(
        self,
        labels: ek.Labels,
        scores: ek.Floats,
        gradients: ek.Floats,
        hessians: ek.Floats,
        context: ek.Context,
    ) -> ek.Floats:
        """The natural gradient, under which the mean is learned just as by the squared loss.

        The true hessians would neglect the mean of noisy rows, and vanish for the log std wherever
        the mean is right.
        """
        super().differentiate(labels, scores, gradients, hessians, context)
        gradients[:, 0] /= hessians[:, 0]
        hessians[:, 0], hessians[:, 1] = 1.0, _EXPECTED_HESSIAN
        return hessians

    def start(self, labels: ek.Labels) -> ek.Floats:
        mean, std = np.array(_moments(labels)) / self.unit
        return np.array([mean, math.log(std) if std else -LOG_STD_LIMIT])

    def max_step(self) -> float:
        return 1.0

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        scores[:, 1] = np.exp(_log_stds(scores))
        scores *= self.unit
        return scores

    def report(self, labels: ek.Labels, predictions: ek.Floats) -> dict[str, float]:
        nll = float(np.average(_surprise(labels.y, predictions), weights=labels.weights))
        return {"nll": nll, **ek.metrics.score(labels, predictions[:, :1])}


def _log_stds(scores: ek.Floats) -> ek.Floats:
    return scores[:, 1].clip(-LOG_STD_LIMIT, LOG_STD_LIMIT)


def _moments(labels: ek.Labels) -> tuple[float, float]:
    y = labels.as_matrix()[:, 0]
    mean = float(np.average(y, weights=labels.weights))
    return mean, math.sqrt(np.average(np.square(y - mean), weights=labels.weights))


def _surprise(y: ek.Array, predictions: ek.Floats) -> ek.Floats:
    means, stds = predictions.T
    return np.asarray(np.square((y - means) / stds) / 2 + np.log(stds * math.sqrt(math.tau)))
