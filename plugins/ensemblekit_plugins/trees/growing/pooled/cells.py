"""A row's sums packed into one int64, so that tallying it is one addition.

The first word holds the gradient over the hessian, 32 bits each. A tree that needs them gets a
second, wide word: the gradient's further bits over the row count. A huge table has long cells
instead: a whole word for the hessian, and the second for the gradient.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Record, at
from ensemblekit_plugins.trees.growing.fixed_point import (
    chunk_of,
    shard_range,
    signed_scale,
    to_fixed,
)
from ensemblekit_plugins.trees.growing.pooled.bundles import Lanes
from ensemblekit_plugins.trees.growing.pooled.scattered import Scattered
from ensemblekit_plugins.trees.growing.state import CHUNK, Sapling, record

SUM_LIMIT = 2.0**31 - 1
LONG_SUM_LIMIT = 2.0**51
LOW_HALF = 2**32 - 1
# A scan takes this many cells at a time, so each column's cells are padded to a multiple.
STEP = 16
# A gradient of fewer units than this is too coarse to choose splits by. Tens of millions of rows
# average out more rounding, so there it must also be far below the mean.
_COARSE = 32
_COARSE_SHARE_OF_MEAN = 1 / 8

# What the team is to do next, and the form of this tree's cells.
JOB = record("fine_scale", "kind node smaller larger scan_smaller scan_larger wide long n_groups")
# A column's best split in one node.
CANDIDATE = record("score", "cut missing_left")
# A run of lanes in one block of codes, which one task tallies and scans.
PANEL = record(integers="block first_lane n_lanes first_in_layout")


class Histograms(NamedTuple):
    job: Record
    blocks: ek.Array  # (blocks, rows, lanes) codes, as bytes
    layout: Lanes  # what each lane holds, block after block
    scattered: Scattered  # the columns that have no lane
    scattered_tallies: ek.Array  # (members, cells): zero between uses
    panels: ek.Array
    whole_blocks: ek.Array  # a panel per block
    words: ek.Array  # each row's cell
    shard_sums: ek.Array  # (shards, 8): both words' totals, and the coarse rows' hessian
    tallies: ek.Array  # (slots, lanes, cells): where rows are added up; zero between uses
    pool: ek.Array  # (histograms, 2 words, cells): running sums along each column's bins
    may_cut: ek.Array  # (histograms, columns): false once a column has no cut left to offer
    free: ek.Array  # a count, then the histograms that no node holds
    first_cells: ek.Array  # where each column starts in a histogram
    candidates: ek.Array  # (2 children, columns)
    unbundled: ek.Array  # (members, cells): a tally for one column of a bundle
    level_numbers: ek.Array  # (members, 2, levels): room to sort a category
    level_keys: ek.Array  # (members, levels)
    level_cells: ek.Array  # (members, 2 words, levels)


@inline
def pack(high: float, low: float) -> int:
    return (int(high) << 32) + int(low)


@inline
def unpack(work: Histograms, word: int, wide_word: int) -> tuple[float, float, float]:
    """A cell's gradient, hessian and count. Without a wide word, the hessian stands for both."""
    if work.job.long:
        return 1.0 * wide_word, 1.0 * word, 1.0 * word
    gradient, hessian = 1.0 * (word >> 32), 1.0 * (word & LOW_HALF)
    if not work.job.wide:
        return gradient, hessian, hessian
    fine = (wide_word >> 32) / work.job.fine_scale if work.job.fine_scale else 0.0
    return gradient + fine, hessian, 1.0 * (wide_word & LOW_HALF)


@subroutine
def pack_rows(tree: Sapling, work: Histograms, shard: int) -> None:
    first, stop = shard_range(tree, shard)
    rules, wide, fine_scale = tree.rules, work.job.wide, work.job.fine_scale
    gradient_scale, is_long = signed_scale(tree), work.job.long
    hessian_scale, count_scale, refinement = (
        rules.hessian_scale,
        rules.count_scale,
        rules.refinement,
    )
    least = min(_COARSE, _COARSE_SHARE_OF_MEAN * SUM_LIMIT / tree.settings.n_rows_in_all)
    total = wide_total = coarse = 0
    for start in range(first, stop, CHUNK):
        values, hessians, weights, repeats = chunk_of(tree, start)
        words = at(work.words, start << wide)
        for row in range(min(CHUNK, stop - start)):
            weight, scaled = weights[row], values[row] * gradient_scale
            gradient = to_fixed(scaled, weight, refinement)
            hessian = to_fixed(hessians[row] * hessian_scale, weight, refinement)
            hessian = max(hessian, 1.0 if weight > 0 else 0.0)
            word = int(hessian) if is_long else pack(gradient, hessian)
            total += word
            coarse += int(hessian) if (scaled != 0) & (abs(gradient) < least) else 0
            if wide:
                fine = np.rint((scaled * weight - gradient) * fine_scale) if weight > 0 else 0.0
                wide_word = pack(fine, np.rint(repeats[row] * count_scale))
                wide_word = int(gradient) if is_long else wide_word
                words[2 * row], words[2 * row + 1] = word, wide_word
                wide_total += wide_word
            else:
                words[row] = word
    sums = at(work.shard_sums, shard * 8)
    sums[0], sums[1], sums[2] = total, wide_total, coarse
