"""Prediction for many rows of small trees: every split is applied to a whole vector of rows.

Each row carries its region in one byte, so a split is two comparisons and a select for 64 rows.
"""

from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack
from ensemblekit_plugins.kernels.vectors import Vector, load, repeat, store, where
from ensemblekit_plugins.trees.encoding import Codebook
from ensemblekit_plugins.trees.predicting.planes import ByteTrees, Planes, code_of, code_rows
from ensemblekit_plugins.trees.predicting.shortcuts import Stored, stored_values

_ROWS = 256
_CODES_IN_CACHE = 2**19


def sweep(planes: Planes, matrix: ek.Array) -> ek.Floats:
    codes = _new_codes(planes, len(matrix))
    code_rows(matrix, planes.codebook(matrix.dtype), codes)
    return _answers(planes, codes, len(matrix))


def sweep_sparse(planes: Planes, matrix: Any) -> ek.Floats:
    """For a CSR array. The codes start as those of zero, so only stored values are looked up."""
    n_rows, codebook = matrix.shape[0], planes.codebook(np.dtype(np.float64))
    firsts, columns, values = stored_values(matrix)
    size = _ROWS * max(1, _CODES_IN_CACHE // (_ROWS * (len(planes.columns) + 1)))
    codes, blocks = _new_codes(planes, min(size, n_rows)), []
    for first in range(0, n_rows, size):
        codes[:], stored = planes.zero_codes, (firsts[first : first + size + 1], columns, values)
        _code_stored(stored, planes.firsts, codebook, codes)
        blocks.append(_answers(planes, codes, min(size, n_rows - first)))
    return np.concatenate(blocks)


def _padded(n_rows: int) -> int:
    return -(-n_rows // _ROWS) * _ROWS


def _new_codes(planes: Planes, n_rows: int) -> ek.Array:
    # An odd number of cache lines apart, the planes do not evict one another.
    return aligned_zeros((len(planes.columns), _padded(n_rows) + 64), np.uint8)


def _answers(planes: Planes, codes: ek.Array, n_rows: int) -> ek.Floats:
    totals = np.repeat(planes.start[:, None], _padded(n_rows), axis=1)
    _sweep(codes, planes.trees, totals)
    return np.ascontiguousarray(totals[:, :n_rows].T)


@kernel
def _code_stored(stored: Stored, first_planes: ek.Array, book: Codebook, codes: ek.Array) -> None:
    firsts, columns, values = stored
    for row in range(len(firsts) - 1):
        for index in range(firsts[row], firsts[row + 1]):
            planes = at(first_planes, min(at(columns, 0)[index], len(first_planes) - 2))
            for plane in range(planes[0], planes[1]):
                coder, value = book.coders[np.uint64(plane)], at(values, 0)[index]
                code = code_of(value, at(book.edges, coder.first), coder.levels)
                at(codes, plane * codes.shape[1])[row] = code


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
