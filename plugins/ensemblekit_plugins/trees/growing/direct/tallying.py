"""A node's rows, gathered once and then added up by the bins of each column drawn.

A cell is whole numbers held as float64: a gradient, a hessian and a count, then a channel for each
output or for each class that the node has. One output or two classes need no channels.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, at, count_bits, lowest_bit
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
from ensemblekit_plugins.trees.growing.fixed_point import chunk_of, to_fixed
from ensemblekit_plugins.trees.growing.frontier import random_fraction
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.state import CHUNK, SAMPLE, Sapling, record

SUM_LIMIT = 2.0**51
GRADIENT, HESSIAN, COUNT, CLASS = range(4)
HEAD = 4
COPIES = 4
# Once a node has no more than this share of the rows, its codes are read row by row.
_SCATTERED = 32

GATHERED = record("noise channel_share", "n_rows n_channels cell_size by_entropy")


class Tallies(NamedTuple):
    node: Record
    blocks: ek.Array  # (blocks, rows, lanes) codes
    block_offsets: ek.Array  # where each column starts in those
    heads: ek.Floats  # (rows, HEAD)
    outputs: ek.Floats  # (rows, channels), for several outputs
    gathered: ek.Floats  # the heads of the node's rows, in order
    copied_codes: ek.Array  # one column's, in the same order
    chosen: ek.Array  # places among those
    constant_spans: ek.Array  # (columns, 2): the rows of a node where each was found constant
    channel_of: ek.Array  # per class, or -1
    class_of: ek.Array  # per channel
    cells: ek.Floats  # a cell per bin; zero between uses
    occupied: ek.Array  # a byte per bin; likewise
    present: ek.Array  # (2, bins): the occupied bins, and room to sort them
    keys: ek.Array
    total: ek.Floats  # the node's cell
    left: ek.Floats


class _Cells(NamedTuple):
    cells: Pointer
    occupied: Pointer
    size: int
    by_class: bool
    copy_mask: int
    copy_size: int


@inline
def add_cell(target: Pointer, source: Pointer, size: int) -> None:
    for first in range(0, size, 4):
        store(at(target, first), load(at(target, first), 4) + load(at(source, first), 4))


@inline
def clear_cell(cell: Pointer, size: int) -> None:
    store(cell, repeat(0.0, 4))
    for first in range(4, size, 4):
        store(at(cell, first), repeat(0.0, 4))


@subroutine
def convert_rows(tree: Sapling, work: Tallies) -> tuple[float, float, float]:
    """Put every row in fixed point, and return the root's sums."""
    task, rules, n_rows = tree.task, tree.rules, len(work.heads)
    gradients = hessian_sum = count = 0.0
    for start in range(0, n_rows, CHUNK):
        values, hessians, weights, repeats = chunk_of(tree, start)
        for row in range(min(CHUNK, n_rows - start)):
            head, weight = at(work.heads, (start + row) * HEAD), weights[row]
            hessian = to_fixed(hessians[row] * rules.hessian_scale, weight, rules.refinement)
            head[HESSIAN] = max(hessian, 1.0 if weight > 0 else 0.0)
            head[COUNT] = np.rint(repeats[row] * rules.count_scale)
            head[CLASS] = values[row] if task.n_classes else 0.0
            for output in range(task.n_outputs):
                scaled = (values[output * n_rows + row] - task.center) * rules.gradient_scale
                head[GRADIENT] = to_fixed(scaled, weight, rules.refinement)
                if task.n_outputs > 1:
                    work.outputs[start + row, output] = head[GRADIENT]
            if task.n_classes:
                head[GRADIENT] = -head[HESSIAN] * (values[row] == 1)
            gradients += head[GRADIENT]
            hessian_sum, count = hessian_sum + head[HESSIAN], count + head[COUNT]
    return gradients, hessian_sum, count


@subroutine
def gather_node(tree: Sapling, work: Tallies, node: int) -> None:
    """Copy the node's rows side by side, and find its channels and their totals."""
    rows, count = rows_of(tree, 0, SAMPLE, node)
    gathered, sums = at(work.gathered, 0), repeat(0.0, HEAD)
    for place in range(count):
        head = load(at(work.heads, rows[place] * HEAD), HEAD)
        store(at(gathered, place * HEAD), head)
        sums = sums + head
    total, n_channels = at(work.total, 0), 0
    store(total, sums)
    if tree.task.n_classes > 2 or tree.settings.entropy:
        n_channels = _number_classes(tree, work, count)
    elif tree.task.n_outputs > 1:
        n_channels, width = tree.task.n_outputs, work.outputs.shape[1]
        clear_cell(at(total, HEAD), width)
        for place in range(count):
            add_cell(at(total, HEAD), at(work.outputs, rows[place] * width), width)
    # Two classes are scored by one of them, so each of many counts half.
    work.node.channel_share = 0.5 if tree.task.n_classes else 1.0
    work.node.by_entropy = tree.settings.entropy
    work.node.n_rows, work.node.n_channels = count, n_channels
    work.node.cell_size, work.node.noise = HEAD + (n_channels + 3) // 4 * 4, -1.0


