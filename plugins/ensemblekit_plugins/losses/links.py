"""Scores to probabilities. These are kernels because NumPy takes microseconds for a single row."""

import math

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel


@kernel
def write_both_classes(scores: ek.Floats, probabilities: ek.Floats) -> None:
    """(rows, 1) log-odds to (rows, 2) probabilities, the smaller at full precision too."""
    for row in range(len(scores)):
        score = scores[row, 0]
        odds = math.exp(-abs(score))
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
            scores[row, column] = math.exp(scores[row, column] - highest)
            total += scores[row, column]
        for column in range(scores.shape[1]):
            scores[row, column] /= total
