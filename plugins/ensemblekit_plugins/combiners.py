"""Ways to make one answer from many."""

from typing import ClassVar

import numpy as np

import ensemblekit as ek


@ek.part("mean")
class Mean(ek.Combiner):
    """The weighted mean of the members' numbers or probabilities."""

    def summand(self, predictions: ek.Floats) -> ek.Floats:
        return predictions

    def combine(self, predictions: ek.Floats, weights: ek.Floats) -> ek.Floats:
        return np.asarray(np.average(self.summand(predictions), axis=0, weights=weights))


@ek.part("vote")
class Vote(Mean):
    """Each class's share of the members' weighted votes. A tie goes to the first class."""

    task: ClassVar[ek.Task | None] = "classification"

    def summand(self, predictions: ek.Floats) -> ek.Floats:
        choices = predictions.argmax(axis=-1, keepdims=True)
        return np.asarray(choices == np.arange(predictions.shape[-1]), dtype=np.float64)

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        if labels.y.ndim == 2:
            raise ek.DataError('a vote picks one class; for several labels use combiner = "mean"')


@ek.part("median")
class Median(ek.Combiner):
    """The weighted median of each column: the midpoint, where the weight divides evenly."""

    def combine(self, predictions: ek.Floats, weights: ek.Floats) -> ek.Floats:
        answers = np.moveaxis(predictions, 0, -1)
        order = answers.argsort(axis=-1)
        below = weights[order].cumsum(axis=-1)
        half = below[..., -1:] / 2
        places = np.stack([(below >= half).argmax(axis=-1), (below > half).argmax(axis=-1)], -1)
        middle = np.take_along_axis(answers, np.take_along_axis(order, places, -1), -1)
        return np.asarray(middle.mean(axis=-1))


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Mean, Median, Vote]