@subroutine
def _number_classes(tree: Sapling, work: Tallies, count: int) -> int:
    """Give a channel to each class present. Deep in a tree those are few, however many exist."""
    channel_of, class_of = at(work.channel_of, 0), at(work.class_of, 0)
    totals, n_present = at(work.total, HEAD), 0
    for place in range(count):
        head = at(work.gathered, place * HEAD)
        label = int(head[CLASS])
        if channel_of[label] < 0:
            channel_of[label], class_of[n_present] = n_present, label
            store(at(totals, n_present), repeat(0.0, 4))
            n_present += 1
        head[CLASS] = channel_of[label]
        totals[channel_of[label]] += head[HESSIAN]
    for channel in range(n_present):
        channel_of[class_of[channel]] = -1
    if n_present > 2 or tree.settings.entropy:
        return n_present
    lower = 1.0 * (class_of[1] < class_of[0])
    for place in range(count):
        head = at(work.gathered, place * HEAD)
        head[GRADIENT] = -head[HESSIAN] * (head[CLASS] != lower)
    work.total[GRADIENT] = -totals[1 - int(lower)]
    return 0


@inline
def _codes_of(tree: Sapling, work: Tallies, column: int) -> tuple[Pointer, int]:
    """Where the node reads a column's codes from, and how far apart its rows are there."""
    if work.node.n_rows * _SCATTERED <= len(work.heads):
        return at(work.blocks, work.block_offsets[column]), work.blocks.shape[2]
    return at(tree.bins.codes, column * len(work.heads)), 1


@hot_loop
def _add_rows(
    rows: Pointer, count: int, codes: Pointer, step: int, heads: Pointer, into: _Cells
) -> None:
    cells, occupied, size, by_class, copy_mask, copy_size = into
    for place in range(count):
        code, head = np.int64(codes[rows[place] * step]), at(heads, place * HEAD)
        cell, occupied[code] = at(cells, (place & copy_mask) * copy_size + code * size), 1
        store(cell, load(cell, HEAD) + load(head, HEAD))
        if by_class:
            cell[HEAD + int(head[CLASS])] += head[HESSIAN]


@inline
def tally(tree: Sapling, work: Tallies, rows: Pointer, column: int) -> int:
    """Add the node's rows to their bins' cells, list the occupied bins, and count those."""
    count, size, n_codes = (
        work.node.n_rows,
        work.node.cell_size,
        tree.bins.columns[column].n_bins + 1,
    )
    (codes, step), width = _codes_of(tree, work, column), work.outputs.shape[1]
    cells, occupied, copy_size = at(work.cells, 0), at(work.occupied, 0), n_codes * size
    # Many rows in few bins would queue up for the same cell, so they take turns among copies.
    n_copies = COPIES if count > 4 * COPIES * n_codes else 1
    into = _Cells(cells, occupied, size, size > HEAD and not width, n_copies - 1, copy_size)
    _add_rows(rows, count, codes, step, at(work.gathered, 0), into)
    for place in range(count if width else 0):
        cell = at(cells, codes[rows[place] * step] * size + HEAD)
        add_cell(cell, at(work.outputs, rows[place] * width), width)
    for copy in range(1, n_copies):
        add_cell(cells, at(cells, copy * copy_size), copy_size)
        clear_cell(at(cells, copy * copy_size), copy_size)
    return _list_occupied(occupied, n_codes, at(work.present, 0))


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
    return np.int64(smallest(lows)), np.int64(largest(highs))  # type: ignore[return-value]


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
    low, high = _copy_codes(rows, count, *_codes_of(tree, work, column), copied)
    if low == high:
        return 0
    has_missing = high == missing
    if has_missing:
        high = low
        for place in range(count):
            high = max(high, where(copied[place] == missing, low, copied[place]))
    last_left = low + int(random_fraction(tree) * (high - low))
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
    return n_present


@inline
def _list_occupied(occupied: Pointer, n_bins: int, present: Pointer) -> int:
    count = 0
    for first in range(0, n_bins, 64):
        found = bits(load(at(occupied, first), 64) > 0)
        store(at(occupied, first), repeat(np.uint8(0), 64))
        while found:
            present[count] = first + lowest_bit(found)
            count, found = count + 1, found & (found - 1)
    return count
