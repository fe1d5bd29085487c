"""The loss for a target that is a share."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.shared import refuse_targets


@ek.part("proportion")
class Proportion(ek.Loss):
    """The cross-entropy of numbers from 0 to 1, such as rates. Scores are log-odds."""

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.logaddexp(0, scores) - y * scores)

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        shares = self.inverse_link(scores)
        return shares - y, shares * (1 - shares)

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        refuse_targets(self, (labels.y < 0) | (labels.y > 1), "outside 0 to 1", "rescale them")

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.exp(-np.logaddexp(0, -scores)))

    def max_step(self) -> float:
        return 5.0
