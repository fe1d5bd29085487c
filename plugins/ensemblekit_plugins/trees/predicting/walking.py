"""Prediction by walking down trees on raw floats: for deep trees, and for a few rows.

One walk is a chain of loads that each wait for the last. So many walks, of a row and a tree each,
take a step in turn, without a branch on the data, and the CPU overlaps them.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_WALKS = 1024

# A place is the index of a fork, or the complement of the index of a leaf.
FORK = np.dtype(
    [
        ("threshold", "f8"),
        ("left", "i4"),
        ("right", "i4"),
        ("column", "u4"),
        ("if_missing", "i4"),
    ]
)
# On a category, the threshold is NaN, `left` is the node's set, and `right` is where that leads.


class Leaves(NamedTuple):
    """Leaf `i` adds `values[i]` to the output, from column `columns[i]` on."""

    values: ek.Floats
    columns: ek.Array


@kernel
def pack_forks(nodes: ek.Array, places: ek.Array, first_set: int, forks: ek.Array) -> None:
    """Copy a tree's splits into `forks`, given the place of each of its nodes."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node.column != LEAF:
            fork = forks[places[index]]
            fork.threshold, fork.column = node.threshold, node.column
            fork.left, fork.right = places[node.child], places[node.child + 1]
            fork.if_missing = fork.left if node.missing_left else fork.right
            if node.category_set != NO_SET:
                fork.right = fork.right if node.missing_left else fork.left
                fork.threshold, fork.left = np.nan, first_set + node.category_set


@inline
def _step(forks: ek.Array, sets: ek.Array, place: int, matrix: ek.Array, row: int) -> int:
    fork = forks[np.uint64(place)]
    value, threshold = np.float64(matrix[np.uint64(row), fork.column]), fork.threshold
    if threshold != threshold:
        level = int(value) if 0 <= value < 8 * sets.shape[1] else -1
        is_member = level >= 0 and sets[np.uint32(fork.left), level >> 3] >> (level & 7) & 1 != 0
        return int(where(is_member, fork.right, fork.if_missing))
    return int(
        where(value > threshold, fork.right, where(value == value, fork.left, fork.if_missing))
    )


@inline
def _walk_all(
    forks: ek.Array, sets: ek.Array, matrix: ek.Array, walks: Pointer, count: int, places: Pointer
) -> None:
    """Advance `places[walk]` to a leaf. Each of `walks` is a row over a walk's number."""
    while count:
        unfinished = 0
        for index in range(count):
            walk = walks[index]
            place = _step(forks, sets, places[walk & 0xFFFF], matrix, walk >> 16)
            places[walk & 0xFFFF], walks[unfinished] = place, walk
            unfinished += place >= 0
        count = unfinished


@kernel
def walk(
    matrix: Strided,
    forks: ek.Array,
    sets: ek.Array,
    roots: ek.Array,
    values: ek.Floats,
    columns: ek.Array,
    start: ek.Floats,
    out: ek.Floats,
) -> None:
    """Set each row of `out` to `start` plus its leaves, in the order of the trees."""
    walks, places = on_stack(_WALKS, np.int64), on_stack(_WALKS, np.int32)
    n_rows, n_outputs, width = len(matrix), len(start), values.shape[1]
    for row in range(n_rows):
        for output in range(n_outputs):
            at(out, row * n_outputs)[output] = start[output]
    rows_at_once = max(1, min(n_rows, _WALKS))
    for first_tree in range(0, len(roots), _WALKS // rows_at_once):
        n_trees = min(_WALKS // rows_at_once, len(roots) - first_tree)
        for first_row in range(0, n_rows, rows_at_once):
            last_row, count, number = min(first_row + rows_at_once, n_rows), 0, 0
            for row in range(first_row, last_row):
                for tree in range(first_tree, first_tree + n_trees):
                    places[number], walks[count] = at(roots, 0)[tree], row << 16 | number
                    count, number = count + (places[number] >= 0), number + 1
            _walk_all(forks, sets, matrix, walks, count, places)
            number = 0
            for row in range(first_row, last_row):
                for _ in range(n_trees):
                    leaf, number = ~np.int64(places[number]), number + 1
                    totals = at(out, row * n_outputs + at(columns, 0)[leaf])
                    totals[0] += at(values, leaf * width)[0]
                    for output in range(1, width):
                        totals[output] += at(values, leaf * width)[output]
