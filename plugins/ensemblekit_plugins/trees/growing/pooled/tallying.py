"""Adding a node's rows into histograms. Most of a large fit's time is spent here."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, as_int, at, prefetch
from ensemblekit_plugins.kernels.vectors import evens, last, load, repeat, running_sum, store
from ensemblekit_plugins.trees.binning import MAX_LANES
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.pooled.cells import Histograms
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

# A little over 256, so that the lanes' cells for one bin do not compete for one cache set.
BYTE_LANE_CELLS = 264
_AHEAD = 24


@inline
def lane_cells(work: Histograms) -> int:
    """The distance between lanes in a tally. For byte codes it is a constant, and so is free."""
    return BYTE_LANE_CELLS if np.iinfo(work.blocks.dtype).bits == 8 else work.tallies.shape[2] // 2


@inline
def tally_of(work: Histograms, slot: int, lane: int) -> Pointer:
    return at(work.tallies, (slot * MAX_LANES * 2 + (lane << work.job.wide)) * lane_cells(work))


@inline
def _add_rows(
    work: Histograms, rows: Pointer, count: int, panel: Record, tally: Pointer, wide: bool
) -> None:
    width, spacing, n_lanes = work.blocks.shape[2], lane_cells(work), panel.n_lanes
    block = at(work.blocks, panel.block * work.blocks.shape[1] * width + panel.first_lane)
    words = at(work.words, 0)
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
    if work.job.wide:
        _add_rows(work, rows, count, panel, tally, True)
    else:
        _add_rows(work, rows, count, panel, tally, False)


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
