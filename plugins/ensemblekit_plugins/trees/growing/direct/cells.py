"""The direct search's memory.

A cell is whole numbers held as float64. Its head is a gradient, a hessian and a count. A channel
follows for each output, or each class that the node has. One output or two classes need none.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    Record,
    address_of,
    as_int,
    at,
    pointer_to,
)
from ensemblekit_plugins.kernels.vectors import load, repeat, store
from ensemblekit_plugins.trees.growing.state import record

SUM_LIMIT = 2.0**51
GRADIENT, HESSIAN, COUNT, CLASS = range(4)
HEAD = 4

GATHERED = record("noise channel_share", "n_rows n_channels cell_size by_entropy")


class Tallies(NamedTuple):
    node: Record
    blocks: ek.Array  # (blocks, rows, lanes) codes, as bytes; none for a sparse table
    block_offsets: ek.Array  # where each column starts in those
    heads: ek.Floats  # (rows, HEAD)
    outputs: ek.Floats  # (rows, channels), for several outputs
    gathered: ek.Floats  # the heads of the node's rows, in order
    codes: ek.Array  # one column's, in the same order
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


@inline
def code_at(first_byte: Pointer, code_size: int, row: int) -> int:
    if code_size == 1:
        return as_int(first_byte[row])
    return as_int(pointer_to(address_of(first_byte), np.uint16)[row])


@inline
def add_cell(target: Pointer, source: Pointer, size: int) -> None:
    for first in range(0, size, 4):
        store(at(target, first), load(at(target, first), 4) + load(at(source, first), 4))


@inline
def clear_cell(cell: Pointer, size: int) -> None:
    store(cell, repeat(0.0, 4))
    for first in range(4, size, 4):
        store(at(cell, first), repeat(0.0, 4))
