"""The work that a team shares out, as tasks that write to separate memory."""

import ensemblekit as ek
from ensemblekit_plugins.kernels import subroutine, team
from ensemblekit_plugins.kernels.primitives import Pointer, Record, at
from ensemblekit_plugins.trees.growing.fixed_point import measure
from ensemblekit_plugins.trees.growing.leaves import label_rest, label_sample
from ensemblekit_plugins.trees.growing.partition import list_rows, partition, rows_of
from ensemblekit_plugins.trees.growing.pooled.cells import STEP, Histograms, pack_rows
from ensemblekit_plugins.trees.growing.pooled.scanning import may_cut, scan_column, sums_of
from ensemblekit_plugins.trees.growing.pooled.scattered import add_exceptions, fill_in
from ensemblekit_plugins.trees.growing.pooled.tallying import (
    accumulate,
    clear,
    lane_totals,
    move_cells,
    tally_of,
    tally_shard,
    unbundle,
)
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

# A task per shard, except for TALLY (per block and group of shards) and SEARCH (per panel,
# and per group of scattered columns).
MEASURE, PACK, PARTITION, TALLY, SEARCH, LABEL_SAMPLE, LABEL_REST = range(7)


@subroutine
def _tally_group(tree: Sapling, work: Histograms, task: int) -> None:
    """Tally one block for some of the shards. Task `t` leaves its sums in tally `t`."""
    group, block = divmod(task, len(work.whole_blocks))
    n_shards, n_groups = len(tree.spans), work.job.n_groups
    for shard in range(n_shards * group // n_groups, n_shards * (group + 1) // n_groups):
        tally_shard(tree, work, shard, work.whole_blocks[block], task)


@subroutine
def _search_panel(tree: Sapling, work: Histograms, panel: Record, member: int) -> None:
    """Bring both children's histograms up to date for a panel's columns, and scan them."""
    job = work.job
    slot = panel.block if job.n_groups else member
    for shard in range(0 if job.n_groups else len(tree.spans)):
        tally_shard(tree, work, shard, panel, slot)
    for offset in range(panel.n_lanes + (panel.n_lanes & 1)):
        is_spare = offset == panel.n_lanes
        lane = work.layout.lanes[panel.first_in_layout + offset - is_spare]
        size = (1 if is_spare else lane.n_codes) << job.wide
        tally = tally_of(work, slot, panel.first_lane + offset)
        for group in range(1, job.n_groups):
            other = group * len(work.whole_blocks) + slot
            move_cells(tally_of(work, other, panel.first_lane + offset), tally, size)
        if not is_spare:
            _search_lane(tree, work, lane, tally, member)
        clear(tally, size)


@subroutine
def _search_lane(
    tree: Sapling, work: Histograms, lane: Record, tally: Pointer, member: int
) -> None:
    is_bundle, wide = lane.n_members > 1, work.job.wide
    totals = lane_totals(tally, lane.n_codes * is_bundle, wide)
    cells = at(work.unbundled, member * work.unbundled.shape[1]) if is_bundle else tally
    for index in range(lane.first_member, lane.first_member + lane.n_members):
        about = work.layout.members[index]
        if may_cut(tree, work, work.job.larger)[about.column]:
            n_cells = (tree.columns[about.column].n_bins + STEP) // STEP * STEP
            if is_bundle:
                clear(cells, n_cells << wide)
                unbundle(work, about, tally, totals, cells)
            _search_column(tree, work, about.column, cells, n_cells, member)


@subroutine
def _search_scattered(tree: Sapling, work: Histograms, group: int, member: int) -> None:
    job, found, word, wide_word = work.job, work.scattered, 0, 0
    tally = at(work.scattered_tallies, member * work.scattered_tallies.shape[1])
    for shard in range(len(tree.spans)):
        rows, count = rows_of(tree, shard, SAMPLE, job.smaller)
        sums = add_exceptions(found, group, rows, count, at(work.words, 0), tally, job.wide)
        word, wide_word = word + sums[0], wide_word + sums[1]
    cells = at(work.unbundled, member * work.unbundled.shape[1])
    in_smaller, in_larger = may_cut(tree, work, job.smaller), may_cut(tree, work, job.larger)
    for about in found.members[found.groups[group, 0] : found.groups[group, 1]]:
        if in_larger[about.column]:
            n_bins = tree.columns[about.column].n_bins
            n_cells = (n_bins + STEP) // STEP * STEP
            clear(cells, n_cells << job.wide)
            varies = fill_in(about, n_bins, tally, (word, wide_word), cells, job.wide)
            in_smaller[about.column] = varies or not job.scan_smaller
            _search_column(tree, work, about.column, cells, n_cells, member)
    clear(tally, found.groups[group, 2] << job.wide)


@subroutine
def _search_column(
    tree: Sapling, work: Histograms, column: int, tally: Pointer, n_cells: int, member: int
) -> None:
    job = work.job
    smaller = sums_of(tree, work, job.smaller, column)
    larger = sums_of(tree, work, job.larger, column)
    if job.wide:
        accumulate(tally, True, n_cells, smaller.words, larger.words)
        accumulate(at(tally, 1), True, n_cells, smaller.wide_words, larger.wide_words)
    else:
        accumulate(tally, False, n_cells, smaller.words, larger.words)
    for child in range(1 - job.scan_smaller, 1 + job.scan_larger):
        node = job.larger if child else job.smaller
        if may_cut(tree, work, node)[column]:
            scan_column(tree, work, node, column, member)


@subroutine
def do_task(tree: Sapling, work: Histograms, task: int, member: int) -> None:
    kind = work.job.kind
    if kind == SEARCH and task >= len(work.panels):
        _search_scattered(tree, work, task - len(work.panels), member)
    elif kind == SEARCH:
        _search_panel(tree, work, work.panels[task], member)
    elif kind == PARTITION:
        partition(tree, task, SAMPLE, work.job.node)
    elif kind == TALLY:
        _tally_group(tree, work, task)
    elif kind == MEASURE:
        measure(tree, task)
        list_rows(tree, task)
    elif kind == PACK:
        pack_rows(tree, work, task)
    elif kind == LABEL_SAMPLE:
        label_sample(tree, task)
    else:
        label_rest(tree, task)


@subroutine
def _take_tasks(tree: Sapling, work: Histograms, board: ek.Array, notice: int, member: int) -> None:
    for attempt in range(team.task_count(notice)):
        task = team.claim(board, notice, member, attempt)
        if task >= 0:
            do_task(tree, work, task, member)
            team.report(board, 1)


@subroutine
def assist(tree: Sapling, work: Histograms, board: ek.Array, member: int) -> None:
    """Take tasks as a helper, until dismissed."""
    notice = team.await_notice(board, team.first_notice(board), member)
    while notice != team.DISMISSED:
        _take_tasks(tree, work, board, notice, member)
        notice = team.await_notice(board, notice, member)


@subroutine
def run(
    tree: Sapling, work: Histograms, board: ek.Array, kind: int, n_tasks: int, shared: bool
) -> None:
    """Do a job as the leader: with the team if it is `shared`, otherwise alone."""
    work.job.kind = kind
    if shared:
        notice = team.post(board, n_tasks)
        _take_tasks(tree, work, board, notice, 0)
        team.await_tasks(board, notice)
    else:
        for task in range(n_tasks):
            do_task(tree, work, task, 0)
