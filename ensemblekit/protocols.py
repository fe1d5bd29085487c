"""The four kinds of part. The core knows these and nothing that implements them."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.features import TrainingFeatures
from ensemblekit.line_search import Leaves, best_steps
from ensemblekit.parts import Part
from ensemblekit.predictors import LeafPredictor, Predictor
from ensemblekit.targets import Labels, Objective, Target, Task

Extra: TypeAlias = Literal["validation", "offset", "groups", "penalty"]

_BLOCK_SCORES = 2**15


class Learner(Part, ABC):
    """Given rows and a target, what model fits?"""

    kind: ClassVar[str] = "learner"

    @abstractmethod
    def fit(self, features: TrainingFeatures, target: Target, context: Context) -> Predictor:
        """Fit the rows of positive weight. Start with `target.as_labels()` to see only labels."""

    def implied_task(self) -> Task | None:
        """The task that the settings leave no doubt about, as a loss does."""
        return None

    def uses(self, extra: Extra) -> bool:
        """Whether this learner heeds an optional input. One that it would ignore is refused."""
        return False


class LeafLearner(Learner):
    """A learner that sorts rows into leaves. Boosters refit its leaves and skip predicting."""

    @abstractmethod
    def grow(
        self, features: TrainingFeatures, target: Target, context: Context
    ) -> tuple[LeafPredictor, Integers]:
        """The model, and the int32 leaf of every row, those of weight zero included."""


class Sampler(Part, ABC):
    """Which rows does this member see, at what weight?"""

    kind: ClassVar[str] = "sampler"
    needs_gradients: ClassVar[bool] = False
    """If true, an ensemble that has no gradients refuses this sampler."""

    @abstractmethod
    def sample(
        self, labels: Labels, objective: Objective | None, rng: np.random.Generator
    ) -> Array:
        """How many times each row counts: (n,) booleans or numbers, zero to leave a row out.

        Draw among the rows of positive weight. Under a booster `objective` holds this round's
        derivatives, shaped like the scores. Elsewhere it is None.
        """

    def uses(self, extra: Extra) -> bool:
        """Whether this sampler heeds an optional input, such as the groups."""
        return False


class Combiner(Part, ABC):
    """How do the members' answers become one?"""

    kind: ClassVar[str] = "combiner"
    task: ClassVar[Task | None] = None
    """The only task that this combiner suits, if there is one."""

    @abstractmethod
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        """(members, rows, width) predictions and (members,) weights to (rows, width)."""

    def summand(self, predictions: Floats) -> Floats | None:
        """If `combine` is a weighted mean of one function of each (rows, width) answer, its value.

        An ensemble applies it to its members' leaves, and then predicts in one packed pass.
        """
        return None

    def check(self, labels: Labels) -> None:
        """Raise `DataError` if these labels do not suit this combiner."""
        _require_task(self, self.task, labels)


