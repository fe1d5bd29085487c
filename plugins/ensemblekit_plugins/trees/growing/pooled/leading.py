"""The leader's way through one tree, and the helpers' way beside it."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel, subroutine, team
from ensemblekit_plugins.kernels.primitives import as_int
from ensemblekit_plugins.kernels.references import by_reference
from ensemblekit_plugins.trees.growing.fixed_point import choose_scales
from ensemblekit_plugins.trees.growing.frontier import (
    draw_column,
    may_split,
    may_use,
    offer,
    plant,
    split_next,
)
from ensemblekit_plugins.trees.growing.inputs import Inputs, point_at
from ensemblekit_plugins.trees.growing.leaves import number_leaves, settle_nodes
from ensemblekit_plugins.trees.growing.partition import sample_size
from ensemblekit_plugins.trees.growing.pooled import jobs
from ensemblekit_plugins.trees.growing.pooled.cells import LOW_HALF, SUM_LIMIT, Histograms, unpack
from ensemblekit_plugins.trees.growing.pooled.jobs import run
from ensemblekit_plugins.trees.growing.pooled.scanning import draft_split
from ensemblekit_plugins.trees.growing.state import Sapling

# Below these many rows, handing work to another core costs more than it saves.
_ROWS_TO_SHARE_PARTITION = 2048
_ROWS_TO_TALLY_BY_SHARD = 4096
_ROWS_TO_SPILL_CACHE = 2**16


@kernel
def grow(
    sapling: Sapling,
    histograms: Histograms,
    inputs: Inputs,
    board: ek.Array,
    member: int,
    dismiss: bool,
) -> None:
    """Member 0 grows a tree. The others help with it, and with later trees unless dismissed."""
    tree, work = by_reference(sapling), by_reference(histograms)
    if member:
        notice = team.await_notice(board, team.first_notice(board), member)
        while notice != team.DISMISSED:
            jobs.take_tasks(tree, work, board, notice, member)
            notice = team.await_notice(board, notice, member)
        return
    n_shards = len(tree.spans)
    point_at(tree, by_reference(inputs))
    _start(tree, work, board)
    node = split_next(tree)
    while node >= 0:
        _develop(tree, work, board, node)
        node = split_next(tree)
    number_leaves(tree)
    run(tree, work, board, jobs.LABEL_SAMPLE, n_shards, n_shards > 1)
    settle_nodes(tree)
    if tree.task.wants_rest and sample_size(tree, 0) < tree.n_rows:
        run(tree, work, board, jobs.LABEL_REST, n_shards, n_shards > 1)
    if dismiss:
        team.post(board, 0)


@subroutine
def _start(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    task, settings, job, n_shards = tree.task, tree.settings, work.job, len(tree.spans)
    run(tree, work, board, jobs.MEASURE, n_shards, n_shards > 1)
    choose_scales(tree, SUM_LIMIT)
    counts_rows = settings.min_samples_leaf > 0 or settings.min_samples_split > 0
    job.wide, job.fine_scale = counts_rows and (task.hessians != 0 or task.repeats != 0), 0.0
    word, wide_word, coarse = _pack(tree, work, board)
    if coarse > (word & LOW_HALF) // 4 and not task.n_classes:  # outliers have taken the range
        job.wide, job.fine_scale = True, tree.rules.fine_scale
        word, wide_word, coarse = _pack(tree, work, board)
    plant(tree, *unpack(work, word, wide_word))
    work.free[0] = len(work.pool)
    for index in range(len(work.pool)):
        work.free[index + 1] = index
    tree.drafts[0].histogram = _take_histogram(work)
    job.scan_smaller, job.scan_larger = may_split(tree, 0), False
    # The root is its own sibling: what is subtracted from it is then overwritten.
    if job.scan_smaller:
        _search(tree, work, board, 0, 0)
        _choose(tree, work, 0)


@subroutine
def _pack(tree: Sapling, work: Histograms, board: ek.Array) -> tuple[int, int, int]:
    run(tree, work, board, jobs.PACK, len(tree.spans), len(tree.spans) > 1)
    word = wide_word = coarse = 0
    for shard in range(len(tree.spans)):
        word += work.shard_sums[shard, 0]
        wide_word += work.shard_sums[shard, 1]
        coarse += work.shard_sums[shard, 2]
    return word, wide_word, coarse


@subroutine
def _develop(tree: Sapling, work: Histograms, board: ek.Array, node: int) -> None:
    """Give a split node's children their rows, and queue their own best splits."""
    job, n_shards, left = work.job, len(tree.spans), as_int(tree.nodes[node].child)
    job.node = node
    is_large = n_shards > 1 and sample_size(tree, node) >= _ROWS_TO_SHARE_PARTITION
    run(tree, work, board, jobs.PARTITION, n_shards, is_large)
    right_is_smaller = sample_size(tree, left + 1) < sample_size(tree, left)
    smaller, larger = left + right_is_smaller, left + 1 - right_is_smaller
    tree.drafts[larger].histogram = tree.drafts[node].histogram
    tree.drafts[smaller].histogram = _take_histogram(work)
    job.scan_smaller, job.scan_larger = may_split(tree, smaller), may_split(tree, larger)
    if job.scan_smaller or job.scan_larger:
        _search(tree, work, board, smaller, larger)
    for child in range(left, left + 2):
        was_scanned = job.scan_smaller if child == smaller else job.scan_larger
        if not (was_scanned and _choose(tree, work, child)):
            work.free[0] += 1
            work.free[work.free[0]] = tree.drafts[child].histogram


@subroutine
def _take_histogram(work: Histograms) -> int:
    work.free[0] -= 1
    return int(work.free[work.free[0] + 1])


@subroutine
def _search(tree: Sapling, work: Histograms, board: ek.Array, smaller: int, larger: int) -> None:
    job, n_shards, n_blocks = work.job, len(tree.spans), len(work.whole_blocks)
    job.smaller, job.larger, job.n_groups = smaller, larger, 0
    # With too few blocks to go round, a large node is divided by rows as well.
    is_tall = work.blocks.shape[1] >= _ROWS_TO_SPILL_CACHE
    if is_tall and n_blocks < n_shards and sample_size(tree, smaller) >= _ROWS_TO_TALLY_BY_SHARD:
        job.n_groups = (n_shards + n_blocks - 1) // n_blocks
        run(tree, work, board, jobs.TALLY, job.n_groups * n_blocks, True)
    run(tree, work, board, jobs.SEARCH, len(work.panels), n_shards > 1)


@subroutine
def _choose(tree: Sapling, work: Histograms, node: int) -> bool:
    """Offer the best of the candidates that the node may use."""
    n_candidates, n_wanted = tree.task.n_candidates, tree.settings.max_features
    best, best_score, n_tried = -1, -np.inf, 0
    for drawn in range(n_candidates):
        if n_tried == n_wanted:
            break
        column = draw_column(tree, drawn) if n_wanted < n_candidates else tree.candidates[drawn]
        score = work.candidates[node & 1, column].score if may_use(tree, node, column) else -np.inf
        n_tried += score > -np.inf
        if score > best_score:
            best, best_score = column, score
    return best >= 0 and offer(tree, node, draft_split(tree, work, node, best))
