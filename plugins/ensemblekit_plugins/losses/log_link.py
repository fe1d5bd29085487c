"""Losses for counts and amounts. Scores are the log of the mean, so exposure multiplies it."""

import functools
from abc import abstractmethod
from collections.abc import Callable

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.links import tweedie_derivatives
from ensemblekit_plugins.losses.shared import CompiledLoss, refuse_targets
from ensemblekit_plugins.machinery.leaves import leaf_sums

_LEAST_RATE = 1e-15  # for a target that is zero throughout
LARGEST_SCORE = 700.0  # its exponential is still finite


class _LogLink(CompiledLoss):
    """The Tweedie family: the variance is proportional to a power of the mean."""

    @abstractmethod
    def variance_power(self) -> float: ...

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "exposure"

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        refuse_targets(self, labels.y < 0, "negative", 'use loss = "squared"')

    def report(self, labels: ek.Labels, predictions: ek.Floats) -> dict[str, float]:
        self.check(labels)
        scores = np.log(np.maximum(predictions, np.finfo(float).tiny)).reshape(labels.y.shape)
        return {"deviance": 2 * self.mean(labels, scores), **super().report(labels, predictions)}

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        return np.exp(np.minimum(scores, LARGEST_SCORE, out=scores), out=scores)

    def max_step(self) -> float:
        return 1.0

    def derivative_kernel(self) -> Callable[..., None]:
        return functools.partial(tweedie_derivatives, self.variance_power())

    def start(self, labels: ek.Labels) -> ek.Floats:
        offset = labels.scores_from(np.zeros(labels.width)).reshape(labels.n_rows, -1)
        level = offset.max(axis=0)
        exposure = np.exp(offset - level)
        weights = labels.row_weights()[:, None] * exposure ** (1 - self.variance_power())
        rate = (weights * labels.as_matrix()).sum(axis=0) / (weights * exposure).sum(axis=0)
        return np.asarray(np.log(np.where(rate > 0, rate, _LEAST_RATE)) - level)

    @ek.heeds_share
    @np.errstate(divide="ignore", invalid="ignore")
    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        """The exact step, or Newton's if that is shorter: a leaf of zeros has no finite best."""
        gradients, hessians = leaf_sums(leaves, objective)
        expected = hessians + (self.variance_power() - 1) * gradients
        exact, newton = np.log1p(-gradients / expected), -gradients / hessians
        return np.where(hessians > 0, np.where(np.abs(exact) < np.abs(newton), exact, newton), 0.0)


@ek.part("poisson")
class Poisson(_LogLink):
    """Half the Poisson deviance, for counts and rates. Predicts the mean."""

    def variance_power(self) -> float:
        return 1.0

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.exp(scores) - y + y * (np.log(np.where(y > 0, y, 1.0)) - scores))


@ek.part("gamma")
class Gamma(_LogLink):
    """Half the gamma deviance, for positive amounts with relative errors. Predicts the mean."""

    def variance_power(self) -> float:
        return 2.0

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        refuse_targets(self, labels.y == 0, "zero", 'use loss = "tweedie"')

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(y * np.exp(-scores) - 1 + scores - np.log(y))


@ek.part("tweedie")
class Tweedie(_LogLink):
    """Half the Tweedie deviance, for amounts that are often exactly zero. Predicts the mean."""

    power: float = ek.setting(
        default=1.5, above=1, below=2, doc="Near 1 it is like poisson, and near 2 like gamma."
    )

    def variance_power(self) -> float:
        return self.power

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        low, high = 1 - self.power, 2 - self.power
        fitted = np.exp(high * scores) / high - y * np.exp(low * scores) / low
        return np.asarray(fitted + y**high / (low * high))
