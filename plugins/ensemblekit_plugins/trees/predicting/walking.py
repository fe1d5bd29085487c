"""Prediction by walking down trees on raw floats: for deep trees, and for a few rows.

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

_WALKS = 256
_BOTH_LISTS = 2 * _WALKS
_FORKS_IN_CACHE = 2**17

# A place is the index of a fork, or the complement of the index of a leaf. A fork leads on to
# `places[0]` for a value up to the threshold, `places[1]` above it, and `places[2]` for none.
# On a category the threshold is NaN, `places[0]` is the set, and `places[1]` is for its levels.
FORK = np.dtype([("threshold", "f8"), ("column", "u4"), ("places", "i4", 3)])


@kernel
def pack_forks(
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


class _Rows(NamedTuple):
    cells: Pointer
    row_step: int
    column_step: int


@inline
def _step(fork: Record, sets: ek.Array, rows: _Rows, first_cell: int) -> int:
    value, places = (
        np.float64(rows.cells[first_cell + fork.column * rows.column_step]),
        at(fork.places, 0),
    )
    way = (value > fork.threshold) + 2 * (value != value)
    if sets.size and fork.threshold != fork.threshold:
        level = int(where(abs(value) < 8 * sets.shape[1], value, -1.0))
        members = at(sets, places[0] * sets.shape[1])[max(level, 0) >> 3]
        way = 2 - (members >> (level & 7) & (level >= 0))
    return as_int(places[way])


@hot_loop
def _walk_all(
    forks: ek.Array, sets: ek.Array, rows: _Rows, walks: Pointer, count: int, ends: Pointer
) -> None:
    """Take walks to their leaves. Each is one word: its place, its row, and its index in `ends`."""
    # Writing the unfinished ones elsewhere spares the loads from waiting on those stores.
    unfinished = at(walks, _WALKS)
    while count:
        n_unfinished = 0
        for index in range(count):
            walk = walks[index]
            fork, row = forks[np.uint64(walk) >> np.uint64(32)], walk >> 8 & 0xFF
            place = _step(fork, sets, rows, row * rows.row_step)
            ends[walk & 0xFF], unfinished[n_unfinished] = place, place << 32 | walk & 0xFFFF
            n_unfinished += place >= 0
        walks, unfinished, count = unfinished, walks, n_unfinished


@inline
def _fetch(array: ek.Array, first: int, stop: int) -> None:
    """Stream items into the cache, which is many times faster than missing them one by one."""
    start = address_of(at(array, first)) + 7 & -8
    for address in range(start, address_of(at(array, stop)) - 7, CACHE_LINE):
        atomic_load(pointer_to(address, np.int64))  # a load that stays; prefetches may be dropped


@kernel
def walk(
    matrix: Strided,
    out: ek.Floats,
    forks: ek.Array,
    sets: ek.Array,
    roots: ek.Array,
    values: ek.Floats,
    columns: ek.Array,
    start: ek.Floats,
) -> None:
    """Set each row of `out` to `start` plus its leaves, in the order of the trees.

    Leaf `i` adds `values[i]` to the row from column `columns[i]` on.
    """
    walks, ends = on_stack(_BOTH_LISTS, np.int64), on_stack(_WALKS, np.int32)
    (n_rows, n_outputs), width = out.shape, values.shape[1]
    steps = matrix.strides[0] // matrix.itemsize, matrix.strides[1] // matrix.itemsize
    for row in range(n_rows):
        for output in range(n_outputs):
            at(out, row * n_outputs)[output] = start[output]
    rows_at_once = max(1, min(n_rows, _WALKS))
    for first_tree in range(0, len(roots), _WALKS // rows_at_once):
        trees = range(first_tree, min(first_tree + _WALKS // rows_at_once, len(roots)))
        first_fork = roots[first_tree]
        stop = roots[trees.stop] if trees.stop < len(roots) else len(forks)
        if first_fork >= 0 and stop - first_fork < min(32 * n_rows, _FORKS_IN_CACHE):
            _fetch(forks, first_fork, stop)
            _fetch(values, (first_fork + first_tree) * width, (stop + trees.stop) * width)
            _fetch(columns, first_fork + first_tree, stop + trees.stop)
        for first_row in range(0, n_rows, rows_at_once):
            tile, count, index = range(min(rows_at_once, n_rows - first_row)), 0, 0
            for row in tile:
                for tree in trees:
                    ends[index] = root = as_int(at(roots, 0)[tree])
                    walks[count] = root << 32 | row << 8 | index
                    count, index = count + (root >= 0), index + 1
            _walk_all(
                forks, sets, _Rows(at(matrix, first_row * steps[0]), *steps), walks, count, ends
            )
            index = 0
            for row in tile:
                for _ in trees:
                    leaf, index = ~as_int(ends[index]), index + 1
                    totals = at(out, (first_row + row) * n_outputs + at(columns, 0)[leaf])
                    totals[0] += at(values, leaf * width)[0]
                    for output in range(1, width):
                        totals[output] += at(values, leaf * width)[output]
