"""A large node's cells for every column, kept so that its larger child needs no tally.

The sums are exact, so a node's split is the same whether it is found from these or from its rows.
A histogram has a channel for every class, present or not.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros, hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, as_int, at
from ensemblekit_plugins.kernels.vectors import load, repeat, store
from ensemblekit_plugins.trees.growing.direct.cells import GRADIENT, HEAD, HESSIAN, Tallies
from ensemblekit_plugins.trees.growing.frontier import last_bin_up_to, random_fraction
from ensemblekit_plugins.trees.growing.state import Sapling, new_record, record

NO_HISTOGRAM = -1

_MOST_BYTES = 2**26
_MOST_HISTOGRAMS = 64
_LEAST_SHARE_OF_COLUMNS = 0.25
_ROWS_PER_BIN = 2  # in a smaller node, going through the bins costs more than tallying the rows
_ROWS_PER_BIN_AT_RANDOM = 1  # a random cut only adds the bins up

_JOB = record(integers="node sibling n_free")


class Histograms(NamedTuple):
    job: Record
    pool: ek.Floats  # (histograms, bins of all columns, cell)
    first_bins: ek.Integers  # where each column starts in a histogram, and where the last ends
    free: ek.Integers
    least_rows: int
    board: ek.Array


def new_histograms(tree: Sapling, cell_size: int, is_sparse: bool, board: ek.Array) -> Histograms:
    first_bins = np.append(0, np.cumsum(tree.columns["n_bins"] + 1))
    n_bins, share = int(first_bins[-1]), tree.settings["max_features"] / len(tree.columns)
    count = min(_MOST_HISTOGRAMS, _MOST_BYTES // (n_bins * cell_size * 8))
    count *= share >= _LEAST_SHARE_OF_COLUMNS and not is_sparse
    rows_per_bin = _ROWS_PER_BIN_AT_RANDOM if tree.settings["random_splits"] else _ROWS_PER_BIN
    least_rows = max(64, int(rows_per_bin * n_bins / tree.settings["max_features"]))
    pool = aligned_zeros((int(count), n_bins, cell_size), np.float64)
    return Histograms(new_record(_JOB), pool, first_bins, np.arange(count), least_rows, board)


@inline
def cells_of(tree: Sapling, kept: Histograms, node: int, column: int) -> Pointer:
    first = tree.drafts[node].histogram * kept.pool.shape[1] + kept.first_bins[column]
    return at(kept.pool, first * kept.pool.shape[2])


@hot_loop
def recall(tree: Sapling, work: Tallies, kept: Histograms, node: int, column: int) -> int:
    """What `tally` does, from the node's histogram."""
    source, size = cells_of(tree, kept, node, column), kept.pool.shape[2]
    about, present, count = tree.columns[column], at(work.present, 0), 0
    if tree.settings.random_splits and not about.is_category:
        return _recall_at_random(tree, work, source, size, column)
    for code in range(about.n_bins + 1):
        present[count] = code
        count += source[code * size + HESSIAN] > 0
    if count < 2:
        return 0
    cells, own_size = at(work.cells, 0), work.node.cell_size
    if size == HEAD:
        for first in range(0, (about.n_bins + 1) * HEAD, HEAD):
            store(at(cells, first), load(at(source, first), HEAD))
        return count
    for place in range(count):
        code = as_int(present[place])
        _copy_cell(work, at(source, code * size), at(cells, code * own_size), size)
    return count


@subroutine
def _recall_at_random(tree: Sapling, work: Tallies, source: Pointer, size: int, column: int) -> int:
    """The bins on each side of a random cut become one."""
    present, missing = at(work.present, 0), tree.columns[column].n_bins
    low, high, has_missing = 0, missing - 1, source[missing * size + HESSIAN] > 0
    while low < missing and source[low * size + HESSIAN] == 0:
        low += 1
    while high > low and source[high * size + HESSIAN] == 0:
        high -= 1
    if low > high or (low == high and not has_missing):
        return 0
    cut, count = last_bin_up_to(tree, column, low, high, random_fraction(tree)), 0
    for code, start, stop in (
        (cut, low, cut),
        (cut + 1, cut + 1, high),
        (missing, missing, missing - 1 + has_missing),
    ):
        if start <= stop:
            for first in range(0, size, 4):
                sums = repeat(0.0, 4)
                for other in range(start, stop + 1):
                    sums = sums + load(at(source, other * size + first), 4)
                store(at(work.left, first), sums)
            _copy_cell(work, at(work.left, 0), at(work.cells, code * work.node.cell_size), size)
            present[count], count = code, count + 1
    return count


@inline
def _copy_cell(work: Tallies, source: Pointer, cell: Pointer, size: int) -> None:
    """The node has channels only for the classes that are in it, and none if those are two."""
    if size == HEAD or work.outputs.shape[1]:
        for first in range(0, size, 4):
            store(at(cell, first), load(at(source, first), 4))
        return
    class_of = at(work.class_of, 0)
    store(cell, load(source, HEAD))
    if work.node.n_channels == 0:
        cell[GRADIENT] = -source[HEAD + max(class_of[0], class_of[1])]
    for channel in range(work.node.n_channels):
        cell[HEAD + channel] = source[HEAD + class_of[channel]]
