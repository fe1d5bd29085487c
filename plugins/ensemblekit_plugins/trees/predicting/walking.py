"""Prediction by walking down trees on raw floats: for deep trees, and for a few rows.

One walk is a chain of loads that each wait for the last. So many walks, of a row and a tree each,
take a step in turn, without a branch on the data, and the CPU overlaps them.
"""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, hot_loop, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack, prefetch
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_WALKS = 256
_BOTH_LISTS = 2 * _WALKS
# Rows stay in the cache for all the trees, and a tree for all of these rows.
_CELLS_AT_ONCE = 2**17

# A place is the index of a fork, or the complement of the index of a leaf. A fork leads on to
# `places[0]` for a value up to the threshold, `places[1]` above it, and `places[2]` for none.
# On a category the threshold is NaN, `places[0]` is the set, and `places[1]` is for its levels.
FORK = np.dtype([("threshold", "f8"), ("column", "u4"), ("places", "i4", 3)])


@kernel
def pack_forks(
    nodes: ek.Array, first_fork: int, first_leaf: int, first_set: int, forks: ek.Array, room: ek.Array
) -> int:
    """Copy a tree's splits into `forks`, and return the place of its root."""
    next_fork = first_fork + len(nodes) // 2
    for index in range(len(nodes) - 1, -1, -1):
        node = nodes[index]
        if node.column == LEAF:
            room[index] = ~(first_leaf + node.child)
            continue
        room[index] = next_fork = next_fork - 1
        fork, left, right = forks[next_fork], room[node.child], room[node.child + 1]
        places = at(fork.places, 0)
        fork.threshold, fork.column = node.threshold, node.column
        places[0], places[1], places[2] = left, right, left if node.missing_left else right
        if node.category_set != NO_SET:
            fork.threshold = np.nan
            places[0], places[1] = first_set + node.category_set, right if node.missing_left else left
    return int(room[0])


@inline
def _step(forks: ek.Array, sets: ek.Array, place: int, matrix: ek.Array, row: int) -> int:
    fork = forks[np.uint64(place)]
    value, places = np.float64(matrix[np.uint64(row), fork.column]), at(fork.places, 0)
    way = (value > fork.threshold) + 2 * (value != value)
    if sets.size and fork.threshold != fork.threshold:
        level = int(where(abs(value) < 8 * sets.shape[1], value, -1.0))
        members = at(sets, places[0] * sets.shape[1])[max(level, 0) >> 3]
        way = 2 - (members >> (level & 7) & (level >= 0))
    return np.int64(places[way])  # type: ignore[return-value]


@hot_loop
def _walk_all(
    forks: ek.Array, sets: ek.Array, matrix: ek.Array, walks: Pointer, count: int, ends: Pointer
) -> None:
    """Take walks to their leaves. Each is one word: its place, its row, and its index in `ends`."""
    # Writing the unfinished ones elsewhere spares the loads from waiting on those stores.
    unfinished = at(walks, _WALKS)
    while count:
        n_unfinished = 0
        for index in range(count):
            walk = walks[index]
            place = _step(forks, sets, walk >> 32, matrix, walk >> 8 & 0xFFFFFF)
            prefetch(at(forks, place))
            ends[walk & 0xFF], unfinished[n_unfinished] = place, place << 32 | walk & 0xFFFFFFFF
            n_unfinished += place >= 0
        walks, unfinished, count = unfinished, walks, n_unfinished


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
    """Set each row of `out` to `start` plus its leaves, in the order of the trees.

    Leaf `i` adds `values[i]` to the row from column `columns[i]` on.
    """
    walks, ends = on_stack(_BOTH_LISTS, np.int64), on_stack(_WALKS, np.int32)
    n_outputs, width = len(start), values.shape[1]
    for row in range(len(out)):
        for output in range(n_outputs):
            at(out, row * n_outputs)[output] = start[output]
    block = max(4 * _WALKS, _CELLS_AT_ONCE // max(1, matrix.shape[1]))
    for first_in_block in range(0, len(out), block):
        rows = matrix[first_in_block : first_in_block + block]
        rows_at_once = min(len(rows), _WALKS)
        for first_tree in range(0, len(roots), _WALKS // rows_at_once):
            trees = range(first_tree, min(first_tree + _WALKS // rows_at_once, len(roots)))
            for first_row in range(0, len(rows), rows_at_once):
                tile, count, index = range(first_row, min(first_row + rows_at_once, len(rows))), 0, 0
                for row in tile:
                    for tree in trees:
                        ends[index] = root = np.int64(at(roots, 0)[tree])
                        walks[count] = root << 32 | row << 8 | index
                        count, index = count + (root >= 0), index + 1
                _walk_all(forks, sets, rows, walks, count, ends)
                index = 0
                for row in tile:
                    for _ in trees:
                        leaf, index = ~np.int64(ends[index]), index + 1
                        totals = at(out, (first_in_block + row) * n_outputs + at(columns, 0)[leaf])
                        totals[0] += at(values, leaf * width)[0]
                        for output in range(1, width):
                            totals[output] += at(values, leaf * width)[output]
