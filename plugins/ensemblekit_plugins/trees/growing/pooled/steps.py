"""The steps of growing a pooled tree, whether one process has all the rows or a share of them."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import subroutine
from ensemblekit_plugins.kernels.primitives import as_int
from ensemblekit_plugins.trees.growing.fixed_point import choose_scales, total_chunks
from ensemblekit_plugins.trees.growing.frontier import draw_column, may_use, plant, start_own_draws
from ensemblekit_plugins.trees.growing.partition import sample_size
from ensemblekit_plugins.trees.growing.pooled import jobs
from ensemblekit_plugins.trees.growing.pooled.cells import (
    LONG_SUM_LIMIT,
    LOW_HALF,
    SUM_LIMIT,
    Histograms,
    unpack,
)
from ensemblekit_plugins.trees.growing.pooled.jobs import run
from ensemblekit_plugins.trees.growing.pooled.scanning import draft_split, may_cut
from ensemblekit_plugins.trees.growing.state import Sapling

# Below these many rows, handing work to another core costs more than it saves.
_ROWS_TO_SHARE_PARTITION = 2048
_ROWS_TO_TALLY_BY_SHARD = 4096
_ROWS_TO_SPILL_CACHE = 2**16


@subroutine
def run_by_shard(tree: Sapling, work: Histograms, board: ek.Array, kind: int) -> None:
    run(tree, work, board, kind, len(tree.spans), len(tree.spans) > 1)


@subroutine
def measure_rows(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    run_by_shard(tree, work, board, jobs.MEASURE)
    total_chunks(tree)


@subroutine
def choose_cells(tree: Sapling, work: Histograms) -> None:
    task, settings, job = tree.task, tree.settings, work.job
    counts_rows = settings.min_samples_leaf > 0 or settings.min_samples_split > 0
    needs_counts = counts_rows and (task.hessians != 0 or task.repeats != 0)
    job.long = settings.wants_long_sums and not needs_counts
    job.wide, job.fine_scale = needs_counts or job.long, 0.0
    choose_scales(tree, LONG_SUM_LIMIT if job.long else SUM_LIMIT)


@subroutine
def pack_cells(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    """Give each row its cell, and leave the totals in the first shard's sums."""
    run_by_shard(tree, work, board, jobs.PACK)
    for shard in range(1, len(tree.spans)):
        for kind in range(3):
            work.shard_sums[0, kind] += work.shard_sums[shard, kind]


@subroutine
def refine_cells(tree: Sapling, work: Histograms) -> bool:
    """Whether outliers have taken the range, so that the rows must be packed again, more finely."""
    word, coarse = work.shard_sums[0, 0], work.shard_sums[0, 2]
    if work.job.long or tree.task.n_classes or coarse <= (word & LOW_HALF) // 4:
        return False
    work.job.wide, work.job.fine_scale = True, tree.rules.fine_scale
    return True


@subroutine
def plant_root(tree: Sapling, work: Histograms) -> None:
    plant(tree, *unpack(work, work.shard_sums[0, 0], work.shard_sums[0, 1]))
    work.free[0] = len(work.pool)
    for index in range(len(work.pool)):
        work.free[index + 1] = index
    tree.drafts[0].histogram = _take_histogram(work)
    for column in range(len(tree.columns)):
        may_cut(tree, work, 0)[column] = tree.in_use[column] and tree.columns[column].varies != 0
    # The root is its own sibling: what is subtracted from it is then overwritten.
    work.job.smaller = work.job.larger = 0


@subroutine
def hand_down(tree: Sapling, work: Histograms, board: ek.Array, node: int) -> None:
    """Give a split node's children their rows, and room for their histograms."""
    job, n_shards, left = work.job, len(tree.spans), as_int(tree.nodes[node].child)
    job.node = node
    is_large = n_shards > 1 and sample_size(tree, node) >= _ROWS_TO_SHARE_PARTITION
    run(tree, work, board, jobs.PARTITION, n_shards, is_large)
    right_is_smaller = sample_size(tree, left + 1) < sample_size(tree, left)
    job.smaller, job.larger = left + right_is_smaller, left + 1 - right_is_smaller
    tree.drafts[job.larger].histogram = tree.drafts[node].histogram
    tree.drafts[job.smaller].histogram = _take_histogram(work)
    inherited, own = may_cut(tree, work, job.larger), may_cut(tree, work, job.smaller)
    for column in range(len(tree.columns)):
        own[column] = inherited[column]


@subroutine
def _take_histogram(work: Histograms) -> int:
    work.free[0] -= 1
    return int(work.free[work.free[0] + 1])


@subroutine
def free_histogram(tree: Sapling, work: Histograms, node: int) -> None:
    work.free[0] += 1
    work.free[work.free[0]] = tree.drafts[node].histogram


@subroutine
def search(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    """Work out the histograms of the job's two nodes, and scan those that it asks for."""
    job, n_shards, n_blocks = work.job, len(tree.spans), len(work.whole_blocks)
    job.n_groups = 0
    # With too few blocks to go round, a large node is divided by rows as well.
    is_tall = work.blocks.shape[1] >= _ROWS_TO_SPILL_CACHE and n_blocks < n_shards
    if is_tall and sample_size(tree, job.smaller) >= _ROWS_TO_TALLY_BY_SHARD:
        job.n_groups = (n_shards + n_blocks - 1) // n_blocks
        run(tree, work, board, jobs.TALLY, job.n_groups * n_blocks, True)
    n_tasks = len(work.panels) + len(work.scattered.groups)
    run(tree, work, board, jobs.SEARCH, n_tasks, n_shards > 1)


@subroutine
def draft_best(tree: Sapling, work: Histograms, node: int) -> float:
    """Draft the best of the candidates that a scanned node may use, and return its gain."""
    n_candidates, n_wanted = tree.task.n_candidates, tree.settings.max_features
    best, best_score, n_tried, is_open = -1, -np.inf, 0, may_cut(tree, work, node)
    if n_wanted < n_candidates:
        start_own_draws(tree, node)
    for drawn in range(n_candidates):
        if n_tried == n_wanted:
            break
        column = draw_column(tree, drawn) if n_wanted < n_candidates else tree.candidates[drawn]
        if is_open[column] and may_use(tree, node, column):
            score = work.candidates[node & 1, column].score
            n_tried += score > -np.inf
            if score > best_score:
                best, best_score = column, score
    return draft_split(tree, work, node, best) if best >= 0 else -np.inf


@subroutine
def label_unsampled(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    if tree.task.wants_rest and sample_size(tree, 0) < tree.n_rows:
        run_by_shard(tree, work, board, jobs.LABEL_REST)
