"""The squared loss."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.shared import less_offset


@ek.part("squared")
class Squared(ek.Loss):
    """Half the squared error. Predicts the mean."""

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.square(scores - y) / 2)

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, float]:
        return scores - y, 1.0

    def start(self, labels: ek.Labels) -> ek.Floats:
        return np.asarray(np.average(less_offset(labels), axis=0, weights=labels.weights))
