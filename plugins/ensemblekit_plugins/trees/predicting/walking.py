"""Prediction by walking down trees on raw floats. It suits any trees.

One walk is a chain of loads that each wait for the last. So many walks, of a row and a tree each,
take a step in turn, without a branch on the data, and the CPU overlaps them.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, hot_loop, inline, kernel
from ensemblekit_plugins.kernels.buffers import CACHE_LINE
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    Record,
    address_of,
    as_int,
    at,
    atomic_load,
    on_stack,
    pointer_to,
)
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET
from ensemblekit_plugins.trees.predicting.forest import Forest, narrowed

WALKS = 256
BOTH_LISTS = 2 * WALKS
_FORKS_IN_CACHE = 2**17

# A place is the index of a fork, or the complement of the index of a leaf. A fork leads on to
# `places[0]` for a value up to the threshold, `places[1]` above it, and `places[2]` for none.
# On a category the threshold is NaN, `places[0]` is the set, and `places[1]` is for its levels.
FORK = np.dtype([("threshold", "f8"), ("column", "u4"), ("places", "i4", 3)])


class Paths(NamedTuple):
    """Leaf `i` adds `values[i]` to a row's answer, from column `columns[i]` on."""

    forks: ek.Array
    sets: ek.Array
    roots: ek.Array
    values: ek.Floats
    columns: ek.Array
    start: ek.Floats


def lay_out_paths(forest: Forest) -> Paths:
    n_leaves = [len(tree.leaf_values) for tree in forest.trees]
    forks = np.empty(sum(n_leaves) - len(n_leaves), FORK)
    roots, room = np.empty(len(n_leaves), np.int32), np.empty(2 * max(n_leaves), np.int32)
    first_leaf = 0
    for index, tree in enumerate(forest.trees):
        firsts = first_leaf - index, first_leaf, forest.first_sets[index]
        roots[index] = _pack_forks(tree.nodes, *firsts, forks, room)
        first_leaf += n_leaves[index]
    values, columns = narrowed(forest.leaf_values(), np.repeat(forest.first_columns, n_leaves))
    return Paths(forks, forest.sets, roots, values, columns, forest.start)


