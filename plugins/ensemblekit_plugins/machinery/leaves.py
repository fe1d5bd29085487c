"""The two passes between rows and leaves: summing derivatives, and moving scores."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.kernels.primitives import as_int, at

_ALL_ONES = np.empty(0)  # stands for None, which would compile a kernel of its own
_NO_GRIDS = np.zeros((2, 2))


def leaf_sums(leaves: ek.Leaves, objective: ek.Objective) -> tuple[ek.Floats, ek.Floats]:
    """Each leaf's weighted sum of gradients, and of hessians, however the rows are shared."""
    largest = np.zeros(2)
    _find_largest(largest, *_terms(leaves, objective))
    grids = leaves.share.grids(largest, len(leaves.of_row))
    parts = leaves.share.combine(_sums_on_grids(leaves, objective, grids), np.add)
    return parts[:, 0] + parts[:, 2], parts[:, 1] + parts[:, 3]


def quick_leaf_sums(leaves: ek.Leaves, objective: ek.Objective) -> tuple[ek.Floats, ek.Floats]:
    """The same in one pass, for a fit that has all of its rows."""
    sums = _sums_on_grids(leaves, objective, _NO_GRIDS)
    return sums[:, 0], sums[:, 1]


def _terms(leaves: ek.Leaves, objective: ek.Objective) -> tuple[ek.Floats, ek.Floats, ek.Floats]:
    hessians = _ALL_ONES if objective.hessians is None else objective.hessians
    return objective.gradients, hessians, _ALL_ONES if leaves.weights is None else leaves.weights


def _sums_on_grids(leaves: ek.Leaves, objective: ek.Objective, grids: ek.Floats) -> ek.Floats:
    sums = np.zeros((leaves.count, 4))
    _sum_by_leaf(sums, leaves.of_row, grids, *_terms(leaves, objective))
    return sums


@inline
def _weighted(
    row: int, gradients: ek.Floats, hessians: ek.Floats, weights: ek.Floats
) -> tuple[float, float]:
    weight = weights[row] if len(weights) else 1.0
    return weight * gradients[row], weight * hessians[row] if len(hessians) else weight


@kernel
def _find_largest(
    largest: ek.Floats, gradients: ek.Floats, hessians: ek.Floats, weights: ek.Floats
) -> None:
    first = second = np.int64(0)  # sizes are in the order of their bits, whose maximum vectorizes
    for row in range(len(gradients)):
        gradient, hessian = _weighted(row, gradients, hessians, weights)
        first = np.maximum(first, np.float64(abs(gradient)).view(np.int64))
        second = np.maximum(second, np.float64(abs(hessian)).view(np.int64))
    largest[0], largest[1] = np.int64(first).view(np.float64), np.int64(second).view(np.float64)


@kernel
def _sum_by_leaf(
    sums: ek.Floats,
    leaves: ek.Integers,
    grids: ek.Floats,
    gradients: ek.Floats,
    hessians: ek.Floats,
    weights: ek.Floats,
) -> None:
    """Both sums on the coarse grids, then what that leaves over on the fine ones."""
    coarse, fine, coarse_h, fine_h = grids[0, 0], grids[0, 1], grids[1, 0], grids[1, 1]
    for row in range(len(leaves)):
        gradient, hessian = _weighted(row, gradients, hessians, weights)
        high, high_h = gradient + coarse - coarse, hessian + coarse_h - coarse_h
        own = at(sums, 4 * as_int(leaves[row]))
        own[0] += high
        own[1] += high_h
        own[2] += gradient - high + fine - fine
        own[3] += hessian - high_h + fine_h - fine_h


@kernel
def add_leaf_values(scores: ek.Floats, leaves: ek.Integers, values: ek.Floats) -> None:
    for row in range(len(scores)):
        scores[row] += values[np.uint32(leaves[row]), 0]
