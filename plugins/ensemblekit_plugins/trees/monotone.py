"""Holding a tree's leaves to its monotone constraints, whoever chose their values."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.trees.nodes import LEAF


def made_monotone(nodes: ek.Array, values: ek.Floats, directions: ek.Array) -> ek.Floats:
    """The values, changed only where they break a constraint.

    Two columns are the probabilities of two classes, and the constraints speak of the second.
    """
    held = np.array(values[:, -1], np.float64)
    _enforce(nodes, directions, held, np.empty((len(nodes), 3)))
    if values.shape[1] == 1:
        return held[:, None]
    return np.column_stack((values[:, 0] - (held - values[:, -1]), held))


@kernel
def _enforce(nodes: ek.Array, directions: ek.Array, values: ek.Floats, spans: ek.Floats) -> None:
    """Under a constrained split, one side's values must all be at most the other side's."""
    for index in range(len(nodes) - 1, -1, -1):  # each subtree's least, mean and greatest value
        node = nodes[index]
        if node.column == LEAF:
            spans[index, 0] = spans[index, 1] = spans[index, 2] = values[node.child]
            continue
        left, right = node.child, node.child + 1
        share = nodes[left].weight / node.weight if node.weight > 0 else 0.5
        spans[index, 0] = min(spans[left, 0], spans[right, 0])
        spans[index, 1] = spans[left, 1] * share + spans[right, 1] * (1 - share)
        spans[index, 2] = max(spans[left, 2], spans[right, 2])
    for index in range(len(nodes)):  # narrow those spans from the top down
        node, lowest, highest = nodes[index], spans[index, 0], spans[index, 2]
        if node.column == LEAF:
            values[node.child] = lowest
            continue
        for child in range(node.child, node.child + 2):
            for end in range(3):
                spans[child, end] = min(max(spans[child, end], lowest), highest)
        low = node.child + (directions[node.column] < 0)
        high = 2 * node.child + 1 - low
        if directions[node.column] and spans[low, 2] > spans[high, 0]:
            middle = spans[low, 1] / 2 + spans[high, 1] / 2
            middle = min(max(middle, spans[high, 0]), spans[low, 2])
            spans[low, 0], spans[low, 2] = min(spans[low, 0], middle), middle
            spans[high, 0], spans[high, 2] = middle, max(spans[high, 2], middle)
