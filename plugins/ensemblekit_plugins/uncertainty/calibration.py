"""Correcting a classifier's probabilities by how often they came true out of fold."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, Literal, Self

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.losses import default_loss
from ensemblekit_plugins.machinery.committee import as_probabilities, picks_one_class
from ensemblekit_plugins.machinery.members import width_of
from ensemblekit_plugins.machinery.minimizing import minimize, total_loss
from ensemblekit_plugins.machinery.out_of_fold import CrossFitting
from ensemblekit_plugins.uncertainty.wrapper import Wrapped, Wrapper


@ek.part("calibrated")
class Calibrated(Wrapper, CrossFitting):
    """Fits a classifier to all the rows, and corrects its probabilities by out-of-fold ones."""

    spreads_members: ClassVar[bool] = True
    task: ClassVar[ek.Task] = "classification"

    method: Literal["sigmoid", "isotonic"] = ek.setting(
        default="sigmoid", doc="Rescale the log-odds, or fit any rising curve, given many rows."
    )

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels = self.labels_of(target)
        model = self.learner.fit(features, labels, context.child(-2))
        if labels.n_classes == 1:
            return model
        (answers,), answered = self.out_of_fold([self.learner], features, labels, context)
        if self.method == "sigmoid":
            return SigmoidModel.of(model, answers, answered, context)
        return IsotonicModel.of(model, answers, answered)


class _Corrected(Wrapped):
    @abstractmethod
    def correct(self, probabilities: ek.Floats) -> ek.Floats: ...

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.correct(self.model.predict(features))

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        return map(self.correct, self.model.stages(features, context))


@ek.fitted("sigmoid_model")
class SigmoidModel(_Corrected):
    """One slope for all the scores, and a shift each. A certainty counts as a score of `limit`."""

    slope: float
    shifts: ek.Floats
    limit: float
    one_class: bool
    loss: ek.Loss

    @classmethod
    def of(
        cls, model: ek.Predictor, answers: ek.Floats, labels: ek.Labels, context: ek.Context
    ) -> Self:
        one_class, loss = picks_one_class(labels), default_loss(labels)
        scores = _scores(answers, one_class)
        certain, highest = np.isinf(scores), np.abs(scores[np.isfinite(scores)]).max(initial=0.0)
        signs = np.sign(scores) * certain

        def unpack(change: ek.Floats) -> tuple[float, float, ek.Floats]:
            """Unanimous votes are common, so how far they lie past all else is learned too."""
            return float(highest + np.exp(change[0])), float(1 + change[1]), change[2:]

        def cost(change: ek.Floats) -> tuple[float, ek.Floats]:
            """A unit penalty on the change keeps it finite where the classes separate."""
            limit, slope, shifts = unpack(change)
            held = scores.clip(-limit, limit)
            value, pulls = total_loss(loss, labels, held * slope + shifts)
            on_limit = (pulls * signs).sum() * slope * (limit - highest)
            gradient = np.array([on_limit, (pulls * held).sum(), *pulls.sum(axis=0)])
            return value + np.square(change).sum() / 2, gradient + change

        size, start = labels.row_weights().sum(), np.zeros(2 + scores.shape[1])
        limit, slope, shifts = unpack(minimize(cost, start, lambda step: step / size, context))
        if slope < 0:  # the model is no better than chance, and its order must not be reversed
            slope, shifts = 0.0, loss.start(attrs.evolve(labels, offset=None))
        return cls(
            model=model, slope=slope, shifts=shifts, limit=limit, one_class=one_class, loss=loss
        )

    def correct(self, probabilities: ek.Floats) -> ek.Floats:
        scores = _scores(probabilities, self.one_class).clip(-self.limit, self.limit)
        return self.loss.inverse_link(scores * self.slope + self.shifts)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        shape = _scores(np.ones((1, width_of(self.model, columns))), self.one_class).shape
        is_finite = np.isfinite(np.append(self.shifts, [self.slope, self.limit])).all()
        if self.shifts.shape != shape[1:] or not is_finite:
            raise ValueError("the calibration needs a finite shift for each score")


@np.errstate(divide="ignore")
def _scores(probabilities: ek.Floats, one_class: bool) -> ek.Floats:
    """The scores from which the task's usual loss would give these probabilities."""
    logs = np.log(probabilities)
    if not one_class:
        return np.asarray(logs - np.log1p(-np.minimum(probabilities, 1)))
    return np.diff(logs) if logs.shape[1] == 2 else logs


@ek.fitted("isotonic_model")
class IsotonicModel(_Corrected):
    """For each class, a (2, points) curve from the probability given to the share seen."""

    curves: tuple[ek.Floats, ...]
    one_class: bool

    @classmethod
    def of(cls, model: ek.Predictor, answers: ek.Floats, labels: ek.Labels) -> Self:
        pairs = zip(answers.T, labels.as_matrix().T, strict=True)
        curves = tuple(_rising_curve(given, true, labels.row_weights()) for given, true in pairs)
        return cls(model=model, curves=curves, one_class=picks_one_class(labels))

    def correct(self, probabilities: ek.Floats) -> ek.Floats:
        pairs = zip(probabilities.T, self.curves, strict=True)
        shares = np.column_stack([np.interp(given, it[0], it[1]) for given, it in pairs])
        return as_probabilities(shares) if self.one_class else shares

    def validate(self, columns: Sequence[ek.Column]) -> None:
        for it in self.curves:
            if it.ndim != 2 or len(it) != 2 or not ((it >= 0) & (it <= 1 + 1e-9)).all():
                raise ValueError("a calibration curve is not made of probabilities")


def _rising_curve(given: ek.Floats, true: ek.Floats, weights: ek.Floats) -> ek.Floats:
    """Lines between the centres of the pooled blocks, which tie fewer rows than steps would."""
    level = np.unique(given, return_inverse=True)[1]
    blocks = np.stack([np.bincount(level, weights * it) for it in (1, given, true)], 1, dtype=float)
    totals, givens, trues = blocks[: _pool_violators(blocks)].T
    never = 0.5 / (weights.sum() + 1)  # no number of rows shows that something cannot happen
    return np.array([givens / totals, (trues / totals).clip(never, 1 - never)])


@kernel
def _pool_violators(blocks: ek.Floats) -> int:
    """Merge neighbouring rows of sums in place, until the last column over the first rises."""
    count = 0
    for row in range(len(blocks)):
        for column in range(3):
            blocks[count, column] = blocks[row, column]
        while count and (
            blocks[count - 1, 2] * blocks[count, 0] >= blocks[count, 2] * blocks[count - 1, 0]
        ):
            count -= 1
            for column in range(3):
                blocks[count, column] += blocks[count + 1, column]
        count += 1
    return count
