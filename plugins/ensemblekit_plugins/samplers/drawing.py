"""The steps that several samplers share."""

import numpy as np

import ensemblekit as ek

N_TICKETS = 2**32


def tickets(n_rows: int, rng: np.random.Generator) -> ek.Integers:
    """A random uint32 for each row. Raw bits give two rows a draw, and need no conversion."""
    return rng.bit_generator.random_raw((n_rows + 1) // 2).view(np.uint32)[:n_rows]


def present_rows(labels: ek.Labels) -> ek.Integers:
    weights = labels.weights
    return np.arange(labels.n_rows) if weights is None else np.flatnonzero(weights > 0)


def share_of(total: float, fraction: float) -> int:
    return max(1, round(fraction * total))


def never_empty(counts: ek.Array, labels: ek.Labels, rng: np.random.Generator) -> ek.Array:
    if not counts.any():
        counts[rng.choice(present_rows(labels))] = 1
    return counts
