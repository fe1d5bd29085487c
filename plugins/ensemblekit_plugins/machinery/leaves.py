"""The two passes between rows and leaves: summing derivatives, and moving scores."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel

_ALL_ONES = np.empty(0)  # stands for None, which would compile a kernel of its own


def leaf_sums(leaves: ek.Leaves, objective: ek.Objective) -> tuple[ek.Floats, ek.Floats]:
    """Each leaf's weighted sum of gradients, and of hessians."""
    sums = np.zeros((leaves.count, 2))
    hessians = _ALL_ONES if objective.hessians is None else objective.hessians
    weights = _ALL_ONES if leaves.weights is None else leaves.weights
    _sum_by_leaf(sums, leaves.of_row, objective.gradients, hessians, weights)
    return sums[:, 0], sums[:, 1]


@kernel
def _sum_by_leaf(
    sums: ek.Floats,
    leaves: ek.Integers,
    gradients: ek.Floats,
    hessians: ek.Floats,
    weights: ek.Floats,
) -> None:
    for row in range(len(leaves)):
        leaf = np.uint32(leaves[row])  # unsigned, so there is no check for wrapping around
        weight = weights[row] if len(weights) else 1.0
        sums[leaf, 0] += weight * gradients[row]
        sums[leaf, 1] += weight * hessians[row] if len(hessians) else weight


@kernel
def add_leaf_values(scores: ek.Floats, leaves: ek.Integers, values: ek.Floats) -> None:
    for row in range(len(scores)):
        scores[row] += values[np.uint32(leaves[row]), 0]
