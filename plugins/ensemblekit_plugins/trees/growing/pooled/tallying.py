"""Adding a node's rows into histograms. Most of a large fit's time is spent here."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    Record,
    address_of,
    as_int,
    at,
    on_stack,
    pointer_to,
    prefetch,
)
from ensemblekit_plugins.kernels.vectors import (
    Vector,
    evens,
    last,
    load,
    repeat,
    running_sum,
    store,
)
from ensemblekit_plugins.trees.binning import MAX_LANES
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.pooled.cells import Histograms
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

# A little over 256, so that the lanes' cells for one bin do not compete for one cache set.
BYTE_LANE_CELLS = 264
_AHEAD = 24
_SHARE_WORTH_LISTING = 0.65


@inline
def tally_of(work: Histograms, slot: int, lane: int) -> Pointer:
    lane_cells = work.tallies.shape[2] // 2
    return at(work.tallies, (slot * MAX_LANES * 2 + (lane << work.job.wide)) * lane_cells)


class _Panel(NamedTuple):
    codes: Pointer  # of its first lane, in the first row
    row_length: int
    n_lanes: int
    tally: Pointer
    words: Pointer


@inline
def _row_at(rows: Pointer, place: int, panel: _Panel, wide: bool) -> tuple[Pointer, Pointer]:
    """A row's codes and its cell. Those of a later row are sent for."""
    upcoming, row = as_int(rows[place + _AHEAD]), as_int(rows[place])
    prefetch(at(panel.codes, upcoming * panel.row_length))
    prefetch(at(panel.codes, upcoming * panel.row_length + panel.n_lanes - 1))
    prefetch(at(panel.words, upcoming << wide))
    return at(panel.codes, row * panel.row_length), at(panel.words, row << wide)


@inline
def _add(tally: Pointer, cell: int, word: int, pair: Vector, wide: bool) -> None:
    if wide:
        store(at(tally, 2 * cell), load(at(tally, 2 * cell), 2) + pair)
    else:
        tally[cell] += word


@inline
def _add_every_lane(rows: Pointer, count: int, panel: _Panel, wide: bool) -> None:
    """For byte codes. The loop over lanes unrolls, which makes each lane's offset free."""
    for place in range(count):
        codes, words = _row_at(rows, place, panel, wide)
        word, pair = words[0], load(words, 2)
        for first in range(0, MAX_LANES, 2):
            if first >= panel.n_lanes:
                break
            for lane in range(first, first + 2):
                _add(panel.tally, lane * BYTE_LANE_CELLS + as_int(codes[lane]), word, pair, wide)


@hot_loop
def _add_listed_lanes(
    rows: Pointer, count: int, panel: _Panel, listed: tuple[Pointer, int, int], wide: bool
) -> None:
    lanes, n_listed, lane_cells = listed
    for place in range(count if n_listed else 0):
        codes, words = _row_at(rows, place, panel, wide)
        word, pair = words[0], load(words, 2)
        for index in range(n_listed):
            lane = lanes[index]
            _add(panel.tally, lane * lane_cells + as_int(codes[lane]), word, pair, wide)


@inline
def _lanes_in_use(tree: Sapling, work: Histograms, panel: Record, lanes: Pointer) -> int:
    """List the panel's lanes that this tree may need, and count them."""
    count = 0
    for offset in range(panel.n_lanes):
        lane = work.layout.lanes[panel.first_in_layout + offset]
        lanes[count] = offset
        count += lane.n_members > 1 or tree.in_use[work.layout.members[lane.first_member].column]
    return count


@subroutine
def tally_shard(tree: Sapling, work: Histograms, shard: int, panel: Record, slot: int) -> None:
    """Add one shard's rows of the smaller child. An odd panel may also fill a spare lane."""
    rows, count = rows_of(tree, shard, SAMPLE, work.job.smaller)
    width, wide, lanes = work.blocks.shape[2], work.job.wide != 0, on_stack(MAX_LANES, np.int64)
    codes = at(work.blocks, panel.block * tree.n_rows * width + panel.first_lane * tree.code_size)
    others = panel.n_lanes, tally_of(work, slot, panel.first_lane), at(work.words, 0)
    n_listed = panel.n_lanes
    if tree.code_size > 1 or tree.task.n_candidates < len(tree.columns):
        n_listed = _lanes_in_use(tree, work, panel, lanes)
    listed = lanes, n_listed, work.tallies.shape[2] // 2
    if tree.code_size > 1:
        pairs = _Panel(pointer_to(address_of(codes), np.uint16), width // 2, *others)
        _add_listed_lanes(rows, count, pairs, listed, wide)
    elif n_listed < _SHARE_WORTH_LISTING * panel.n_lanes:
        _add_listed_lanes(rows, count, _Panel(codes, width, *others), listed, wide)
    elif wide:  # a constant gives each form of cell a loop of its own
        _add_every_lane(rows, count, _Panel(codes, width, *others), True)
    else:
        _add_every_lane(rows, count, _Panel(codes, width, *others), False)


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
