"""Scores to probabilities, and the derivatives of the losses that have a link.

These are kernels because NumPy takes microseconds for a single row, and several passes for many.
"""

import math

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.kernels.exponential import exp
from ensemblekit_plugins.kernels.primitives import at, on_stack

_TILE = 256


@kernel
def write_both_classes(scores: ek.Floats, probabilities: ek.Floats) -> None:
    """(rows, 1) log-odds to (rows, 2) probabilities, the smaller at full precision too."""
    for row in range(len(scores)):
        score = scores[row, 0]
        odds = exp(-abs(score))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        probabilities[row, 0] = smaller if score > 0 else larger
        probabilities[row, 1] = larger if score > 0 else smaller


@kernel
def softmax_in_place(scores: ek.Floats) -> None:
    for row in range(len(scores)):
        highest, total = -math.inf, 0.0
        for column in range(scores.shape[1]):
            highest = scores[row, column] if scores[row, column] > highest else highest
        for column in range(scores.shape[1]):
            scores[row, column] = exp(scores[row, column] - highest)
        for column in range(scores.shape[1]):
            total += scores[row, column]
        for column in range(scores.shape[1]):
            scores[row, column] /= total


@kernel
def logistic_derivatives(
    y: ek.Array, scores: ek.Floats, gradients: ek.Floats, hessians: ek.Floats, start: int, stop: int
) -> None:
    """For rows `start:stop`. All four arrays are contiguous, (labels, rows)."""
    for first in range(start, scores.size, scores.shape[1]):
        labels, odds = at(y, first), at(scores, first)
        slopes, curves = at(gradients, first), at(hessians, first)
        for row in range(stop - start):
            probability = 1 / (1 + exp(-odds[row]))
            slopes[row], curves[row] = probability - labels[row], probability * (1 - probability)


@kernel
def softmax_derivatives(
    y: ek.Array, scores: ek.Floats, gradients: ek.Floats, hessians: ek.Floats, start: int, stop: int
) -> None:
    """For rows `start:stop`. `y` is (1, rows), and the others are contiguous, (classes, rows)."""
    highest, totals = on_stack(_TILE, np.float64), on_stack(_TILE, np.float64)
    n_classes, n_rows = scores.shape
    for first in range(start, stop, _TILE):
        count, labels = min(_TILE, stop - first), at(y, first)
        for row in range(count):
            highest[row], totals[row] = -math.inf, 0.0
        for label in range(n_classes):
            own = at(scores, label * n_rows + first)
            for row in range(count):
                highest[row] = own[row] if own[row] > highest[row] else highest[row]
        for label in range(n_classes):
            own, odds = at(scores, label * n_rows + first), at(gradients, label * n_rows + first)
            for row in range(count):
                odds[row] = exp(own[row] - highest[row])
                totals[row] += odds[row]
        for label in range(n_classes):
            slopes = at(gradients, label * n_rows + first)
            curves = at(hessians, label * n_rows + first)
            for row in range(count):
                probability = slopes[row] / totals[row]
                slopes[row] = probability - (labels[row] == label)
                curves[row] = probability * (1 - probability)


@kernel
def tweedie_derivatives(
    power: float,
    y: ek.Floats,
    scores: ek.Floats,
    gradients: ek.Floats,
    hessians: ek.Floats,
    start: int,
    stop: int,
) -> None:
    """For rows `start:stop`. All four arrays are contiguous, (outputs, rows)."""
    for first in range(start, scores.size, scores.shape[1]):
        amounts, logs = at(y, first), at(scores, first)
        slopes, curves = at(gradients, first), at(hessians, first)
        for row in range(stop - start):
            observed = amounts[row] * (1.0 if power == 1 else exp((1 - power) * logs[row]))
            expected = 1.0 if power == 2 else exp((2 - power) * logs[row])
            slopes[row] = expected - observed
            curves[row] = (2 - power) * expected + (power - 1) * observed
