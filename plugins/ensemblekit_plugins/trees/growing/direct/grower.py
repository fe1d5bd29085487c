"""The direct search's way through one tree, and its memory."""

import functools
import itertools

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros, kernel, team
from ensemblekit_plugins.kernels.references import by_reference
from ensemblekit_plugins.trees.binning import Bins, in_blocks
from ensemblekit_plugins.trees.growing.categories import PADDING
from ensemblekit_plugins.trees.growing.direct.cells import GATHERED, HEAD, SUM_LIMIT, Tallies
from ensemblekit_plugins.trees.growing.direct.gathering import convert_rows
from ensemblekit_plugins.trees.growing.direct.histograms import Histograms, new_histograms
from ensemblekit_plugins.trees.growing.direct.keeping import PANEL, assist, keep_children, keep_root
from ensemblekit_plugins.trees.growing.direct.searching import search
from ensemblekit_plugins.trees.growing.direct.sparse import Entries, Sparse, entries_of, new_sparse
from ensemblekit_plugins.trees.growing.fixed_point import choose_scales, measure, total_chunks
from ensemblekit_plugins.trees.growing.frontier import plant, split_next
from ensemblekit_plugins.trees.growing.inputs import Inputs, point_at
from ensemblekit_plugins.trees.growing.leaves import (
    label_rest,
    label_sample,
    number_leaves,
    settle_nodes,
)
from ensemblekit_plugins.trees.growing.partition import list_rows, partition
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling, new_record

# The kernel returns after about this many rows times columns, so that Ctrl-C is heard.
_WORK_PER_CALL = 2**25
_ROWS_FOR_HELPERS = 2**13


class DirectGrower:
    """Grows one tree at a time, for targets of a given number of outputs and of classes."""

    def __init__(
        self,
        tree: Sapling,
        bins: Bins,
        features: ek.TrainingFeatures,
        context: ek.Context,
        n_outputs: int,
        n_classes: int,
    ) -> None:
        self.tree = tree
        entries = features.shared((Entries, id(bins)), lambda: entries_of(bins.codes))
        is_sparse = len(entries.by_row) > 0
        work = _new_tallies(bins, features, context, n_outputs, n_classes, is_sparse)
        has_channels = n_outputs > 1 or n_classes > 2 or tree.settings["entropy"]
        cell_size = work.cells.shape[1] if has_channels else HEAD
        n_threads = min(context.threads, -(-len(bins.columns) // PANEL))
        self._team = team.Team(n_threads, len(bins.columns))
        kept = new_histograms(tree, cell_size, is_sparse, self._team.board)
        self._needs_helpers = len(kept.pool) and features.n_rows >= _ROWS_FOR_HELPERS
        self._constant_spans = work.constant_spans
        self._run = functools.partial(_grow, tree, work, kept, new_sparse(entries))

    def grow(self, inputs: Inputs, context: ek.Context) -> None:
        self._constant_spans[:] = 0
        for call in itertools.count():
            if self._needs_helpers:
                self._team.summon(functools.partial(self._run, Inputs(), False), context)
            if self._run(inputs, call == 0, 0):
                return
            context.stop_if_cancelled()


@kernel
def _grow(
    sapling: Sapling,
    tallies: Tallies,
    histograms: Histograms,
    lists: Sparse,
    inputs: Inputs,
    is_new: bool,
    member: int,
) -> bool:
    """Member 0 begins or continues a tree, and returns whether it is complete. Others help."""
    tree, work = by_reference(sapling), by_reference(tallies)
    kept, sparse = by_reference(histograms), by_reference(lists)
    if member:
        assist(tree, work, kept, member)
        return False
    if is_new:
        point_at(tree, by_reference(inputs))
        measure(tree, 0)
        list_rows(tree, 0)
        total_chunks(tree)
        choose_scales(tree, SUM_LIMIT)
        plant(tree, *convert_rows(tree, work))
        keep_root(tree, work, kept)
        search(tree, work, kept, sparse, 0)
    effort = 0
    while effort < _WORK_PER_CALL:
        node = split_next(tree)
        if node < 0:
            number_leaves(tree)
            label_sample(tree, 0)
            settle_nodes(tree)
            if tree.task.wants_rest:
                label_rest(tree, 0)
            return True
        partition(tree, 0, SAMPLE, node)
        keep_children(tree, work, kept, node)
        for child in range(tree.nodes[node].child, tree.nodes[node].child + 2):
            effort += search(tree, work, kept, sparse, child)
    return False


def _new_tallies(
    bins: Bins,
    features: ek.TrainingFeatures,
    context: ek.Context,
    n_outputs: int,
    n_classes: int,
    is_sparse: bool,
) -> Tallies:
    n_columns, n_rows = bins.codes.shape
    blocks = np.zeros((1, 0, 2), np.uint8)
    if not is_sparse:
        blocks = features.shared((Tallies, id(bins)), lambda: in_blocks(list(bins.codes), context))
    block, lane = np.divmod(np.arange(n_columns), -(-n_columns // len(blocks)))
    n_channels = -(-max(n_outputs, n_classes) // 4) * 4
    n_bins = int(bins.columns["n_bins"].max()) + 2
    return Tallies(
        node=new_record(GATHERED),
        blocks=blocks.view(np.uint8),
        block_offsets=(block * blocks[0].size + lane) * blocks.itemsize,
        heads=aligned_zeros((n_rows, HEAD), np.float64),
        outputs=aligned_zeros((n_rows, n_channels if n_outputs > 1 else 0), np.float64),
        gathered=aligned_zeros((n_rows, HEAD), np.float64),
        codes=np.zeros(n_rows + 16, np.int32),
        chosen=np.zeros(n_rows + 8, np.int32),
        constant_spans=np.zeros((n_columns, 2), np.uint32),
        channel_of=np.full(n_channels, -1),
        class_of=np.zeros(n_channels, np.int64),
        cells=aligned_zeros((n_bins, HEAD + n_channels), np.float64),
        occupied=aligned_zeros((n_bins + 128,), np.uint8),
        present=np.zeros((2, n_bins), np.int32),
        keys=np.zeros(n_bins + PADDING, np.float32),
        total=aligned_zeros((HEAD + n_channels + 4,), np.float64),
        left=aligned_zeros((HEAD + n_channels,), np.float64),
    )
