"""What a process does to its share of a tree between one exchange with the others and the next."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel, subroutine, team
from ensemblekit_plugins.kernels.primitives import as_int, pointer_to
from ensemblekit_plugins.kernels.references import by_reference
from ensemblekit_plugins.trees.growing.frontier import has_room, is_mixed, split
from ensemblekit_plugins.trees.growing.inputs import Inputs, point_at
from ensemblekit_plugins.trees.growing.leaves import settle_nodes
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.pooled import jobs, steps
from ensemblekit_plugins.trees.growing.pooled.cells import Histograms
from ensemblekit_plugins.trees.growing.pooled.scanning import may_cut, scan_column
from ensemblekit_plugins.trees.growing.pooled.scouting import Survey, plan_batch, share_leaf_numbers
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling

MEASURE, PACK, REFINE, PLANT, DEEPEN, LABEL, SETTLE = range(7)


class Shared(NamedTuple):
    """A process's part in a tree. Only the scout has rows."""

    tree: Sapling
    scout: Sapling
    survey: Survey
    own: Histograms  # of this process's rows
    summed: Histograms  # the same, but with a pool for all processes' rows
    tallied: ek.Array  # (pairs, 3): a left child, its sibling, and their parent's histogram
    extremes: ek.Floats  # (nodes, 2, 2): the greatest gradient and hessian, and the least, negated


@kernel
def advance(
    shared: Shared, inputs: Inputs, board: ek.Array, member: int, stage: int, n_tallied: int
) -> int:
    """Member 0 does a stage, with the others' help. It returns how much there is to exchange."""
    part, scout, own = by_reference(shared), by_reference(shared.scout), by_reference(shared.own)
    if member:
        jobs.assist(scout, own, board, member)
        return 0
    tree, survey, count = by_reference(shared.tree), by_reference(shared.survey), 1
    if stage == MEASURE:
        point_at(scout, by_reference(inputs))
        steps.measure_rows(scout, own, board)
    elif stage == PACK:
        steps.choose_cells(scout, own)
        steps.pack_cells(scout, own, board)
    elif stage == REFINE:
        count = steps.refine_cells(scout, own)
        if count:
            steps.pack_cells(scout, own, board)
    elif stage == PLANT:
        steps.plant_root(scout, own)
        count = _tally(scout, own, part, board, 0)
    elif stage == DEEPEN:
        _draft_tallied(scout, by_reference(shared.summed), part, n_tallied)
        count = 0
    elif stage == LABEL:
        share_leaf_numbers(tree, scout, survey)
        steps.run_by_shard(scout, own, board, jobs.LABEL_SAMPLE)
    else:
        settle_nodes(tree)
        for node in range(tree.progress.n_nodes):
            scout.nodes[survey.origins[node]].missing_left = tree.nodes[node].missing_left
        steps.label_unsampled(scout, own, board)
    while count == 0 and stage in (PLANT, DEEPEN):  # splits at the limit need no exchange
        n_splits = plan_batch(tree, scout, survey)
        if n_splits == 0:
            break
        for node in survey.batch[:n_splits]:
            split(scout, node)
            steps.hand_down(scout, own, board, node)
            count = _tally(scout, own, part, board, count)
    if count:
        team.post(board, 0)  # the helpers need not spin through the exchange
    return count


@subroutine
def _tally(scout: Sapling, own: Histograms, part: Shared, board: ek.Array, count: int) -> int:
    """Work out the histograms of the job's two nodes if either may split, and list them."""
    job = own.job
    left, right = min(job.smaller, job.larger), max(job.smaller, job.larger)
    scout.nodes[left].gain = scout.nodes[right].gain = -np.inf
    if not (has_room(scout, left) or has_room(scout, right)):
        return count
    job.scan_smaller = job.scan_larger = False
    steps.search(scout, own, board)
    listed = part.tallied[count]
    listed[0], listed[1], listed[2] = left, right, scout.drafts[job.larger].histogram
    for node in range(left, right + 1):
        _note_extremes(scout, node, part.extremes[node])
    return count + 1


@subroutine
def _note_extremes(scout: Sapling, node: int, extremes: ek.Floats) -> None:
    """Enough of them to tell whether all processes' rows of a node are alike."""
    task, bound = scout.task, np.inf if is_mixed(scout, node) else -np.inf
    for kind in range(2):
        numbers = pointer_to(task.hessians if kind and task.hessians else task.values, np.float64)
        extremes[0, kind] = extremes[1, kind] = bound
        for shard in range(len(scout.spans) if bound < 0 else 0):
            rows, count = rows_of(scout, shard, SAMPLE, node)
            if count:
                extremes[0, kind] = numbers[as_int(rows[0])]
                extremes[1, kind] = -extremes[0, kind]


@subroutine
def _draft_tallied(scout: Sapling, summed: Histograms, part: Shared, n_tallied: int) -> None:
    for pair in range(n_tallied):
        for node in range(part.tallied[pair, 0], part.tallied[pair, 1] + 1):
            most, least = part.extremes[node, 0], part.extremes[node, 1]
            if has_room(scout, node) and (most[0] != -least[0] or most[1] != -least[1]):
                for column in range(len(scout.columns)):
                    if may_cut(scout, summed, node)[column]:
                        scan_column(scout, summed, node, column, 0)
                scout.nodes[node].gain = steps.draft_best(scout, summed, node)
