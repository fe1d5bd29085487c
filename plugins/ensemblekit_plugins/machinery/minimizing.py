"""L-BFGS, for the parts that fit a few smooth parameters rather than grow trees."""

import warnings
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

import ensemblekit as ek

type Cost = Callable[[ek.Floats], tuple[float, ek.Floats]]
"""From parameters to the cost and its gradient."""
type Scaling = Callable[[ek.Floats], ek.Floats]
"""Multiplies a gradient by a rough inverse of the hessian."""

_MAX_ITERATIONS = 2000
_MEMORY = 8
_TOLERANCE = 1e-9  # of the cost at the start, so no scale is assumed
_PARAMETERS_PER_TOLERANCE = 20  # errors add up, so each of many can be as precise as one of few


class _Move(NamedTuple):
    step: ek.Floats
    change: ek.Floats  # of the gradient
    curvature: float  # their product


def minimize(cost: Cost, start: ek.Floats, scale: Scaling, context: ek.Context) -> ek.Floats:
    point, (value, gradient) = start, cost(start)
    negligible = _TOLERANCE * abs(value) * max(1, start.size / _PARAMETERS_PER_TOLERANCE)
    moves: deque[_Move] = deque(maxlen=_MEMORY)
    for _ in range(_MAX_ITERATIONS):
        context.stop_if_cancelled()
        step = -_newton_like(gradient, moves, scale)
        while (promised := -_dot(step, gradient)) > negligible:
            new_value, new_gradient = cost(point + step)
            if new_value <= value - 1e-4 * promised:
                break
            step = step / 2
        else:
            return point
        change = new_gradient - gradient
        if (curvature := _dot(step, change)) > 0:
            moves.append(_Move(step, change, curvature))
        point, value, gradient = point + step, new_value, new_gradient
    message = f"a fit had not converged after {_MAX_ITERATIONS} steps; raise its penalty"
    warnings.warn(message, ek.EnsembleKitWarning, stacklevel=2)
    return point


def _newton_like(gradient: ek.Floats, moves: deque[_Move], scale: Scaling) -> ek.Floats:
    """The gradient over the curvature that the latest moves have shown."""
    shares, gradient = [], gradient.copy()
    for step, change, curvature in reversed(moves):
        shares.append(_dot(step, gradient) / curvature)
        gradient -= shares[-1] * change
    direction = scale(gradient)
    if moves:
        _, change, curvature = moves[-1]
        direction *= curvature / _dot(change, scale(change))
    for step, change, curvature in moves:
        direction += (shares.pop() - _dot(change, direction) / curvature) * step
    return direction


def _dot(left: ek.Floats, right: ek.Floats) -> float:
    return float(np.einsum("i,i", left.ravel(), right.ravel()))  # BLAS's sums vary with its threads


def total_loss(loss: ek.Loss, labels: ek.Labels, scores: ek.Floats) -> tuple[float, ek.Floats]:
    """The weighted sum of a loss over (rows, k) scores, and its gradient in the same shape."""
    shaped = scores[:, 0] if scores.shape[1] == 1 else scores
    y, weights = labels.y.reshape(-1) if shaped.ndim == 1 else labels.y, labels.row_weights()
    gradients = loss.derivatives(y, shaped)[0].reshape(scores.shape)
    return float((loss.value(y, shaped).T * weights).sum()), gradients * weights[:, None]
