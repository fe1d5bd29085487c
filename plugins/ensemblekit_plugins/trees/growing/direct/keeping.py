"""Filling histograms, with a team of threads, and handing them down from node to node."""

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline, subroutine, team
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    address_of,
    as_int,
    at,
    on_stack,
    pointer_to,
    prefetch,
)
from ensemblekit_plugins.kernels.vectors import load, store
from ensemblekit_plugins.trees.growing.direct.cells import (
    CLASS,
    HEAD,
    HESSIAN,
    Tallies,
    add_cell,
    code_at,
)
from ensemblekit_plugins.trees.growing.direct.histograms import NO_HISTOGRAM, Histograms, cells_of
from ensemblekit_plugins.trees.growing.frontier import may_split
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

PANEL = 4  # columns filled in one pass, as a task

_ROWS_TO_SHARE = 512
_AHEAD = 16


@inline
def _size(tree: Sapling, node: int) -> int:
    return rows_of(tree, 0, SAMPLE, node)[1]


@subroutine
def keep_root(tree: Sapling, work: Tallies, kept: Histograms) -> None:
    for place in range(len(kept.free)):
        kept.free[place] = len(kept.free) - 1 - place
    kept.job.n_free, tree.drafts[0].histogram = len(kept.free), NO_HISTOGRAM
    if kept.job.n_free and _size(tree, 0) >= kept.least_rows and may_split(tree, 0):
        _fill(tree, work, kept, 0, -1)


@subroutine
def keep_children(tree: Sapling, work: Tallies, kept: Histograms, node: int) -> None:
    """Tally the smaller child, and take that from the node's histogram to leave the larger's."""
    left = tree.nodes[node].child
    tree.drafts[left].histogram = tree.drafts[left + 1].histogram = NO_HISTOGRAM
    if tree.drafts[node].histogram == NO_HISTOGRAM:
        return
    is_left_larger = _size(tree, left) > _size(tree, left + 1)
    smaller, larger = left + is_left_larger, left + 1 - is_left_larger
    if kept.job.n_free and _size(tree, larger) >= kept.least_rows and may_split(tree, larger):
        tree.drafts[larger].histogram = tree.drafts[node].histogram
        _fill(tree, work, kept, smaller, larger)
    else:
        release(tree, kept, node)


@inline
def release(tree: Sapling, kept: Histograms, node: int) -> None:
    draft = tree.drafts[node]
    if draft.histogram != NO_HISTOGRAM:
        kept.free[kept.job.n_free], draft.histogram = draft.histogram, NO_HISTOGRAM
        kept.job.n_free += 1


@subroutine
def _fill(tree: Sapling, work: Tallies, kept: Histograms, node: int, sibling: int) -> None:
    job, n_panels = kept.job, -(-tree.task.n_candidates // PANEL)
    job.node, job.sibling, job.n_free = node, sibling, job.n_free - 1
    tree.drafts[node].histogram = kept.free[job.n_free]
    if _size(tree, node) >= _ROWS_TO_SHARE:
        notice = team.post(kept.board, n_panels)
        _take_panels(tree, work, kept, notice, 0)
        team.await_tasks(kept.board, notice)
    else:
        for panel in range(n_panels):
            _fill_panel(tree, work, kept, panel)


@subroutine
def assist(tree: Sapling, work: Tallies, kept: Histograms, member: int) -> None:
    notice = team.await_notice(kept.board, team.first_notice(kept.board), member)
    while notice != team.DISMISSED:
        _take_panels(tree, work, kept, notice, member)
        notice = team.await_notice(kept.board, notice, member)


@subroutine
def _take_panels(tree: Sapling, work: Tallies, kept: Histograms, notice: int, member: int) -> None:
    for attempt in range(team.task_count(notice)):
        panel = team.claim(kept.board, notice, member, attempt)
        if panel >= 0:
            _fill_panel(tree, work, kept, panel)
            team.report(kept.board, 1)


@subroutine
def _fill_panel(tree: Sapling, work: Tallies, kept: Histograms, panel: int) -> None:
    job, size = kept.job, kept.pool.shape[2]
    columns = at(tree.candidates, panel * PANEL)
    n_columns = min(PANEL, tree.task.n_candidates - panel * PANEL)
    for lane in range(n_columns):
        cells = cells_of(tree, kept, job.node, columns[lane])
        for place in range((tree.columns[columns[lane]].n_bins + 1) * size):
            cells[place] = 0.0
    _add_rows(tree, work, kept, columns, n_columns)
    for lane in range(n_columns if job.sibling >= 0 else 0):
        cells = cells_of(tree, kept, job.node, columns[lane])
        others = cells_of(tree, kept, job.sibling, columns[lane])
        for first in range(0, (tree.columns[columns[lane]].n_bins + 1) * size, 4):
            store(at(others, first), load(at(others, first), 4) - load(at(cells, first), 4))


@hot_loop
def _add_rows(
    tree: Sapling, work: Tallies, kept: Histograms, columns: Pointer, n_columns: int
) -> None:
    """Each case has a copy of the loop to itself, in which the sizes are constants."""
    size, width = kept.pool.shape[2], work.outputs.shape[1]
    if size == HEAD and n_columns == PANEL and tree.code_size == 1:
        _add_to_cells(tree, work, kept, (columns, PANEL, 1), HEAD, 0)
    elif width == 0:
        _add_to_cells(tree, work, kept, (columns, n_columns, tree.code_size), size, 0)
    else:
        _add_to_cells(tree, work, kept, (columns, n_columns, tree.code_size), size, width)


@inline
def _add_to_cells(
    tree: Sapling,
    work: Tallies,
    kept: Histograms,
    panel: tuple[Pointer, int, int],
    size: int,
    width: int,
) -> None:
    (columns, n_columns, code_size), node = panel, kept.job.node
    sources, targets = on_stack(PANEL, np.int64), on_stack(PANEL, np.int64)
    for lane in range(PANEL):
        column = columns[min(lane, n_columns - 1)]
        sources[lane] = address_of(at(tree.codes, column * tree.codes.shape[1]))
        targets[lane] = address_of(cells_of(tree, kept, node, column))
    heads, outputs = at(work.heads, 0), at(work.outputs, 0)
    rows, count = rows_of(tree, 0, SAMPLE, node)
    for place in range(count):
        row, upcoming = as_int(rows[place]), as_int(rows[place + _AHEAD])
        prefetch(at(heads, upcoming * HEAD))
        for first in range(0, width, 8):
            prefetch(at(outputs, upcoming * width + first))
        head = load(at(heads, row * HEAD), HEAD)
        for lane in range(PANEL):
            if lane >= n_columns:
                break
            code = code_at(pointer_to(sources[lane], np.uint8), code_size, row)
            cell = at(pointer_to(targets[lane], np.float64), code * size)
            store(cell, load(cell, HEAD) + head)
            if width:
                add_cell(at(cell, HEAD), at(outputs, row * width), width)
            elif size > HEAD:
                cell[HEAD + int(heads[row * HEAD + CLASS])] += heads[row * HEAD + HESSIAN]
