"""The memory and the threads of the pooled search."""

import functools
import itertools
import math

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.kernels.primitives import Record
from ensemblekit_plugins.kernels.team import Team
from ensemblekit_plugins.trees.binning import MAX_LANES, Bins, in_blocks
from ensemblekit_plugins.trees.growing.inputs import Inputs
from ensemblekit_plugins.trees.growing.pooled.bundles import Lanes, bundled, lay_out_lanes
from ensemblekit_plugins.trees.growing.pooled.cells import CANDIDATE, JOB, PANEL, STEP, Histograms
from ensemblekit_plugins.trees.growing.pooled.leading import grow
from ensemblekit_plugins.trees.growing.pooled.scattered import (
    Scattered,
    find_scattered,
    list_scattered,
)
from ensemblekit_plugins.trees.growing.pooled.tallying import BYTE_LANE_CELLS
from ensemblekit_plugins.trees.growing.state import Sapling, new_record

# Between small trees the helpers wait in the kernel, since waking them would take too long.
_ROWS_TO_KEEP_HELPERS = 2**17
_ROWS_PER_COLUMN_TO_BUNDLE = 32


def _column_cells(bins: Bins) -> ek.Integers:
    cells: ek.Integers = (bins.columns["n_bins"] + STEP) // STEP * STEP * bins.columns["varies"]
    return cells


def _pool_size(settings: Record) -> int:
    """The most nodes that can hold a histogram at once."""
    return 2 + int(settings["max_leaves"] if settings["best_first"] else settings["max_depth"])


def pool_bytes(bins: Bins, settings: Record) -> int:
    return _pool_size(settings) * int(_column_cells(bins).sum()) * 8


class PooledGrower:
    """Grows one tree at a time, with a thread for each of the sapling's shards."""

    def __init__(
        self, tree: Sapling, bins: Bins, features: ek.TrainingFeatures, context: ek.Context
    ) -> None:
        self.tree = tree
        self._work = new_histograms(tree, bins, features, context)
        self._team = new_team(tree, self._work)
        self._dismiss = features.n_rows > _ROWS_TO_KEEP_HELPERS
        self._assist = functools.partial(_assist, tree, self._work, self._team.board)

    def grow(self, inputs: Inputs, context: ek.Context) -> None:
        self._team.summon(self._assist, context)
        grow(self.tree, self._work, inputs, self._team.board, 0, self._dismiss)


def _assist(tree: Sapling, work: Histograms, board: ek.Array, member: int) -> None:
    grow(tree, work, Inputs(), board, member, False)


def new_team(tree: Sapling, work: Histograms) -> Team:
    return Team(
        len(tree.spans), len(work.panels) + len(work.scattered.groups) + 2 * len(tree.spans)
    )


def _lay_out(bins: Bins, context: ek.Context) -> tuple[Scattered, Lanes, ek.Array]:
    (rare, cost), is_common = find_scattered(bins), bins.columns["varies"].copy()
    is_common[rare["column"]] = False
    bundles = list(bundled(bins, np.flatnonzero(is_common)))
    # Rare columns that exclude each other, as one-hot ones do, need few lanes.
    if bins.codes.shape[1] >= _ROWS_PER_COLUMN_TO_BUNDLE * len(rare):
        few = list(itertools.islice(bundled(bins, rare["column"]), cost + 1))
        if len(few) <= cost:
            bundles, rare = bundles + few, rare[:0]
    blocks = in_blocks([bundle.codes for bundle in bundles], context)
    return list_scattered(bins, rare, context.threads), lay_out_lanes(bundles), blocks


def new_histograms(
    tree: Sapling, bins: Bins, features: ek.TrainingFeatures, context: ek.Context
) -> Histograms:
    n_threads = len(tree.spans)
    scattered, layout, blocks = features.shared((Lanes, id(bins)), lambda: _lay_out(bins, context))
    cells = _column_cells(bins)
    lane_cells = max(BYTE_LANE_CELLS, int(cells.max()) + 8)
    group_cells = int(scattered.groups[:, 2].max(initial=0))
    level_room = int(cells.max()) + STEP
    # Enough panels for each thread to get an equal number, unless there are many anyway.
    per_block = 1 if len(blocks) >= 4 * n_threads else n_threads // math.gcd(n_threads, len(blocks))
    return Histograms(
        job=new_record(JOB),
        blocks=blocks.view(np.uint8),
        layout=layout,
        scattered=scattered,
        scattered_tallies=aligned_zeros((n_threads, group_cells // 8 * 16 + 16), np.int64),
        panels=_panels(len(layout.lanes), len(blocks), per_block),
        whole_blocks=_panels(len(layout.lanes), len(blocks), 1),
        unbundled=aligned_zeros((n_threads, 2 * lane_cells), np.int64),
        words=aligned_zeros((2 * features.n_rows + 2,), np.int64),
        shard_sums=aligned_zeros((n_threads, 8), np.int64),
        tallies=aligned_zeros((2 * n_threads + 1, MAX_LANES, 2 * lane_cells), np.int64),
        pool=aligned_zeros((_pool_size(tree.settings), 2, int(cells.sum())), np.int64),
        may_cut=np.zeros((_pool_size(tree.settings), len(cells)), np.uint8),
        free=np.zeros(_pool_size(tree.settings) + 1, np.int64),
        first_cells=np.cumsum(cells) - cells,
        candidates=aligned_zeros((2, len(cells)), CANDIDATE),
        level_numbers=aligned_zeros((n_threads, 2, level_room), np.int32),
        level_keys=aligned_zeros((n_threads, level_room), np.float32),
        level_cells=aligned_zeros((n_threads, 2, level_room), np.int64),
    )


def _panels(n_lanes: int, n_blocks: int, per_block: int) -> ek.Array:
    """Each block's lanes in up to `per_block` runs. Lanes are tallied in pairs, never parted."""
    width, panels = -(-n_lanes // n_blocks), []
    for block, first_in_layout in enumerate(range(0, n_lanes, width)):
        held = min(width, n_lanes - first_in_layout)
        n_pairs = (held + 1) // 2
        bounds = {min(held, n_pairs * run // per_block * 2) for run in range(per_block + 1)}
        for first, stop in itertools.pairwise(sorted(bounds)):
            panels.append((block, first, stop - first, first_in_layout + first))
    return np.array(panels, PANEL)
