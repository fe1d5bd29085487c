"""Losses that outliers cannot sway. Trees fit their gradients, and leaves are set by quantiles."""

import itertools

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.losses.selection import leaf_quantiles, quantile
from ensemblekit_plugins.losses.shared import less_offset
from ensemblekit_plugins.machinery.leaves import leaf_sums

# Huber's 1.345 standard deviations, in median absolute deviations of a normal distribution.
_DEVIATIONS_TO_DELTA = 1.345 * 1.4826


class _Robust(ek.Loss):
    def levels(self) -> tuple[float, ...]:
        """The quantile that each score starts from, or the one that all of them do."""
        return (0.5,)

    def is_smooth(self, first_hessians: ek.Floats) -> bool:
        return False

    def start(self, labels: ek.Labels) -> ek.Floats:
        y, levels = np.broadcast_arrays(less_offset(labels), np.array(self.levels()))
        pairs = zip(y.T, levels[0], strict=True)
        return np.array([quantile(column.copy(), labels.weights, at) for column, at in pairs])

    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        level = self.levels()[leaves.column % len(self.levels())]
        return leaf_quantiles(_column(y, leaves), _column(scores, leaves), leaves, level)


@ek.part("absolute")
class Absolute(_Robust):
    """The absolute error. Predicts the median."""

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        return np.asarray(np.abs(scores - y))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, float]:
        return _sides(y, scores), 0.0


@ek.part("quantile")
class Quantile(_Robust):
    """The pinball loss. Predicts a quantile, or a column for each of several that never cross."""

    alpha: float | tuple[float, ...] = ek.setting(
        default=0.5, above=0, below=1, doc="The level, or a rising list of levels."
    )

    def __attrs_post_init__(self) -> None:
        if not self.levels() or any(a >= b for a, b in itertools.pairwise(self.levels())):
            raise ek.SpecError(
                f"must list levels in rising order, as in [0.1, 0.9], but is {[*self.levels()]}",
                "alpha",
            )

    def levels(self) -> tuple[float, ...]:
        return self.alpha if isinstance(self.alpha, tuple) else (self.alpha,)

    def outputs(self) -> tuple[str, ...]:
        return tuple(f"q{level}" for level in self.levels()) if len(self.levels()) > 1 else ()

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        errors = scores - self._beside_scores(y)
        return np.asarray(errors * ((errors > 0) - np.array(self.levels())))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, float]:
        gradients = _sides(self._beside_scores(y), scores)
        gradients *= 0.5
        gradients += 0.5 - np.array(self.levels())
        return gradients, 0.0

    def _beside_scores(self, y: ek.Array) -> ek.Array:
        return y[:, None] if len(self.levels()) > 1 else y

    def inverse_link(self, scores: ek.Floats) -> ek.Floats:
        if len(self.levels()) > 1:
            scores.sort(axis=1)  # which never raises the loss
        return scores

    def report(self, labels: ek.Labels, predictions: ek.Floats) -> dict[str, float]:
        scores = predictions if self.outputs() else predictions.reshape(labels.y.shape)
        return {"pinball": self.mean(labels, scores), **super().report(labels, predictions)}


@ek.part("huber")
class Huber(_Robust):
    """Squared error up to `delta`, and absolute error beyond it."""

    delta: float | None = ek.setting(
        default=None,
        above=0,
        doc="The error at which it turns linear. Omitted: 1.345 robust standard deviations of y.",
    )

    def settled(self, labels: ek.Labels) -> Huber:
        if self.delta:
            return self
        distances = np.abs(less_offset(labels) - self.start(labels)).mean(axis=1)
        weights = labels.row_weights() * (distances > 0)  # most targets may equal their median
        return type(self)(delta=_DEVIATIONS_TO_DELTA * quantile(distances, weights, 0.5) or 1)

    def _clipped(self, errors: ek.Floats) -> ek.Floats:
        delta = self.delta or np.inf
        return errors.clip(-delta, delta)

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        slopes = self._clipped(errors := scores - y)
        return np.asarray(slopes * (errors - slopes / 2))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        slopes = self._clipped(errors := scores - y)
        return slopes, np.equal(slopes, errors, out=errors)

    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        """Friedman's step: from the median, by the mean of the clipped errors that remain."""
        medians = super().line_search(y, scores, leaves, objective)
        pulls = np.empty(len(y))
        y, scores = _column(y, leaves), _column(scores, leaves)
        _write_pulls(pulls, y, scores, leaves.of_row, medians, self.delta or np.inf)
        totals, sizes = leaf_sums(leaves, ek.Objective(gradients=pulls))
        return medians + totals / np.where(sizes > 0, sizes, 1.0)


@kernel
def _write_pulls(
    pulls: ek.Floats,
    y: ek.Floats,
    scores: ek.Floats,
    leaves: ek.Integers,
    steps: ek.Floats,
    delta: float,
) -> None:
    for row in range(len(y)):
        residual = y[row] - scores[row] - steps[np.uint32(leaves[row])]
        pulls[row] = min(max(residual, -delta), delta)


def _sides(y: ek.Array, scores: ek.Floats) -> ek.Floats:
    """The errors' signs. Comparisons vectorize, and `np.sign` does not."""
    return np.asarray((scores > y).view(np.int8) - (scores < y).view(np.int8), dtype=np.float64)


def _column(array: ek.Array, leaves: ek.Leaves) -> ek.Floats:
    return np.ascontiguousarray(array[:, leaves.column] if array.ndim == 2 else array)