@kernel
def _pack_forks(
    nodes: ek.Array,
    first_fork: int,
    first_leaf: int,
    first_set: int,
    forks: ek.Array,
    room: ek.Array,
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
            places[0], places[1] = (
                first_set + node.category_set,
                right if node.missing_left else left,
            )
    return int(room[0])


@inline
def way_on(fork: Record, sets: ek.Array, value: float, is_plain: bool) -> int:
    if is_plain:
        return as_int(value > fork.threshold)
    if sets.size and fork.threshold != fork.threshold:
        level = int(where(abs(value) < 8 * sets.shape[1], value, -1.0))
        members = at(sets, at(fork.places, 0)[0] * sets.shape[1])[max(level, 0) >> 3]
        return as_int(2 - (members >> (level & 7) & (level >= 0)))
    return as_int((value > fork.threshold) + 2 * (value != value))


class Walks(NamedTuple):
    """Each of the `pending` is one word: a place over an index into `rows` and `ends`."""

    pending: Pointer
    rows: Pointer  # the address of each walk's row
    ends: Pointer


@inline
def _advance(
    forks: ek.Array, sets: ek.Array, matrix: ek.Array, walks: Walks, count: int, is_plain: bool
) -> None:
    # Writing the unfinished ones elsewhere spares the loads from waiting on those stores.
    pending, unfinished = walks.pending, at(walks.pending, WALKS)
    step = 1 if is_plain else matrix.strides[1] // matrix.itemsize
    while count:
        n_unfinished = 0
        for number in range(count):
            word = np.uint64(pending[number])
            fork, index = forks[word >> np.uint64(32)], as_int(np.uint32(word))
            value = pointer_to(walks.rows[index], matrix.dtype)[fork.column * step]
            place = as_int(at(fork.places, 0)[way_on(fork, sets, np.float64(value), is_plain)])
            walks.ends[index], unfinished[n_unfinished] = place, place << 32 | index
            n_unfinished += 1 + (place >> 63)
        pending, unfinished, count = unfinished, pending, n_unfinished


@hot_loop
def walk_all(
    forks: ek.Array, sets: ek.Array, matrix: ek.Array, walks: Walks, count: int, is_plain: bool
) -> None:
    """Take the pending walks to their leaves. The constant gives plain rows a loop of their own."""
    if is_plain:
        _advance(forks, sets, matrix, walks, count, True)
    else:
        _advance(forks, sets, matrix, walks, count, False)


@inline
def _is_plain(matrix: ek.Array) -> bool:
    """Whether each row's cells are side by side, and none is missing."""
    if matrix.strides[1] != matrix.itemsize:
        return False
    n_missing = 0
    for row in range(len(matrix)):
        cells = at(matrix, row * (matrix.strides[0] // matrix.itemsize))
        for column in range(matrix.shape[1]):
            n_missing += cells[column] != cells[column]
    return n_missing == 0


@inline
def _fetch(array: ek.Array, first: int, stop: int) -> None:
    """Stream items into the cache, which is many times faster than missing them one by one."""
    start = address_of(at(array, first)) + 7 & -8
    for address in range(start, address_of(at(array, stop)) - 7, CACHE_LINE):
        atomic_load(pointer_to(address, np.int64))  # a load that stays; prefetches may be dropped


@hot_loop
def add_leaves(
    ends: Pointer, shape: tuple[int, int], values: ek.Floats, columns: Pointer, out: ek.Floats
) -> None:
    """`ends` holds the leaves of `shape` rows by trees."""
    (n_rows, n_trees), width, n_outputs = shape, values.shape[1], out.shape[1]
    for row in range(n_rows):
        totals, leaves = at(out, row * n_outputs), at(ends, row * n_trees)
        if n_outputs == 1:
            total = totals[0]
            for tree in range(n_trees):
                total += at(values, ~as_int(leaves[tree]))[0]
            totals[0] = total
            continue
        for tree in range(n_trees):
            leaf = ~as_int(leaves[tree])
            totals[columns[leaf]] += at(values, leaf * width)[0]
            for output in range(1, width):
                totals[columns[leaf] + output] += at(values, leaf * width)[output]


@kernel
def walk(paths: Paths, matrix: Strided, out: ek.Floats) -> None:
    """Set each row of `out` to the start plus its leaves, in the order of the trees."""
    forks, sets, roots, values, columns, start = paths
    pending, rows = on_stack(BOTH_LISTS, np.int64), on_stack(WALKS, np.int64)
    walks = Walks(pending, rows, on_stack(WALKS, np.int32))
    for row in range(len(out)):
        for output in range(len(start)):
            at(out, row * len(start))[output] = start[output]
    # Looking for missing values pays only if the walks will read as many cells.
    is_plain = not sets.size and matrix.shape[1] < 8 * len(roots) and _is_plain(matrix)
    rows_at_once = max(1, min(len(out), WALKS))
    for first_tree in range(0, len(roots), WALKS // rows_at_once):
        stop_tree = min(first_tree + WALKS // rows_at_once, len(roots))
        first, stop = roots[first_tree], roots[stop_tree] if stop_tree < len(roots) else len(forks)
        if first >= 0 and stop - first < min(32 * len(out), _FORKS_IN_CACHE):
            _fetch(forks, first, stop)
            _fetch(
                values, (first + first_tree) * values.shape[1], (stop + stop_tree) * values.shape[1]
            )
            _fetch(columns, first + first_tree, stop + stop_tree)
        for first_row in range(0, len(out), rows_at_once):
            n_rows, count, index = min(rows_at_once, len(out) - first_row), 0, 0
            for row in range(first_row, first_row + n_rows):
                address = address_of(at(matrix, 0)) + row * matrix.strides[0]
                for tree in range(first_tree, stop_tree):
                    walks.ends[index] = root = as_int(at(roots, 0)[tree])
                    pending[count], rows[index] = root << 32 | index, address
                    count, index = count + (root >= 0), index + 1
            walk_all(forks, sets, matrix, walks, count, is_plain)
            shape = n_rows, stop_tree - first_tree
            add_leaves(walks.ends, shape, values, at(columns, 0), out[first_row:])
