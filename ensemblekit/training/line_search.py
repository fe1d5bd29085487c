"""The best step for each leaf under any loss, found from its values and derivatives alone."""

from typing import Protocol

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.share import WHOLE, Share

_MAX_ITERATIONS = 64
_TOLERANCE = 1e-9


@attrs.frozen(kw_only=True, eq=False)
class Leaves:
    """Rows sorted into `count` leaves, each of which moves its rows' score `column` as one.

    `share` says which of the fit's rows these are.
    """

    of_row: Integers
    count: int
    column: int
    weights: Floats | None
    share: Share = WHOLE


class _Loss(Protocol):
    def value(self, y: Array, scores: Floats) -> Floats: ...
    def derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats | float]: ...
    def max_step(self) -> float: ...


class _Lines:
    """Each leaf's total loss as a function of its step."""

    def __init__(
        self, loss: _Loss, y: Array, scores: Floats, leaves: Leaves, direction: Floats | None
    ) -> None:
        # Rows outside the sample are dropped: zero weight would not cancel an overflow.
        rows = slice(None) if leaves.weights is None else np.flatnonzero(leaves.weights)
        self._loss, self._y, self._leaves = loss, y[rows], leaves
        self._weights = 1.0 if leaves.weights is None else leaves.weights[rows]
        self._direction = 1.0 if direction is None else direction[rows]
        self._leaf = leaves.of_row[rows].astype(np.intp)
        self._moved = scores[rows].copy()
        self._origin = self._column(self._moved).copy()

    def _column(self, array: Floats | float) -> Floats:
        array = np.asarray(array)
        return array[:, self._leaves.column] if array.ndim == 2 else array

    def _sums(self, per_row: Floats) -> Floats:
        weighted = np.broadcast_to(per_row * self._weights, self._leaf.shape)
        return self._leaves.share.sums(weighted, self._leaf, self._leaves.count)

    def _scores(self, steps: Floats) -> Floats:
        self._column(self._moved)[:] = self._origin + steps[self._leaf] * self._direction
        return self._moved

    def values(self, steps: Floats) -> Floats:
        return self._sums(self._column(self._loss.value(self._y, self._scores(steps))))

    def slopes(self, steps: Floats) -> tuple[Floats, Floats, Floats]:
        """The slope, the curvature, and the size that the slope would have without cancelling."""
        gradients, hessians = self._loss.derivatives(self._y, self._scores(steps))
        along = self._column(gradients) * self._direction
        curvature = self._sums(self._column(hessians) * self._direction**2)
        return self._sums(along), curvature, self._sums(np.abs(along))


@np.errstate(all="ignore")
def best_steps(
    loss: _Loss, y: Array, scores: Floats, leaves: Leaves, direction: Floats | None = None
) -> Floats:
    """The multiple of `direction` (default: all ones) that minimizes each leaf's loss."""
    lines = _Lines(loss, y, scores, leaves, direction)
    limit = loss.max_step() / (1.0 if direction is None else np.abs(direction).max())
    before = lines.values(np.zeros(leaves.count))
    steps = _zeros_of_slope(lines, before, limit)
    no_worse = lines.values(steps) <= before + _TOLERANCE * np.abs(before)  # if it is not convex
    return np.where(no_worse, steps, 0.0)


def _zeros_of_slope(lines: _Lines, values: Floats, limit: float) -> Floats:
    """Newton's method while it makes headway; otherwise stride out to a bracket and halve it."""
    steps = np.zeros_like(values)
    high = last_slope = last_move = steps + np.inf
    low = -high
    searching = np.ones(len(steps), dtype=bool)
    for _ in range(_MAX_ITERATIONS):
        slope, curvature, size = lines.slopes(steps)
        searching &= ~(np.isfinite(slope) & (np.abs(slope) <= _TOLERANCE * size))
        too_far = np.where(np.isfinite(slope), slope > 0, steps > 0)
        low, high = np.where(too_far, low, steps), np.where(too_far, steps, high)
        newton = steps - slope / curvature
        headway = (np.abs(slope) <= last_slope / 2) & (np.abs(newton - steps) <= last_move / 2)
        trusted = (low <= newton) & (newton <= high) & headway & np.isfinite(newton + curvature)
        # Loss over slope is a distance in the scores' own units, so no scale is assumed.
        stride = np.where(steps != 0, 3 * np.abs(steps), np.where(values > 0, values / size, 1.0))
        outward = steps + np.where(too_far, -stride, stride)
        fallback = np.where(np.isfinite(high - low), _middle(low, high), outward)
        moved = np.clip(np.where(trusted, newton, fallback), -limit, limit)
        last_slope, last_move = np.abs(slope), np.abs(moved - steps)
        searching &= last_move > np.where(trusted, 0.0, _TOLERANCE * np.abs(steps))
        if not searching.any():
            break
        steps = np.where(searching, moved, steps)
    return steps


def _middle(low: Floats, high: Floats) -> Floats:
    """A bracket that touches zero may be too wide by orders of magnitude, so it shrinks faster."""
    return (low + high) / np.where(low * high == 0, 8, 2)
