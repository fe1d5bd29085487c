"""The `Loss` protocol: two required methods, and defaults for the rest that follow from them."""

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.parts import Part
from ensemblekit.protocols import Extra, require_task
from ensemblekit.share import heeds_share
from ensemblekit.targets import Labels, Objective, Task
from ensemblekit.training.line_search import Leaves, best_steps

_BLOCK_SCORES = 2**15
_BLOCKS_WORTH_THREADS = 3


class Loss(Part, ABC):
    """How wrong is a score, and which way is better?

    Scores are (n,), or (n, k) for a loss with k scores per row. Only `value` and `derivatives`
    are required. They get blocks of rows, on several threads, and must not change their arguments.
    """

    kind: ClassVar[str] = "loss"
    task: ClassVar[Task] = "regression"
    keeps_order: ClassVar[bool] = True
    """Whether no prediction falls when all scores rise. Monotone constraints depend on it."""
    needs_validation: ClassVar[bool] = False
    """Whether overfitting has no bound, so that by default a booster keeps only its best round."""

    @abstractmethod
    def value(self, y: Array, scores: Floats) -> Floats:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats | float]:
        """The gradient and the hessian's true diagonal, which may be one number for all rows."""

    def check(self, labels: Labels) -> None:
        """Raise `DataError` if these labels do not suit this loss."""
        require_task(self, self.task, labels)
        k = self.n_scores(labels)
        if labels.offset is not None and labels.offset.shape[1:] not in ((), (k,)):
            raise DataError(
                f"offset has {labels.offset.shape[1]} columns, but the loss has {k} scores a row; "
                "give one column, or one for each score"
            )
        if self.outputs() and labels.y.ndim == 2:
            raise DataError(
                f"y has {labels.width} columns, but the loss {type(self).__name__} predicts "
                f"{', '.join(self.outputs())} for a single one; fit a model for each"
            )
        if labels.y.ndim == 1 and (labels.n_classes or 0) > 2 and k > 1:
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

    def settled(self, labels: Labels) -> Loss:
        """This loss with the settings that depend on the data, such as a scale, filled in."""
        return self

    def outputs(self) -> tuple[str, ...]:
        """Names for the predicted columns, if they are not simply estimates of the target's."""
        return ()

    def report(self, labels: Labels, predictions: Floats) -> dict[str, float]:
        """What `Model.evaluate` says of these predictions."""
        return {} if self.outputs() else metrics.score(labels, predictions)

    def n_scores(self, labels: Labels) -> int:
        """One score per output or class, but a single one for two classes."""
        if self.outputs():
            return len(self.outputs())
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

    @heeds_share
    def line_search(self, y: Array, scores: Floats, leaves: Leaves, objective: Objective) -> Floats:
        """Each leaf's best step. `objective` has the derivatives of the leaves' score column."""
        return best_steps(self, y, scores, leaves)

    def step_length(
        self, y: Array, scores: Floats, member: Leaves, direction: Floats, objective: Objective
    ) -> float:
        """The best multiple of a member's predictions, for a member that has no leaves to refit."""
        # A negative multiple would turn the member's monotone constraints around.
        return max(0.0, float(best_steps(self, y, scores, member, direction)[0]))

    @heeds_share
    def mean(self, labels: Labels, scores: Floats) -> float:
        """The loss of a whole table. A loss that needs whole groups overrides this."""
        values = self.value(labels.y, scores) if labels.n_rows else np.empty(0)
        each = values if values.ndim == 1 else values.mean(axis=1)
        return labels.share.average(each, labels.weights)

    @heeds_share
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
        is_large = n_rows > _BLOCKS_WORTH_THREADS * block
        unfilled = context.map_rows(fill, n_rows, block) if is_large else [fill(slice(None))]
        if all(unfilled):
            return None
        for rows in filter(None, unfilled):
            hessians[rows] = 1.0
        return hessians
