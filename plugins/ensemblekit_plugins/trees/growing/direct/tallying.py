"""Adding up a node's rows by the bins of one column.

The lowest bin is not tallied but gets what the others leave of the node's total. On sparse data
that is most of the rows, and at a random cut about half.
"""

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, as_int, at, count_bits, lowest_bit
from ensemblekit_plugins.kernels.vectors import (
    bits,
    convert,
    counting,
    largest,
    load,
    repeat,
    set_lanes_first,
    smallest,
    store,
    where,
)
from ensemblekit_plugins.trees.growing.direct.cells import CLASS, HEAD, HESSIAN, Tallies, add_cell
from ensemblekit_plugins.trees.growing.direct.sparse import Sparse, find_entries
from ensemblekit_plugins.trees.growing.frontier import last_bin_up_to, random_fraction
from ensemblekit_plugins.trees.growing.partition import gather_codes
from ensemblekit_plugins.trees.growing.state import Sapling

# Once a node has no more than this share of the rows, its codes are read row by row.
_SCATTERED = 32


@inline
def tally(tree: Sapling, work: Tallies, sparse: Sparse, rows: Pointer, column: int) -> int:
    """Fill the cells, list the occupied bins, and count those: zero for a constant column."""
    about, count, codes = tree.columns[column], work.node.n_rows, at(work.codes, 0)
    n_chosen, high = find_entries(work, sparse, rows, column)
    chosen, is_listed, low = at(work.chosen, 0), n_chosen < count, 0
    if not is_listed:
        low, high = read_codes(tree, work, rows, column)
    if low == high:
        return 0
    is_random = tree.settings.random_splits != 0 and not about.is_category
    if is_random and (is_listed or high == about.n_bins):
        n_chosen = n_chosen if is_listed else _list_above(codes, count, low, chosen)
        low, high, n_chosen = _cut_chosen_at_random(tree, work, column, low, n_chosen)
    elif not is_listed:
        if is_random:
            low = last_bin_up_to(tree, column, low, high, random_fraction(tree))
            high = low + 1
        n_chosen = _list_above(codes, count, low, chosen)
    n_present = _add_heads(work, n_chosen, low, high)
    if work.node.n_channels:
        _add_channels(work, rows, n_chosen, high if high == low + 1 else -1, n_present)
    return n_present


@inline
def read_codes(tree: Sapling, work: Tallies, rows: Pointer, column: int) -> tuple[int, int]:
    source, step, count = at(tree.codes, column * tree.codes.shape[1]), 1, work.node.n_rows
    if count * _SCATTERED <= work.blocks.shape[1]:
        source = at(work.blocks, work.block_offsets[column])
        step = work.blocks.shape[2] >> tree.code_size - 1
    return _copy_codes(rows, count, source, tree.code_size, step, at(work.codes, 0))


@hot_loop
def _copy_codes(
    rows: Pointer, count: int, source: Pointer, code_size: int, step: int, codes: Pointer
) -> tuple[int, int]:
    """Gather a column's codes, and return the least and the greatest."""
    lows = highs = gather_codes(source, code_size, repeat(rows[0], 8) * step)
    for first in range(0, count, 8):
        is_own = convert(counting(8), np.int32) < count - first
        own_rows = where(is_own, load(at(rows, first), 8), rows[0])
        some = gather_codes(source, code_size, own_rows * step)
        lows, highs = where(some < lows, some, lows), where(some > highs, some, highs)
        store(at(codes, first), some)
    return as_int(smallest(lows)), as_int(largest(highs))


@subroutine
def _cut_chosen_at_random(
    tree: Sapling, work: Tallies, column: int, low: int, n_chosen: int
) -> tuple[int, int, int]:
    """Keep the chosen rows that are missing or right of a random cut, the latter in one bin.

    Returns the last bin on the left, the highest code, and how many rows were kept.
    """
    codes, chosen, missing = at(work.codes, 0), at(work.chosen, 0), tree.columns[column].n_bins
    high = low
    for index in range(n_chosen):
        code = as_int(codes[chosen[index]])
        high = max(high, where(code == missing, low, code))
    last_left, n_kept = last_bin_up_to(tree, column, low, high, random_fraction(tree)), 0
    high = last_left + 1
    for index in range(n_chosen):
        place = chosen[n_kept] = chosen[index]
        n_kept += codes[place] > last_left
        codes[place] = code = where(codes[place] == missing, missing, last_left + 1)
        high = max(high, code)
    return last_left, high, n_kept


@inline
def _list_above(codes: Pointer, count: int, limit: int, chosen: Pointer) -> int:
    n_chosen = 0
    for first in range(0, count, 8):
        places = convert(counting(8), np.int32) + first
        is_chosen = bits((load(at(codes, first), 8) > limit) & (places < count))
        store(at(chosen, n_chosen), set_lanes_first(places, is_chosen))
        n_chosen += count_bits(is_chosen)
    return n_chosen


@hot_loop
def _add_heads(work: Tallies, n_chosen: int, low: int, high: int) -> int:
    """Add the chosen rows to the bins above `low`, list the occupied bins, and count those."""
    chosen, heads, codes = at(work.chosen, 0), at(work.gathered, 0), at(work.codes, 0)
    cells, occupied, size = at(work.cells, 0), at(work.occupied, 0), work.node.cell_size
    present, n_present, sums = at(work.present, 0), 2, repeat(0.0, HEAD)
    if high == low + 1:  # adding in a register is much faster than queueing for one cell
        for index in range(n_chosen):
            sums = sums + load(at(heads, chosen[index] * HEAD), HEAD)
        store(at(cells, high * size), sums)
        present[1] = high
    else:
        for index in range(n_chosen):
            place = as_int(chosen[index])
            code, head = as_int(codes[place]), load(at(heads, place * HEAD), HEAD)
            cell, occupied[code], sums = at(cells, code * size), 1, sums + head
            store(cell, load(cell, HEAD) + head)
        n_present = 1 + _take_marked(occupied, low, high, at(present, 1))
    store(at(cells, low * size), load(at(work.total, 0), HEAD) - sums)
    present[0] = low
    return n_present


@inline
def _take_marked(occupied: Pointer, low: int, high: int, marked: Pointer) -> int:
    count = 0
    for first in range(low & -64, high + 1, 64):
        found = bits(load(at(occupied, first), 64) > 0)
        store(at(occupied, first), repeat(np.uint8(0), 64))
        while found:
            marked[count] = first + lowest_bit(found)
            count, found = count + 1, found & (found - 1)
    return count


@hot_loop
def _add_channels(
    work: Tallies, rows: Pointer, n_chosen: int, only_code: int, n_present: int
) -> None:
    chosen, heads, codes = at(work.chosen, 0), at(work.gathered, 0), at(work.codes, 0)
    cells, outputs, present = at(work.cells, 0), at(work.outputs, 0), at(work.present, 0)
    size, width = work.node.cell_size, work.outputs.shape[1]
    for index in range(n_chosen):
        place = as_int(chosen[index])
        channels = at(cells, (as_int(codes[place]) if only_code < 0 else only_code) * size + HEAD)
        if width:
            add_cell(channels, at(outputs, rows[place] * width), width)
        else:
            channels[int(heads[place * HEAD + CLASS])] += heads[place * HEAD + HESSIAN]
    for first in range(HEAD, size, 4):
        left_over = load(at(work.total, first), 4)
        for index in range(1, n_present):
            left_over = left_over - load(at(cells, present[index] * size + first), 4)
        store(at(cells, present[0] * size + first), left_over)
