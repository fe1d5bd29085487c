"""What a learner is asked to fit: labels, or one boosting round's objective.

A target covers every row of the features. A row of weight zero is outside the sample and must
have no effect on the fit. That is how members see different rows of one shared table.
"""

from typing import Literal, Self

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.features import Features
from ensemblekit.share import WHOLE, Share

type Task = Literal["classification", "regression"]


@attrs.frozen(kw_only=True, eq=False)
class Target:
    """The rows of a fit and how much each counts.

    `weights` of None are all one. `repeats` is how many rows each stands for in limits such as
    `min_samples_leaf`, where that is not its weight. `groups` holds codes from zero.
    """

    weights: Floats | None = None
    repeats: Floats | None = None
    groups: Integers | None = None

    @property
    def n_rows(self) -> int:
        raise NotImplementedError

    def as_labels(self) -> Labels:
        """This target for a learner that knows only labels."""
        raise NotImplementedError

    def row_weights(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    def sampled(self, multipliers: Array) -> Self:
        """This target with each row counted `multipliers` times."""
        scale = np.asarray(multipliers, dtype=np.float64)
        return attrs.evolve(
            self,
            weights=scale if self.weights is None else self.weights * scale,
            repeats=None if self.repeats is None else self.repeats * scale,
        )


@attrs.frozen(kw_only=True, eq=False)
class Labels(Target):
    """The answers to learn.

    | Job | `y` | `n_classes` | Columns predicted |
    |---|---|---|---|
    | regression | float64 (n,), or (n, k) for k outputs | None | 1, or k |
    | classification | int32 codes (n,) | the class count | a probability per class |
    | multi-label | float64 (n, k) of 0 and 1 | 2 | a probability per label |

    `classes` holds what the user calls each code.
    `offset` is the features' offset, present when this learner is to apply it.
    `share` says which of the fit's rows these are.
    """

    y: Array
    n_classes: int | None = None
    classes: tuple[bool | int | float | str, ...] | None = None
    offset: Floats | None = None
    validation: tuple[Features, Labels] | None = None
    share: Share = WHOLE

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        return "regression" if self.n_classes is None else "classification"

    @property
    def width(self) -> int:
        """How many columns a prediction of these labels has."""
        return int(self.y.shape[1]) if self.y.ndim == 2 else self.n_classes or 1

    def as_labels(self) -> Labels:
        return self

    def as_matrix(self) -> Floats:
        """The perfect prediction: (n, width), one-hot for classes."""
        if self.n_classes is None or self.y.ndim == 2:
            return self.y.reshape(self.n_rows, -1)
        return np.asarray(self.y[:, None] == np.arange(self.n_classes), dtype=np.float64)

    def take(self, rows: slice | Integers) -> Labels:
        """Some of the rows."""
        per_row = ("y", "weights", "repeats", "groups", "offset")
        given = {name: held for name in per_row if (held := getattr(self, name)) is not None}
        return attrs.evolve(self, **{name: held[rows] for name, held in given.items()})

    def scores_from(self, start: Floats) -> Floats:
        """`start` plus the offset for every row: (n,), or (n, k) with contiguous columns."""
        scores = np.full((self.n_rows, len(start)), start, order="F")
        if self.offset is not None:
            scores += self.offset.reshape(self.n_rows, -1)
        return scores[:, 0] if len(start) == 1 else scores


@attrs.frozen(kw_only=True)
class Penalty:
    """The regularization of the second-order objective."""

    reg_lambda: float = 0.0
    reg_alpha: float = 0.0
    gamma: float = 0.0
    min_child_weight: float = 0.0

    def best_values(self, gradients: Floats, hessians: Floats) -> Floats:
        """The values of leaves with these sums: -G / (H + lambda), once L1 has shrunk G."""
        pull = gradients.clip(-self.reg_alpha, self.reg_alpha) - gradients
        stiffness = hessians + self.reg_lambda
        return np.asarray(pull / np.where(stiffness > 0, stiffness, np.inf))

    def of(self, leaf_weights: Floats) -> float:
        """The penalty of a tree with these leaf weights."""
        squares, sizes = np.square(leaf_weights).sum(), np.abs(leaf_weights).sum()
        leaves = len(leaf_weights)
        return float(self.gamma * leaves + self.reg_lambda * squares / 2 + self.reg_alpha * sizes)


@attrs.frozen(kw_only=True, eq=False)
class Objective(Target):
    """Find f that minimizes sum(weight * (gradient * f + hessian * f^2 / 2)) + penalty.

    `gradients` is (n,), or (n, k) for a member with k outputs. `hessians` is (n,), shared by the
    outputs, or None for all ones. Neither is multiplied by the weights. The booster reuses both
    arrays, so a learner must not keep them.
    """

    gradients: Floats
    hessians: Floats | None = None
    penalty: Penalty | None = None

    @property
    def n_rows(self) -> int:
        return len(self.gradients)

    def column(self, column: int) -> Objective:
        """One score's part of a round's (n, k) derivatives."""
        hessians = None if self.hessians is None else self.hessians[:, column]
        return attrs.evolve(self, gradients=self.gradients[:, column], hessians=hessians)

    def as_labels(self) -> Labels:
        """The same problem as weighted least squares, without the penalty."""
        if self.hessians is None:
            y, weights, repeats = -self.gradients, self.weights, self.repeats
        else:
            curved = np.where(self.hessians > 0, self.hessians, np.inf)
            y = -(self.gradients.T / curved).T
            weights = self.row_weights() * self.hessians
            repeats = self.row_weights() if self.repeats is None else self.repeats
        return Labels(y=y, weights=weights, repeats=repeats, groups=self.groups)
