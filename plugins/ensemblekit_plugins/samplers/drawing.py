"""The steps that several samplers share."""

import numpy as np

import ensemblekit as ek

N_TICKETS = 2**32


def present_rows(labels: ek.Labels) -> ek.Integers:
    weights = labels.weights
    return np.arange(labels.n_rows) if weights is None else np.flatnonzero(weights > 0)


def share_of(total: float, fraction: float) -> int:
    return max(1, round(fraction * total))


def never_empty(counts: ek.Array, labels: ek.Labels, rng: np.random.Generator) -> ek.Array:
    if not labels.share.combine(counts.any(), np.logical_or):
        rows = present_rows(labels)
        before, total = labels.share.before(np.array([len(rows)]))
        counts[rows[before + np.arange(len(rows)) == rng.integers(total[0])]] = 1
    return counts
