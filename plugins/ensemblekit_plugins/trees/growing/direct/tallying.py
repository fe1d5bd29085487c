"""Adding up a node's rows by the bins of one column."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    as_int,
    at,
    lowest_bit,
)
from ensemblekit_plugins.kernels.vectors import (
    bits,
    load,
    repeat,
    store,
)
from ensemblekit_plugins.trees.growing.direct.cells import (
    CLASS,
    COPIES,
    HEAD,
    HESSIAN,
    Tallies,
    add_cell,
    clear_cell,
    codes_of,
)
from ensemblekit_plugins.trees.growing.state import Sapling


class _Cells(NamedTuple):
    cells: Pointer
    occupied: Pointer
    size: int
    by_class: bool
    copy_mask: int
    copy_size: int


@hot_loop
def _add_rows(
    rows: Pointer, count: int, codes: Pointer, step: int, heads: Pointer, into: _Cells
) -> None:
    cells, occupied, size, by_class, copy_mask, copy_size = into
    for place in range(count):
        code, head = as_int(codes[rows[place] * step]), at(heads, place * HEAD)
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
    (codes, step), width = codes_of(tree, work, column), work.outputs.shape[1]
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
