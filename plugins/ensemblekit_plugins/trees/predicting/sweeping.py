"""Prediction for many rows of small trees: every split is applied to a whole vector of rows.

Each row carries its region in one byte, so a split is two comparisons and a select for 64 rows.
"""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack
from ensemblekit_plugins.kernels.vectors import Vector, load, repeat, store, where
from ensemblekit_plugins.trees.encoding import encode
from ensemblekit_plugins.trees.predicting.planes import ByteTrees, Planes

_ROWS = 256


def sweep(planes: Planes, matrix: ek.Array) -> ek.Floats:
    padded = -(-len(matrix) // _ROWS) * _ROWS
    # An odd number of cache lines apart, the planes do not evict one another.
    codes = aligned_zeros((len(planes.columns), padded + 64), np.uint8)
    encode(matrix, planes.codebook(matrix.dtype), codes, 0)
    totals = np.repeat(planes.start[:, None], padded, axis=1)
    _sweep(codes, planes.trees, totals)
    return np.ascontiguousarray(totals[:, : len(matrix)].T)


@inline
def _in_set(codes: Vector, members: Pointer, n_bytes: int) -> Vector:
    """One where a code's bit is set. Bytes are matched in turn, as vectors cannot index a table."""
    groups, matched = codes >> 3, repeat(np.uint8(0), _ROWS)
    for group in range(n_bytes):
        if members[group]:
            matched = where(groups == group, members[group], matched)
    return matched >> (codes & 7) & 1


@inline
def _regions(trees: ByteTrees, tree: int, codes: Pointer, plane_size: int) -> Vector:
    first, n_bytes = trees.first_splits[tree], trees.sets.shape[1]
    regions = repeat(np.uint8(0), _ROWS)
    for number in range(trees.first_splits[tree + 1] - first):
        split = trees.splits[np.uint64(first + number)]
        plane = load(at(codes, split.plane * plane_size), _ROWS)
        # Bytes leave this branch, not masks: without AVX-512 those would be taken apart bit by bit.
        if split.category_set >= 0:
            is_member = _in_set(plane, at(trees.sets, split.category_set * n_bytes), n_bytes)
            plane = is_member + 1 + split.missing_left & 1  # one where the row goes right
        moves = (regions == split.region) & (plane + split.missing_left > split.limit)
        regions = where(moves, number + 1, regions)
    return regions


@kernel
def _sweep(codes: ek.Array, trees: ByteTrees, totals: ek.Floats) -> None:
    """Add each tree's leaves to `totals`, (outputs, rows). Rows are padded to whole vectors."""
    regions, width, n_rows = on_stack(_ROWS, np.uint8), trees.values.shape[1], totals.shape[1]
    for first_row in range(0, n_rows, _ROWS):
        for tree in range(len(trees.first_splits) - 1):
            store(regions, _regions(trees, tree, at(codes, first_row), codes.shape[1]))
            first_region = trees.first_splits[tree] + tree
            for output in range(width):
                values = at(trees.values, first_region * width + output)
                sums = at(totals, (trees.columns[tree] + output) * n_rows + first_row)
                for row in range(_ROWS):
                    sums[row] += values[regions[row] * width]
