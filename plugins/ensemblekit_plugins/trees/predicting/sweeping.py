"""Prediction by sweeping: every split of a small tree is applied to a whole vector of rows.

Each row carries the number of the region that it is in, in one byte. Split `k` moves the rows of
its region that go right to region `k + 1`. That is two comparisons and a select for 64 rows.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack
from ensemblekit_plugins.kernels.vectors import Vector, load, repeat, store, where
from ensemblekit_plugins.trees.nodes import LEAF

ROWS = 256
MAX_LEAVES = 256
MISSING = 255

SWEEP = np.dtype(
    [
        ("plane", "u4"),  # the row of codes to read
        ("category_set", "i4"),
        ("region", "u1"),
        ("limit", "u1"),  # codes above this go right
        ("missing_left", "u1"),  # added to the codes first, which wraps MISSING round to zero
    ],
    align=True,
)


class Sweeps(NamedTuple):
    splits: ek.Array
    first_splits: ek.Array  # per tree, and one more; its regions start at this plus its number
    sets: ek.Array
    values: ek.Floats  # per region
    columns: ek.Array


@kernel
def number_regions(nodes: ek.Array, regions: ek.Array) -> None:
    """Each node's region, where the splits are applied in the order of their nodes."""
    regions[0] = n_splits = 0
    for index in range(len(nodes)):
        if nodes[index].column != LEAF:
            n_splits += 1
            regions[nodes[index].child], regions[nodes[index].child + 1] = regions[index], n_splits


@inline
def _in_set(codes: Vector, members: Pointer, n_bytes: int) -> Vector:
    """One where a code's bit is set. Bytes are matched in turn, as vectors cannot index a table."""
    groups, matched = codes >> 3, repeat(np.uint8(0), ROWS)
    for group in range(n_bytes):
        if members[group]:
            matched = where(groups == group, members[group], matched)
    return matched >> (codes & 7) & 1


@inline
def _regions(sweeps: Sweeps, tree: int, codes: Pointer, plane_size: int) -> Vector:
    first, n_bytes = sweeps.first_splits[tree], sweeps.sets.shape[1]
    regions = repeat(np.uint8(0), ROWS)
    for number in range(sweeps.first_splits[tree + 1] - first):
        split = sweeps.splits[np.uint64(first + number)]
        plane = load(at(codes, split.plane * plane_size), ROWS)
        # Bytes leave this branch, not masks: without AVX-512 those would be taken apart bit by bit.
        if split.category_set >= 0:
            is_member = _in_set(plane, at(sweeps.sets, split.category_set * n_bytes), n_bytes)
            plane = is_member + 1 + split.missing_left & 1  # one where the row goes right
        moves = (regions == split.region) & (plane + split.missing_left > split.limit)
        regions = where(moves, number + 1, regions)
    return regions


@kernel
def sweep(codes: ek.Array, sweeps: Sweeps, totals: ek.Floats) -> None:
    """Add each tree's leaves to `totals`, (outputs, rows). Rows are padded to whole vectors."""
    regions, width, n_rows = on_stack(ROWS, np.uint8), sweeps.values.shape[1], totals.shape[1]
    for first_row in range(0, n_rows, ROWS):
        for tree in range(len(sweeps.first_splits) - 1):
            store(regions, _regions(sweeps, tree, at(codes, first_row), codes.shape[1]))
            first_region = sweeps.first_splits[tree] + tree
            for output in range(width):
                values = at(sweeps.values, first_region * width + output)
                sums = at(totals, (sweeps.columns[tree] + output) * n_rows + first_row)
                for row in range(ROWS):
                    sums[row] += values[regions[row] * width]
