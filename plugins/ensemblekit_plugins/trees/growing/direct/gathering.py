"""A node's rows side by side, gathered once for all the columns that it draws."""

import numpy as np

from ensemblekit_plugins.kernels import subroutine
from ensemblekit_plugins.kernels.primitives import at, pointer_to
from ensemblekit_plugins.kernels.vectors import load, repeat, store
from ensemblekit_plugins.trees.growing.direct.cells import (
    CLASS,
    COUNT,
    GRADIENT,
    HEAD,
    HESSIAN,
    Tallies,
    add_cell,
    clear_cell,
)
from ensemblekit_plugins.trees.growing.fixed_point import chunk_of, to_fixed
from ensemblekit_plugins.trees.growing.gain import plain_score, terms_of
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.state import CHUNK, SAMPLE, Sapling


@subroutine
def convert_rows(tree: Sapling, work: Tallies) -> tuple[float, float, float]:
    """Put every row in fixed point, and return the root's sums."""
    task, rules, n_rows = tree.task, tree.rules, len(work.heads)
    gradients = hessian_sum = count = 0.0
    for start in range(0, n_rows, CHUNK):
        values, hessians, weights, repeats = chunk_of(tree, start)
        for row in range(min(CHUNK, n_rows - start)):
            head, weight = at(work.heads, (start + row) * HEAD), weights[row]
            hessian = to_fixed(hessians[row] * rules.hessian_scale, weight, rules.refinement)
            head[HESSIAN] = max(hessian, 1.0 if weight > 0 else 0.0)
            head[COUNT] = np.rint(repeats[row] * rules.count_scale)
            head[CLASS] = values[row] if task.n_classes else 0.0
            for output in range(task.n_outputs):
                scaled = (values[output * n_rows + row] - task.center) * rules.gradient_scale
                head[GRADIENT] = to_fixed(scaled, weight, rules.refinement)
                if task.n_outputs > 1:
                    work.outputs[start + row, output] = head[GRADIENT]
            if task.n_classes:
                head[GRADIENT] = -head[HESSIAN] * (values[row] == 1)
            gradients += head[GRADIENT]
            hessian_sum, count = hessian_sum + head[HESSIAN], count + head[COUNT]
    return gradients, hessian_sum, count


@subroutine
def gather_node(tree: Sapling, work: Tallies, node: int) -> None:
    """Copy the node's rows side by side, and find its channels and their totals."""
    rows, count = rows_of(tree, 0, SAMPLE, node)
    gathered, sums = at(work.gathered, 0), repeat(0.0, HEAD)
    for place in range(count):
        head = load(at(work.heads, rows[place] * HEAD), HEAD)
        store(at(gathered, place * HEAD), head)
        sums = sums + head
    total, n_channels = at(work.total, 0), 0
    store(total, sums)
    if tree.task.n_classes > 2 or tree.settings.entropy:
        n_channels = _number_classes(tree, work, count)
    elif tree.task.n_outputs > 1:
        n_channels, width = tree.task.n_outputs, work.outputs.shape[1]
        clear_cell(at(total, HEAD), width)
        for place in range(count):
            add_cell(at(total, HEAD), at(work.outputs, rows[place] * width), width)
    # Two classes are scored by one of them, so each of many counts half.
    work.node.channel_share = 0.5 if tree.task.n_classes else 1.0
    work.node.by_entropy = tree.settings.entropy
    work.node.n_rows, work.node.n_channels = count, n_channels
    work.node.cell_size, work.node.noise = HEAD + (n_channels + 3) // 4 * 4, -1.0


@subroutine
def _number_classes(tree: Sapling, work: Tallies, count: int) -> int:
    """Give a channel to each class present. Deep in a tree those are few, however many exist."""
    channel_of, class_of = at(work.channel_of, 0), at(work.class_of, 0)
    totals, n_present = at(work.total, HEAD), 0
    for place in range(count):
        head = at(work.gathered, place * HEAD)
        label = int(head[CLASS])
        if channel_of[label] < 0:
            channel_of[label], class_of[n_present] = n_present, label
            store(at(totals, n_present), repeat(0.0, 4))
            n_present += 1
        head[CLASS] = channel_of[label]
        totals[channel_of[label]] += head[HESSIAN]
    for channel in range(n_present):
        channel_of[class_of[channel]] = -1
    if n_present > 2 or tree.settings.entropy:
        return n_present
    lower = 1.0 * (class_of[1] < class_of[0])
    for place in range(count):
        head = at(work.gathered, place * HEAD)
        head[GRADIENT] = -head[HESSIAN] * (head[CLASS] != lower)
    work.total[GRADIENT] = -totals[1 - int(lower)]
    return 0


@subroutine
def perfect_score(tree: Sapling, work: Tallies, node: int) -> float:
    """If the node has just two labels, the score of parting them, which nothing can beat."""
    task, total = tree.task, at(work.total, 0)
    if work.node.n_channels or task.hessians or task.penalized or not tree.rules.plain:
        return np.inf
    some, some_h = 0.0, total[HESSIAN] + total[GRADIENT]  # the sums of the first of two classes
    if not task.n_classes:
        values, rows = pointer_to(task.values, np.float64), rows_of(tree, 0, SAMPLE, node)[0]
        first = other = values[rows[0]]
        some_h = 0.0
        for place in range(work.node.n_rows):
            value, head = values[rows[place]], at(work.gathered, place * HEAD)
            if value == first:
                some, some_h = some + head[GRADIENT], some_h + head[HESSIAN]
            elif other == first or other == value:  # noqa: SIM109
                other = value
            else:
                return np.inf
    terms = terms_of(tree.rules, tree.drafts[node], 0)
    return float(plain_score(some, some_h, total[GRADIENT] - some, total[HESSIAN] - some_h, terms))
