"""What every ensemble does with its members: draw their rows, train them and add them up."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery import explainers
from ensemblekit_plugins.trees.model import TreeModel

# A tree costs a row about as much as it has leaves, until it is deep enough to be walked.
_COST_OF_DEEP_TREE = 1024
_COST_WORTH_A_THREAD = 2**22
_MOST_BLOCK_ROWS = 2**14
_MOST_BLOCK_VALUES = 2**21


class Trained(NamedTuple):
    """A member and its answers on the training rows: row `i` gets `answers[leaves[i]]`."""

    predictor: ek.Predictor
    answers: ek.Floats
    leaves: ek.Integers


def train(
    learner: ek.Learner, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
) -> Trained:
    """Fit a member. One that has no leaves is asked to predict, as if each row were a leaf."""
    if isinstance(learner, ek.LeafLearner):
        grown, leaves = learner.grow(features, target, context)
        return Trained(grown, grown.leaf_values, leaves)
    predictor = learner.fit(features, target, context)
    answers = np.ascontiguousarray(predictor.predict_all(features, context), np.float64)
    if answers.ndim != 2 or len(answers) != features.n_rows:
        raise ek.PluginError(
            f"{type(predictor).__name__}.predict gave shape {answers.shape} for "
            f"{features.n_rows} rows; return a (rows, width) array"
        )
    return Trained(predictor, answers, np.arange(features.n_rows, dtype=np.int32))


def draw[T: ek.Target](
    sampler: ek.Sampler, labels: ek.Labels, target: T, rng: np.random.Generator
) -> T:
    """`target` restricted to a sample, or `target` itself if the sample is every row, once."""
    objective = target if isinstance(target, ek.Objective) else None
    counts = np.asarray(sampler.sample(labels, objective, rng))
    is_mask = counts.dtype == np.bool_
    if counts.shape != (labels.n_rows,) or not (
        is_mask or 0 <= counts.min() <= counts.max() < np.inf
    ):
        raise ek.PluginError(
            f"{type(sampler).__name__}.sample must say how many times each row counts; "
            f"return {labels.n_rows} booleans, or as many finite numbers from zero up"
        )
    sample = target if is_mask and counts.all() else target.sampled(counts)
    has_rows = (counts if target.weights is None else sample.row_weights()).any()
    if not labels.share.combine(has_rows, np.logical_or):
        raise ek.DataError(f"the sampler {type(sampler).__name__} drew no rows; have it draw more")
    return sample


def summed(
    members: Sequence[ek.Predictor], first_columns: Sequence[int], start: ek.Floats
) -> Callable[[ek.Features], ek.Floats]:
    """One function for the members' sum: their class's packed one, if they share a class."""
    classes = {type(member) for member in members}
    shared = classes.pop() if len(classes) == 1 else ek.Predictor
    return shared.summed(members, first_columns, start)


def width_of(member: ek.Predictor, columns: Sequence[ek.Column]) -> int:
    """How many columns a member predicts."""
    if isinstance(member, ek.LeafPredictor):
        return int(member.leaf_values.shape[1])
    one_row = ek.Features(np.zeros((1, len(columns))), tuple(columns), np.zeros(1))
    return int(member.predict(one_row).shape[1])


@ek.fitted("ensemble_model")
class Ensemble(ek.Predictor):
    """Fitted members, and what the fit found out."""

    members: tuple[ek.Predictor, ...]
    findings: dict[str, Any]

    def predict_all(self, features: ek.Features, context: ek.Context) -> ek.Floats:
        """Trees round alike in any block, and keep sparse rows so. Blocks can suit the threads."""
        if self._row_cost == math.inf or isinstance(features.values, ek.BatchedMatrix):
            return super().predict_all(features, context)
        n_rows, stored = features.n_rows, features.values.size
        n_blocks = max(
            min(context.threads, int(n_rows * self._row_cost / _COST_WORTH_A_THREAD)),
            min(math.ceil(stored / _MOST_BLOCK_VALUES), n_rows // 256),
            math.ceil(n_rows / _MOST_BLOCK_ROWS),
        )
        if n_blocks <= 1:
            return self.predict(features)
        size = math.ceil(n_rows / (n_blocks + -n_blocks % min(n_blocks, context.threads)))
        blocks = context.map_rows(lambda rows: self.predict(features.take(rows)), n_rows, size)
        return np.concatenate(blocks)

    def only_adds(self) -> bool:
        """Whether it merely adds up its members, and so rounds each row as they do."""
        return False

    @functools.cached_property
    def _row_cost(self) -> float:
        """Infinite unless the ensemble adds up nothing but trees."""
        return sum(map(_row_cost, self.members)) if self.only_adds() else math.inf

    def inner(self) -> Sequence[ek.Predictor]:
        return self.members

    def facts(self) -> dict[str, Any]:
        return {name: np.asarray(found).tolist() for name, found in self.findings.items()}


def _row_cost(member: ek.Predictor) -> float:
    if isinstance(member, TreeModel):
        return min(len(member.leaf_values), _COST_OF_DEEP_TREE)
    return member._row_cost if isinstance(member, Ensemble) else math.inf


@ek.fitted("constant_model")
class Constant(ek.Predictor):
    """The same answer for every row."""

    answer: ek.Floats

    @classmethod
    def prior(cls, labels: ek.Labels) -> Constant:
        """Each class's share of the weight."""
        totals = np.bincount(labels.y, labels.weights, labels.width)
        return cls(answer=totals / totals.sum())

    def predict(self, features: ek.Features) -> ek.Floats:
        return np.tile(self.answer, (features.n_rows, 1))

    def importances(self, n_columns: int) -> ek.Floats:
        return np.zeros(n_columns)

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        return explainers.of_sum((), (), self.answer, owners)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if self.answer.ndim != 1 or not np.isfinite(self.answer).all():
            raise ValueError("the answer is not a row of finite numbers")


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Constant]
