"""Stacking: learning how to combine members from their answers on rows they did not see."""

import functools
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.combiners import Mean
from ensemblekit_plugins.losses import Squared
from ensemblekit_plugins.machinery.committee import Committee
from ensemblekit_plugins.machinery.compatibility import require_estimates
from ensemblekit_plugins.machinery.members import Ensemble, width_of
from ensemblekit_plugins.machinery.minimizing import minimize, total_loss
from ensemblekit_plugins.machinery.out_of_fold import CrossFitting

LEAST_PROBABILITY = 1e-4  # keeps one confident miss from deciding the fit
_LEAST_WEIGHT = 1e-12


@ek.part("stack")
class Stack(ek.LearnedCombiner, CrossFitting):
    """Learns from out-of-fold answers how to combine members that are different learners."""

    learner: ek.Learner | None = ek.setting(
        default=None, doc="Fitted to the members' answers. Omitted: their best weighted mean."
    )

    def __attrs_post_init__(self) -> None:
        if self.learner:
            require_estimates(self.learner)

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "groups"

    def fit(
        self,
        learners: Sequence[ek.Learner],
        members: Sequence[ek.Predictor],
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        context: ek.Context,
    ) -> ek.Predictor:
        losses = [learner.implied_loss() for learner in learners]
        if not self.learner and any(loss and loss.outputs() for loss in losses):
            raise ek.SpecError(
                "is needed, as the members do not all estimate the target; "
                'set it, as with learner = "linear"',
                "combiner.learner",
            )
        answers, answered = self.out_of_fold(learners, features, labels, context)
        if not self.learner:
            weights = _best_weights(np.stack(answers), answered, losses, context)
            findings = {"member_weights": weights}
            return Committee.of(members, weights, Mean(), features, labels, findings)
        for_classes = labels.task == "classification"
        inputs = _as_inputs(answers, for_classes)
        table = ek.TrainingFeatures(inputs, _columns(inputs.shape[1]), None, answered.weights)
        top = self.learner.fit(table, answered, context.child(-2))
        return Stacked(
            members=tuple(members),
            top=ek.Nested(predictor=top, columns=table.columns),
            widths=tuple(it.shape[1] for it in answers),
            for_classes=for_classes,
            findings={},
        )


def _best_weights(
    answers: ek.Floats, labels: ek.Labels, losses: Sequence[ek.Loss | None], context: ek.Context
) -> ek.Floats:
    """Positive weights that add up to one, and whose mixture of the answers has the least loss."""
    if labels.n_classes:
        answers, judge = _of_truth(answers, labels), functools.partial(_surprise, labels)
    else:
        judge = functools.partial(total_loss, _loss_of_numbers(losses).settled(labels), labels)
    unit = min(judge(it)[0] for it in answers)
    unit = unit if unit > 0 and not labels.n_classes else labels.row_weights().sum()

    def cost(roots: ek.Floats) -> tuple[float, ek.Floats]:
        """Weights are squares, so that zero is within reach and nothing below it is."""
        total = np.square(roots).sum()
        weights = np.square(roots) / total
        value, slopes = judge(np.einsum("m,mrc->rc", weights, answers))
        gradient = np.einsum("mrc,rc->m", answers, slopes) / unit
        return value / unit, 2 * roots / total * (gradient - gradient @ weights)

    squares = np.square(minimize(cost, np.ones(len(answers)), lambda step: step, context))
    return np.asarray(np.maximum(squares / squares.sum(), _LEAST_WEIGHT))


def _loss_of_numbers(losses: Sequence[ek.Loss | None]) -> ek.Loss:
    """The members' common loss, if it scores predictions as they are. A quantile then stays one."""
    first, probe = losses[0], np.array([[-3.0], [3.0]])
    if first and all(it == first for it in losses):
        return first if np.array_equal(first.inverse_link(probe.copy()), probe) else Squared()
    return Squared()


def _of_truth(answers: ek.Floats, labels: ek.Labels) -> ek.Floats:
    """The probability that each member gave to what came true."""
    truth = labels.as_matrix()
    if labels.y.ndim == 2:
        return np.where(truth > 0, answers, 1 - answers)
    return np.asarray((answers * truth).sum(axis=2, keepdims=True))


def _surprise(labels: ek.Labels, of_truth: ek.Floats) -> tuple[float, ek.Floats]:
    """The total log loss, and its gradient."""
    weights, floored = labels.row_weights()[:, None], of_truth + LEAST_PROBABILITY
    return float(-(np.log(floored) * weights).sum()), -weights / floored


def _as_inputs(answers: Sequence[ek.Floats], for_classes: bool) -> ek.Floats:
    """The members' answers side by side. Probabilities go as log-odds, in which evidence adds."""
    inputs = np.hstack(answers)
    if for_classes:
        return np.asarray(np.log((inputs + LEAST_PROBABILITY) / (1 - inputs + LEAST_PROBABILITY)))
    return inputs


def _columns(count: int) -> tuple[ek.Column, ...]:
    return tuple(ek.Column(f"answer {place}") for place in range(count))


@ek.fitted("stacked_model")
class Stacked(Ensemble):
    """Members, and a model on top whose features are their answers."""

    top: ek.Nested
    widths: tuple[int, ...]
    for_classes: bool

    def predict(self, features: ek.Features) -> ek.Floats:
        inputs = _as_inputs([member.predict(features) for member in self.members], self.for_classes)
        return self.top.predictor.predict(ek.Features(inputs, self.top.columns))

    def importances(self, n_columns: int) -> ek.Floats:
        """Each member's shares, by how much the top model leans on that member."""
        says = self.top.predictor.importances(len(self.top.columns))
        each = np.array([member.importances(n_columns) for member in self.members])
        shares = each / np.maximum(each.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return np.asarray(says @ shares.repeat(self.widths, axis=0))

    def validate(self, columns: Sequence[ek.Column]) -> None:
        widths = tuple(width_of(member, columns) for member in self.members)
        if widths != self.widths or self.top.columns != _columns(sum(widths)):
            raise ValueError("the top model needs a feature for each column of its members")


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Stack, Stacked]