class Loss(Part, ABC):
    """How wrong is a score, and which way is better?

    Scores are (n,), or (n, k) for a loss with k scores per row. Only `value` and `derivatives`
    are required. They get blocks of rows, on several threads, and must not change their arguments.
    """

    kind: ClassVar[str] = "loss"
    task: ClassVar[Task] = "regression"

    @abstractmethod
    def value(self, y: Array, scores: Floats) -> Floats:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats | float]:
        """The gradient and the hessian's true diagonal, which may be one number for all rows."""

    def check(self, labels: Labels) -> None:
        """Raise `DataError` if these labels do not suit this loss."""
        _require_task(self, self.task, labels)
        if labels.y.ndim == 1 and (labels.n_classes or 0) > 2 and (k := self.n_scores(labels)) > 1:
            try:  # a formula for two classes fails to broadcast against k scores
                self.value(np.zeros(k + 1, labels.y.dtype), np.zeros((k + 1, k)))
            except ValueError as error:
                raise DataError(
                    f"the loss {type(self).__name__} cannot score {labels.n_classes} classes; use "
                    'one that takes a score per class, such as loss = "softmax"'
                ) from error

    def uses(self, extra: Extra) -> bool:
        """Whether this loss heeds an optional input, such as the groups."""
        return False

    def n_scores(self, labels: Labels) -> int:
        """One score per output or class, but a single one for two classes."""
        return 1 if labels.y.ndim == 1 and labels.n_classes == 2 else labels.width

    def inverse_link(self, scores: Floats) -> Floats:
        """(rows, k) scores, which may be overwritten, to (rows, width) predictions.

        By default numbers are their own scores, and classes are scored in log-odds.
        """
        if self.task == "regression":
            return scores
        if scores.shape[1] == 1:
            scores = np.column_stack([np.zeros(len(scores)), scores])
        odds = np.exp(scores - scores.max(axis=1, keepdims=True))
        return np.asarray(odds / odds.sum(axis=1, keepdims=True))

    def max_step(self) -> float:
        """The most that one round may move a score. On a log scale, Newton steps can explode."""
        return math.inf if self.task == "regression" else 5.0

    def newton_damping(self) -> float:
        """What a second-order booster multiplies the hessians by."""
        return 1.0

    def is_smooth(self, first_hessians: Floats) -> bool:
        """Whether hessians can guide a fit. If not, a booster fits gradients and line-searches."""
        return bool(first_hessians.min() > 0)

    def start(self, labels: Labels) -> Floats:
        """The (k,) constant scores of least loss, given the labels' weights and offset."""
        start = np.zeros(self.n_scores(labels))
        one_leaf = np.zeros(labels.n_rows, np.int32)
        for _ in range(4):  # scores depend on each other, and each search is bounded by max_step
            for column in range(len(start)):
                leaves = Leaves(of_row=one_leaf, count=1, column=column, weights=labels.weights)
                start[column] += best_steps(self, labels.y, labels.scores_from(start), leaves)[0]
        return start

    def line_search(self, y: Array, scores: Floats, leaves: Leaves, objective: Objective) -> Floats:
        """Each leaf's best step. `objective` has the derivatives of the leaves' score column."""
        return best_steps(self, y, scores, leaves)

    def step_length(self, y: Array, scores: Floats, member: Leaves, direction: Floats) -> float:
        """The best multiple of a member's predictions, for a member that has no leaves to refit."""
        return float(best_steps(self, y, scores, member, direction)[0])

    def mean(self, labels: Labels, scores: Floats) -> float:
        """The loss of a whole table. A loss that needs whole groups overrides this."""
        values = self.value(labels.y, scores).reshape(labels.n_rows, -1).mean(axis=1)
        return float(np.average(values, weights=labels.weights))

    def differentiate(
        self, labels: Labels, scores: Floats, gradients: Floats, hessians: Floats, context: Context
    ) -> Floats | None:
        """Fill `gradients` and `hessians`, and return the latter, or None if they are all one.

        Rows go in blocks that fit the cache. A loss that needs whole groups overrides this.
        """

        def fill(rows: slice) -> slice | None:
            gradients[rows], hessian = self.derivatives(labels.y[rows], scores[rows])
            if not isinstance(hessian, np.ndarray) and hessian == 1:
                return rows
            np.maximum(hessian, 0.0, out=hessians[rows])
            return None

        n_rows = len(scores)
        block = max(_BLOCK_SCORES * n_rows // scores.size, _BLOCK_SCORES // 32)
        unfilled = context.map_rows(fill, n_rows, block) if n_rows > block else [fill(slice(None))]
        if all(unfilled):
            return None
        for rows in filter(None, unfilled):
            hessians[rows] = 1.0
        return hessians


def _require_task(part: Part, task: Task | None, labels: Labels) -> None:
    if task not in (None, labels.task):
        raise DataError(
            f"the {part.kind} {type(part).__name__} is for {task}, but the task is {labels.task}; "
            f"choose another {part.kind}, or leave it out"
        )
