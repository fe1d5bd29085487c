"""AdaBoost: a fold over row weights. SAMME for classes, AdaBoost.R2 for numbers.

The two differ only in how much a member misses each row by, from zero to one.
"""

import math
import warnings
from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.combiners import Median, Vote
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.kernels.exponential import exp
from ensemblekit_plugins.losses.links import softmax_in_place
from ensemblekit_plugins.machinery.committee import (
    Committee,
    Tally,
    picks_one_class,
    refuse_learned,
)
from ensemblekit_plugins.machinery.compatibility import require_estimates, task_of
from ensemblekit_plugins.machinery.explainers import scaled
from ensemblekit_plugins.machinery.members import Constant, Trained, train
from ensemblekit_plugins.machinery.stopping import Monitor, Sequential
from ensemblekit_plugins.trees import Tree

_ROUNDING = 1e-12  # relative, as errors are shares of the weight


@ek.part("adaboost")
class AdaBoost(Sequential):
    """Fits each member with more weight on the rows that the last one missed."""

    learner: ek.Learner = ek.setting(default=Tree(max_depth=1), doc="What each member is.")
    learning_rate: float = ek.setting(
        default=1.0, above=0, at_most=2, doc="Scales each member's weight. Past 2 it would diverge."
    )
    combiner: ek.Combiner | None = ek.setting(
        default=None, doc="Omitted: a weighted vote for classes, the weighted median for numbers."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        refuse_learned(self.combiner)
        require_estimates(self.learner)

    def implied_task(self) -> ek.Task | None:
        return task_of(self.learner, self.combiner)

    def implied_loss(self) -> ek.Loss | None:
        return self.learner.implied_loss()

    def uses(self, extra: ek.Extra) -> bool:
        return super().uses(extra) or (extra != "penalty" and self.learner.uses(extra))

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels, monitor = self.set_aside(features, target.as_labels(), context)
        for_classes = picks_one_class(labels)
        if labels.n_classes and not for_classes:
            raise ek.DataError("adaboost picks one class per row; for several labels use xgb")
        combiner = self.combiner or (Vote() if for_classes else Median())
        combiner.check(labels)
        if labels.n_classes == 1:
            return Constant.prior(labels)
        rounds: list[tuple[ek.Predictor, float, float]] = []
        tally = Tally(combiner)
        for member, error, weight in self._rounds(features, labels, context):
            rounds.append((member.predictor, error, weight))
            if monitor:
                tally.add(monitor.answers(member, context), weight)
                _validate(monitor, tally)
            if self.should_stop(len(rounds), monitor, context):
                break
        if not rounds:
            return Constant.prior(labels)
        members, errors, weights = zip(
            *rounds[: monitor.best_round if monitor else None], strict=True
        )
        findings: dict[str, Any] = {"errors": np.array(errors), "member_weights": np.array(weights)}
        findings |= monitor.findings() if monitor else {}
        return AdaBoosted.of(members, np.array(weights), combiner, features, labels, findings)

    def _rounds(
        self, features: ek.TrainingFeatures, labels: ek.Labels, context: ek.Context
    ) -> Iterator[tuple[Trained, float, float]]:
        """Each useful member, with its error and its weight."""
        weights = labels.row_weights()
        repeats = weights if labels.repeats is None else labels.repeats
        total, n_choices, weight_so_far = weights.sum(), labels.n_classes or 2, 0.0
        misses = np.empty(len(weights))
        find_misses = _wrong_class if labels.n_classes else _distance
        for index in context.rounds(self.n_estimators):
            member = train(self.learner, features, labels, context.child(index))
            find_misses(member, labels, misses)
            error = float(np.einsum("i,i", weights, misses) / total)  # BLAS's sums vary by threads
            if error == 0:  # its weight would be infinite, so it outvotes all the others
                yield member, error, weight_so_far + math.log(n_choices * (repeats.sum() + 1)) / 2
                return
            if error >= 1 - 1 / n_choices - _ROUNDING:
                if index == 0:
                    _hint_to_deepen(labels)
                    if labels.task == "regression":
                        yield member, error, 1.0
                return
            log_odds = math.log1p(-error) - math.log(error) + math.log(n_choices - 1)
            weight = self.learning_rate * log_odds / 2
            weight_so_far += weight
            yield member, error, weight
            weights = np.array(weights)  # a member may have kept its own
            _shrink_hits(weights, misses, 2 * weight)
            weights /= weights.sum()
            weights *= total
            labels = attrs.evolve(labels, weights=weights, repeats=repeats)


def _validate(monitor: Monitor, tally: Tally) -> None:
    monitor.metric = monitor.metric or ek.metrics.named(_usual_metric(monitor.labels))
    predictions = tally.combined()
    if monitor.labels.n_classes:
        predictions = _probabilities(predictions, sum(tally.weights))
    monitor.record(monitor.measure(predictions))


def _usual_metric(labels: ek.Labels) -> str:
    """Not log loss: AdaBoost grows overconfident long before its choices stop improving."""
    if labels.task == "regression":
        return "rmse"
    has_auc = labels.n_classes == 2 and np.ptp(labels.y[labels.row_weights() > 0]) > 0
    return "auc" if has_auc else "accuracy"


def _wrong_class(member: Trained, labels: ek.Labels, misses: ek.Floats) -> None:
    leaves, y = (np.require(it, np.int32, ["C", "W"]) for it in (member.leaves, labels.y))
    _compare(member.answers.argmax(axis=1), leaves, y, misses)


@kernel
def _compare(choices: ek.Integers, leaves: ek.Integers, y: ek.Integers, misses: ek.Floats) -> None:
    for row in range(len(misses)):
        misses[row] = choices[np.uint32(leaves[row])] != y[row]


@kernel
def _shrink_hits(weights: ek.Floats, misses: ek.Floats, log_factor: float) -> None:
    """That is the same as raising the misses, but cannot overflow."""
    for row in range(len(weights)):
        weights[row] *= exp(log_factor * (misses[row] - 1.0))


def _distance(member: Trained, labels: ek.Labels, misses: ek.Floats) -> None:
    """Each row's absolute error over the largest. Rows outside the sample have none."""
    y = labels.as_matrix()
    distances = np.abs(member.answers.take(member.leaves, axis=0) - y).sum(axis=1)
    if labels.weights is not None:
        distances *= labels.weights > 0
    worst = distances.argmax()
    is_exact = distances[worst] <= 8 * np.spacing(np.abs(y[worst]).sum())
    np.divide(distances, np.inf if is_exact else distances[worst], out=misses)


def _hint_to_deepen(labels: ek.Labels) -> None:
    result = "the class prior" if labels.n_classes else "that member alone"
    warnings.warn(
        f"adaboost's first member is no better than chance, so the model is {result}; "
        "deepen the learner, as with learner.max_depth = 3",
        ek.EnsembleKitWarning,
        stacklevel=2,
    )


def _probabilities(shares: ek.Floats, total_weight: float) -> ek.Floats:
    """Twice a class's weighted votes estimates its log-probability, up to a constant."""
    scores = shares * (2 * total_weight)
    softmax_in_place(scores)
    return scores


@ek.fitted("adaboost_model")
class AdaBoosted(Committee):
    """A committee whose votes are log-odds."""

    def finish(self, combined: ek.Floats, total_weight: float) -> ek.Floats:
        return _probabilities(combined, total_weight) if self.for_classes else combined

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        shares = super().explainer(owners)
        return scaled(shares, 2 * self.total_weight, of_scores=True) if self.for_classes else shares


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [AdaBoost, AdaBoosted]
