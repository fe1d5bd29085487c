"""A node's rows, gathered once and then added up by the bins of each column drawn.

A cell is whole numbers held as float64: a gradient, a hessian and a count, then a channel for each
output or for each class that the node has. One output or two classes need no channels.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, at, lowest_bit
from ensemblekit_plugins.kernels.vectors import bits, load, repeat, store
from ensemblekit_plugins.trees.growing.fixed_point import chunk_of, to_fixed
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.state import CHUNK, SAMPLE, Record, Sapling, record

SUM_LIMIT = 2.0**51
GRADIENT, HESSIAN, COUNT, CLASS = range(4)
HEAD = 4
# Once a node has no more than this share of the rows, its codes are read row by row.
_SCATTERED = 32

GATHERED = record("noise", "n_rows n_channels cell_size")


class Tallies(NamedTuple):
    node: Record
    blocks: ek.Array  # (blocks, rows, lanes) codes
    block_offsets: ek.Array  # where each column starts in those
    heads: ek.Floats  # (rows, HEAD)
    outputs: ek.Floats  # (rows, channels), for several outputs
    gathered: ek.Floats  # the heads of the node's rows, in order
    channel_of: ek.Array  # per class, or -1
    class_of: ek.Array  # per channel
    cells: ek.Floats  # a cell per bin; zero between uses
    occupied: ek.Array  # a byte per bin; likewise
    present: ek.Array  # (2, bins): the occupied bins, and room to sort them
    keys: ek.Array
    total: ek.Floats  # the node's cell
    left: ek.Floats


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
def gather(tree: Sapling, work: Tallies, node: int) -> None:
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
def tally(tree: Sapling, work: Tallies, node: int, column: int) -> int:
    """Add the node's rows to their bins' cells, list the occupied bins, and count those."""
    rows, count = rows_of(tree, 0, SAMPLE, node)
    n_rows, size = len(work.heads), work.node.cell_size
    codes, step = at(tree.bins.codes, column * n_rows), 1
    if count * _SCATTERED <= n_rows:
        codes, step = at(work.blocks, work.block_offsets[column]), work.blocks.shape[2]
    cells, occupied, gathered = at(work.cells, 0), at(work.occupied, 0), at(work.gathered, 0)
    by_class, width = size > HEAD and tree.task.n_classes > 0, work.outputs.shape[1]
    for place in range(count):
        row, head = np.int64(rows[place]), at(gathered, place * HEAD)
        code = np.int64(codes[row * step])
        cell, occupied[code] = at(cells, code * size), 1
        store(cell, load(cell, HEAD) + load(head, HEAD))
        if by_class:
            cell[HEAD + int(head[CLASS])] += head[HESSIAN]
        elif size > HEAD:
            add_cell(at(cell, HEAD), at(work.outputs, row * width), width)
    return _list_occupied(occupied, tree.bins.columns[column].n_bins + 1, at(work.present, 0))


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
