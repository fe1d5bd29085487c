"""Adding a node's rows into histograms. Most of a large fit's time is spent here."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    Record,
    address_of,
    as_int,
    at,
    pointer_to,
    prefetch,
)
from ensemblekit_plugins.kernels.vectors import evens, last, load, repeat, running_sum, store
from ensemblekit_plugins.trees.binning import MAX_LANES
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.pooled.cells import Histograms
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

# A little over 256, so that the lanes' cells for one bin do not compete for one cache set.
BYTE_LANE_CELLS = 264
_AHEAD = 24


@inline
def tally_of(work: Histograms, slot: int, lane: int) -> Pointer:
    lane_cells = work.tallies.shape[2] // 2
    return at(work.tallies, (slot * MAX_LANES * 2 + (lane << work.job.wide)) * lane_cells)


class _Panel(NamedTuple):
    codes: Pointer  # of its first lane, in the first row
    row_length: int
    n_lanes: int
    tally: Pointer
    lane_cells: int


@inline
def _add_rows(rows: Pointer, count: int, panel: _Panel, words: Pointer, wide: bool) -> None:
    block, width, n_lanes, tally, spacing = panel
    for place in range(count):
        upcoming, row = as_int(rows[place + _AHEAD]), as_int(rows[place])
        prefetch(at(block, upcoming * width))
        prefetch(at(block, upcoming * width + n_lanes - 1))
        prefetch(at(words, upcoming << wide))
        codes, word, pair = at(block, row * width), words[row], load(at(words, row << wide), 2)
        for first in range(0, MAX_LANES, 2):  # a constant bound, so that the loop unrolls
            if first >= n_lanes:
                break
            for lane in range(first, first + 2):
                cell = lane * spacing + as_int(codes[lane])
                if wide:
                    store(at(tally, 2 * cell), load(at(tally, 2 * cell), 2) + pair)
                else:
                    tally[cell] += word


@subroutine
def tally_shard(tree: Sapling, work: Histograms, shard: int, panel: Record, slot: int) -> None:
    """Add one shard's rows of the smaller child. An odd panel also fills a spare lane."""
    rows, count = rows_of(tree, shard, SAMPLE, work.job.smaller)
    tally = tally_of(work, slot, panel.first_lane)
    words, n_lanes, width = at(work.words, 0), panel.n_lanes, work.blocks.shape[2]
    codes = at(work.blocks, panel.block * tree.n_rows * width + panel.first_lane * tree.code_size)
    # Constants give byte codes loops of their own, in which each lane's offset is free.
    of_bytes = _Panel(codes, width, n_lanes, tally, BYTE_LANE_CELLS)
    if tree.code_size > 1:
        pairs = pointer_to(address_of(codes), np.uint16)
        of_pairs = _Panel(pairs, width // 2, n_lanes, tally, work.tallies.shape[2] // 2)
        _add_rows(rows, count, of_pairs, words, work.job.wide != 0)
    elif work.job.wide:
        _add_rows(rows, count, of_bytes, words, True)
    else:
        _add_rows(rows, count, of_bytes, words, False)


@inline
def clear(cells: Pointer, count: int) -> None:
    for first in range(0, count, 8):
        store(at(cells, first), repeat(0, 8))


@inline
def move_cells(source: Pointer, target: Pointer, count: int) -> None:
    for first in range(0, count, 8):
        store(at(target, first), load(at(target, first), 8) + load(at(source, first), 8))
    clear(source, count)


@inline
def lane_totals(tally: Pointer, n_codes: int, wide: int) -> tuple[int, int]:
    word = wide_word = 0
    for code in range(n_codes):
        word, wide_word = word + tally[code << wide], wide_word + tally[(code << wide) + wide]
    return word, wide_word


@inline
def unbundle(
    work: Histograms, member: Record, tally: Pointer, totals: tuple[int, int], cells: Pointer
) -> None:
    """Add a bundle's tally to the cells of one of its columns. The usual bin gets what is left."""
    wide = work.job.wide
    for word in range(1 + wide):
        left_over = totals[1] if word else totals[0]
        for index in range(member.first_share, member.first_share + member.n_shares):
            share = work.layout.shares[np.uint64(index)]
            amount = tally[(as_int(share.combination) << wide) + word]
            cells[(as_int(share.bin) << wide) + word] += amount
            left_over -= amount
        cells[(member.usual_bin << wide) + word] = left_over


@inline
def accumulate(tally: Pointer, wide: bool, count: int, smaller: Pointer, larger: Pointer) -> None:
    """Write one word's running sums to `smaller`, and take them from the parent's in `larger`."""
    reached = 0
    for first in range(0, count, 8):
        cells = evens(load(at(tally, 2 * first), 16)) if wide else load(at(tally, first), 8)
        within = running_sum(cells)
        sums, reached = within + reached, reached + last(within)
        store(at(larger, first), load(at(larger, first), 8) - sums)
        store(at(smaller, first), sums)
