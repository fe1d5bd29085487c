"""The leader's way through one tree, and the helpers' way beside it."""

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel, subroutine, team
from ensemblekit_plugins.kernels.references import by_reference
from ensemblekit_plugins.trees.growing.frontier import may_split, offer, split_next
from ensemblekit_plugins.trees.growing.inputs import Inputs, point_at
from ensemblekit_plugins.trees.growing.leaves import number_leaves, settle_nodes
from ensemblekit_plugins.trees.growing.pooled import jobs, steps
from ensemblekit_plugins.trees.growing.pooled.cells import Histograms
from ensemblekit_plugins.trees.growing.state import Sapling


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
        jobs.assist(tree, work, board, member)
        return
    point_at(tree, by_reference(inputs))
    _start(tree, work, board)
    node = split_next(tree)
    while node >= 0:
        _develop(tree, work, board, node)
        node = split_next(tree)
    number_leaves(tree)
    steps.run_by_shard(tree, work, board, jobs.LABEL_SAMPLE)
    settle_nodes(tree)
    steps.label_unsampled(tree, work, board)
    if dismiss:
        team.post(board, 0)


@subroutine
def _start(tree: Sapling, work: Histograms, board: ek.Array) -> None:
    steps.measure_rows(tree, work, board)
    steps.choose_cells(tree, work)
    steps.pack_cells(tree, work, board)
    if steps.refine_cells(tree, work):
        steps.pack_cells(tree, work, board)
    steps.plant_root(tree, work)
    work.job.scan_smaller, work.job.scan_larger = may_split(tree, 0), False
    if work.job.scan_smaller:
        steps.search(tree, work, board)
        offer(tree, 0, steps.draft_best(tree, work, 0))


@subroutine
def _develop(tree: Sapling, work: Histograms, board: ek.Array, node: int) -> None:
    """Give a split node's children their rows, and queue their own best splits."""
    steps.hand_down(tree, work, board, node)
    job = work.job
    job.scan_smaller, job.scan_larger = may_split(tree, job.smaller), may_split(tree, job.larger)
    if job.scan_smaller or job.scan_larger:
        steps.search(tree, work, board)
    left = min(job.smaller, job.larger)
    for child in range(left, left + 2):
        was_scanned = job.scan_smaller if child == job.smaller else job.scan_larger
        if not (was_scanned and offer(tree, child, steps.draft_best(tree, work, child))):
            steps.free_histogram(tree, work, child)
