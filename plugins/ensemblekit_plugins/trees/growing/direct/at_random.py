"""The tally for extra trees: one random cut of a column needs no histogram."""

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline
from ensemblekit_plugins.kernels.primitives import Pointer, as_int, at, count_bits
from ensemblekit_plugins.kernels.vectors import (
    bits,
    convert,
    counting,
    gather,
    largest,
    load,
    repeat,
    set_lanes_first,
    smallest,
    store,
    where,
)
from ensemblekit_plugins.trees.growing.direct.cells import (
    CLASS,
    HEAD,
    HESSIAN,
    Tallies,
    add_cell,
    codes_of,
)
from ensemblekit_plugins.trees.growing.frontier import last_bin_up_to, random_fraction
from ensemblekit_plugins.trees.growing.state import Sapling


@hot_loop
def _copy_codes(
    rows: Pointer, count: int, codes: Pointer, step: int, copied: Pointer
) -> tuple[int, int]:
    """Gather a column's codes, and return the least and the greatest."""
    lows = highs = repeat(np.int32(codes[rows[0] * step]), 8)
    for first in range(0, count, 8):
        is_own = convert(counting(8), np.int32) < count - first
        some = convert(
            gather(codes, where(is_own, load(at(rows, first), 8), rows[0]) * step), np.int32
        )
        lows, highs = where(some < lows, some, lows), where(some > highs, some, highs)
        store(at(copied, first), some)
    return as_int(smallest(lows)), as_int(largest(highs))


@hot_loop
def _add_range(
    copied: Pointer, count: int, low: int, high: int, heads: Pointer, cell: Pointer, chosen: Pointer
) -> int:
    """Add the rows whose code is within a range to one cell. List their places, and count those."""
    n_chosen, sums = 0, repeat(0.0, HEAD)
    for first in range(0, count, 8):
        codes, places = load(at(copied, first), 8), convert(counting(8), np.int32) + first
        is_chosen = bits((codes >= low) & (codes <= high) & (places < count))
        store(at(chosen, n_chosen), set_lanes_first(places, is_chosen))
        n_chosen += count_bits(is_chosen)
    for index in range(n_chosen):
        sums = sums + load(at(heads, chosen[index] * HEAD), HEAD)
    store(cell, sums)
    return n_chosen


@inline
def tally_at_random(tree: Sapling, work: Tallies, rows: Pointer, column: int) -> int:
    """Like `tally`, but into two bins, either side of a random cut within the node's range."""
    count, size, missing = work.node.n_rows, work.node.cell_size, tree.bins.columns[column].n_bins
    copied, chosen, heads = at(work.copied_codes, 0), at(work.chosen, 0), at(work.gathered, 0)
    low, high = _copy_codes(rows, count, *codes_of(tree, work, column), copied)
    if low == high:
        return 0
    has_missing = high == missing
    if has_missing:
        high = low
        for place in range(count):
            high = max(high, where(copied[place] == missing, low, copied[place]))
    last_left = last_bin_up_to(tree, column, low, high, random_fraction(tree))
    present, n_present = at(work.present, 0), 1 + (low < high) + has_missing
    present[1], present[n_present - 1] = last_left + 1, missing if has_missing else last_left + 1
    present[0] = last_left
    # Every cell but the last is tallied, and that one gets what is left over.
    rest, width = at(work.cells, present[n_present - 1] * size), work.outputs.shape[1]
    add_cell(rest, at(work.total, 0), size)
    for index in range(n_present - 1):
        cell, bounds = (
            at(work.cells, present[index] * size),
            (last_left + 1, high) if index else (low, last_left),
        )
        n_chosen = _add_range(copied, count, *bounds, heads, cell, chosen)
        for choice in range(n_chosen if size > HEAD else 0):
            head = at(heads, chosen[choice] * HEAD)
            if width:
                add_cell(at(cell, HEAD), at(work.outputs, rows[chosen[choice]] * width), width)
            else:
                cell[HEAD + int(head[CLASS])] += head[HESSIAN]
        for first in range(0, size, 4):
            store(at(rest, first), load(at(rest, first), 4) - load(at(cell, first), 4))
    return int(n_present)
