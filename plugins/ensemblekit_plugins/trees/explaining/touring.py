"""Trees as one list of stops in depth-first order, each with all that does not depend on a row."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel, subroutine
from ensemblekit_plugins.kernels.primitives import as_int
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET
from ensemblekit_plugins.trees.predicting.forest import Forest

STOP = np.dtype(
    [
        # The node, as in NODE.
        ("threshold", "f8"),
        ("column", "i4"),
        ("category_set", "i4"),
        ("leaf", "i4"),
        ("missing_left", "?"),
        # The branch that leads to it.
        ("is_left", "?"),
        ("share", "f8"),  # of the parent's weight
        ("owner", "i4"),  # of the parent's column
        ("level", "i4"),
        ("earlier", "i4"),  # the level of the last branch above with the same owner, or 0
        # What is below it.
        ("size", "i4"),
        ("outputs", "i8"),  # bit i % 64 is set if a leaf adds to output i
    ],
    align=True,
)
TREE = np.dtype([("root", "i8"), ("first_column", "i8"), ("most_owners", "i8")])


class Tour(NamedTuple):
    stops: ek.Array
    trees: ek.Array
    sets: ek.Array
    leaf_values: ek.Floats


def plan_tour(forest: Forest, owners: ek.Integers) -> tuple[Tour, ek.Floats]:
    """The tour, and the forest's mean prediction."""
    trees, first_columns, start, sets, first_sets = forest
    values = forest.leaf_values()
    tour = Tour(
        np.zeros(2 * len(values) - len(trees), STOP), np.zeros(len(trees), TREE), sets, values
    )
    owners, base, root = owners.astype(np.int64), start.copy(), 0
    work = np.empty((3, max(len(tree.nodes) for tree in trees)), np.int64)
    last_level = np.zeros(owners.max() + 1, np.int64)
    for index, (tree, first) in enumerate(zip(trees, first_columns, strict=True)):
        stops, reach = tour.stops[root : root + len(tree.nodes)], np.ones(len(tree.nodes))
        firsts = (first_sets[index], (root + index) // 2)
        _place_nodes(tree.nodes, owners, firsts, values, work, reach, stops)
        tour.trees[index] = root, first, _link_owners(stops, work, last_level)
        is_leaf = tree.nodes["column"] == LEAF
        leaves = tree.leaf_values[tree.nodes["child"][is_leaf]]
        base[first : first + values.shape[1]] += (reach[is_leaf, None] * leaves).sum(axis=0)
        root += len(stops)
    return tour, base


@subroutine
def _measure_subtrees(nodes: ek.Array, values: ek.Floats, first_leaf: int, work: ek.Array) -> None:
    sizes, outputs = work[0], work[1]
    for index in range(len(nodes) - 1, -1, -1):
        child = nodes[index].child
        if nodes[index].column == LEAF:
            sizes[index], outputs[index] = 1, 0
            for output in range(values.shape[1]):
                outputs[index] |= as_int(values[first_leaf + child, output] != 0) << (output & 63)
        else:
            sizes[index] = 1 + sizes[child] + sizes[child + 1]
            outputs[index] = outputs[child] | outputs[child + 1]


@kernel
def _place_nodes(
    nodes: ek.Array,
    owners: ek.Array,
    firsts: tuple[int, int],
    values: ek.Floats,
    work: ek.Array,
    reach: ek.Floats,
    stops: ek.Array,
) -> None:
    """Fill one tree's stops, and `reach` with each node's share of the root's weight."""
    first_set, first_leaf = firsts
    _measure_subtrees(nodes, values, first_leaf, work)
    sizes, outputs, places = work[0], work[1], work[2]
    places[0] = 0
    for index in range(len(nodes)):
        node, stop = nodes[index], stops[places[index]]
        stop.threshold, stop.column = node.threshold, node.column
        stop.category_set = NO_SET if node.category_set == NO_SET else first_set + node.category_set
        stop.missing_left, stop.size = node.missing_left != 0, sizes[index]
        stop.outputs = outputs[index]
        if node.column == LEAF:
            stop.leaf = first_leaf + node.child
            continue
        total = nodes[node.child].weight + nodes[node.child + 1].weight
        for side in range(2):
            child = node.child + side
            places[child] = places[index] + 1 + side * sizes[node.child]
            below = stops[places[child]]
            below.is_left, below.level, below.owner = side == 0, stop.level + 1, owners[node.column]
            below.share = nodes[child].weight / total if total > 0 else 0.5
            reach[child] = reach[index] * below.share


@kernel
def _link_owners(stops: ek.Array, work: ek.Array, last_level: ek.Array) -> int:
    """Set each stop's `earlier`, and return the most distinct owners on any path."""
    path, depth, count, most = work[0], 0, 0, 0
    for index in range(1, len(stops) + 1):
        while depth >= (stops[index].level if index < len(stops) else 1):
            left = stops[path[depth]]
            last_level[left.owner] = left.earlier
            depth, count = depth - 1, count - (left.earlier == 0)
        if index < len(stops):
            stop, depth = stops[index], depth + 1
            path[depth], stop.earlier = index, last_level[stop.owner]
            last_level[stop.owner] = depth
            count += stop.earlier == 0
            most = max(most, count)
    return most
