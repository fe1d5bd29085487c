"""The memory and the threads of the pooled search."""

import functools
import itertools

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.kernels.team import Team
from ensemblekit_plugins.trees.binning import MAX_LANES, Bins, in_blocks
from ensemblekit_plugins.trees.growing.inputs import NO_INPUTS, Inputs
from ensemblekit_plugins.trees.growing.pooled.cells import CANDIDATE, JOB, PANEL, STEP, Histograms
from ensemblekit_plugins.trees.growing.pooled.leading import grow
from ensemblekit_plugins.trees.growing.pooled.tallying import BYTE_LANE_CELLS
from ensemblekit_plugins.trees.growing.state import Record, Sapling, new_record

# Between small trees the helpers wait in the kernel, since waking them would take too long.
_ROWS_TO_KEEP_HELPERS = 2**15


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

    def __init__(self, tree: Sapling, features: ek.TrainingFeatures, context: ek.Context) -> None:
        self.tree = tree
        self._work = _new_histograms(tree, features, context)
        self._team = Team(len(tree.spans), len(self._work.panels) + 2 * len(tree.spans))
        self._dismiss = features.n_rows > _ROWS_TO_KEEP_HELPERS
        self._assist = functools.partial(_assist, tree, self._work, self._team.board)

    def grow(self, inputs: Inputs, context: ek.Context) -> None:
        self._team.summon(self._assist, context)
        grow(self.tree, self._work, inputs, self._team.board, 0, self._dismiss)


def _assist(tree: Sapling, work: Histograms, board: ek.Array, member: int) -> None:
    grow(tree, work, NO_INPUTS, board, member, False)


def _new_histograms(
    tree: Sapling, features: ek.TrainingFeatures, context: ek.Context
) -> Histograms:
    bins, n_threads = tree.bins, len(tree.spans)
    columns = np.flatnonzero(bins.columns["varies"])
    n_blocks = -(-len(columns) // MAX_LANES)
    blocks = features.shared(
        (PooledGrower, id(bins)),
        lambda: in_blocks([bins.codes[column] for column in columns], n_blocks, context),
    )
    cells = _column_cells(bins)
    lane_cells = max(BYTE_LANE_CELLS, int(cells.max()) + 8)
    level_room = int(cells.max()) + STEP
    return Histograms(
        job=new_record(JOB),
        blocks=blocks,
        lane_columns=columns,
        panels=_panels(
            len(columns),
            n_blocks,
            n_threads // np.gcd(n_threads, n_blocks) if n_blocks < 4 * n_threads else 1,
        ),
        whole_blocks=_panels(len(columns), n_blocks, 1),
        words=aligned_zeros((2 * features.n_rows + 2,), np.int64),
        shard_sums=aligned_zeros((n_threads, 8), np.int64),
        tallies=aligned_zeros((2 * n_threads + 1, MAX_LANES, 2 * lane_cells), np.int64),
        pool=aligned_zeros((_pool_size(tree.settings), 2, int(cells.sum())), np.int64),
        free=np.zeros(_pool_size(tree.settings) + 1, np.int64),
        first_cells=np.cumsum(cells) - cells,
        candidates=aligned_zeros((2, len(cells)), CANDIDATE),
        level_numbers=aligned_zeros((n_threads, 2, level_room), np.int32),
        level_keys=aligned_zeros((n_threads, level_room), np.float32),
        level_cells=aligned_zeros((n_threads, 2, level_room), np.int64),
    )


def _panels(n_columns: int, n_blocks: int, per_block: int) -> ek.Array:
    """Each block's lanes in up to `per_block` runs. Lanes are tallied in pairs, never parted."""
    width, panels = -(-n_columns // n_blocks), []
    for block, first_column in enumerate(range(0, n_columns, width)):
        n_lanes = min(width, n_columns - first_column)
        pairs = np.arange(per_block + 1) * ((n_lanes + 1) // 2) // per_block
        for first, stop in itertools.pairwise(np.unique(np.minimum(2 * pairs, n_lanes))):
            panels.append((block, first, stop - first, first_column + first))
    return np.array(panels, PANEL)
