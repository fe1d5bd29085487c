"""Finishing a tree: its leaves' numbers and values, its nodes' weights, and each row's leaf."""

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, at, on_stack, pointer_to
from ensemblekit_plugins.trees.growing.fixed_point import chunk_of, shard_range, signed_scale
from ensemblekit_plugins.trees.growing.gain import leaf_value, terms_of
from ensemblekit_plugins.trees.growing.partition import partition, rows_of
from ensemblekit_plugins.trees.growing.state import CHUNK, REST, SAMPLE, Sapling
from ensemblekit_plugins.trees.nodes import LEAF

_GRADIENT, _HESSIAN, _COUNT = range(3)


@subroutine
def number_leaves(tree: Sapling) -> None:
    n_leaves = 0
    for node in range(tree.progress.n_nodes):
        final = tree.nodes[node]
        if final.child == 0:
            final.column, final.child, final.missing_left = LEAF, n_leaves, 0
            final.threshold = final.gain = 0.0
            n_leaves += 1


@inline
def _label(tree: Sapling, shard: int, group: int, node: int) -> int:
    leaves, leaf = pointer_to(tree.task.leaves, np.int32), tree.nodes[node].child
    rows, count = rows_of(tree, shard, group, node)
    for place in range(count):
        leaves[rows[place]] = leaf
    return count


@inline
def _sums(tree: Sapling, shard: int, kind: int) -> Pointer:
    return at(tree.leaf_sums, (shard * 3 + kind) * tree.leaf_sums.shape[2])


@hot_loop
def _add_by_leaf(
    sums: Pointer,
    chunk: tuple[Pointer, Pointer, int],
    first: Pointer,
    second: Pointer,
    scale: float,
) -> None:
    """Add up the products `first * second` of a chunk's sampled rows."""
    (leaves, weights, count), amounts = chunk, on_stack(CHUNK, np.int64)
    for row in range(count):
        amounts[row] = int(first[row] * scale * second[row] if weights[row] > 0 else 0.0)
    for row in range(count):
        sums[leaves[row]] += amounts[row]


@subroutine
def label_sample(tree: Sapling, shard: int) -> None:
    """Record the leaf of each sampled row, and the shard's share of each leaf's sums.

    These sums keep 62 bits. Those of a split search are too coarse for a leaf whose gradients
    are all tiny, as among rare events.
    """
    task, rules, finer = tree.task, tree.rules, tree.rules.leaf_scale
    gradients, curvatures = _sums(tree, shard, _GRADIENT), _sums(tree, shard, _HESSIAN)
    counts, is_weighted = _sums(tree, shard, _COUNT), task.weights != 0 or task.repeats != 0
    for leaf in range(tree.progress.n_nodes // 2 + 1):
        gradients[leaf] = curvatures[leaf] = counts[leaf] = 0
    for node in range(tree.progress.n_nodes):
        if tree.nodes[node].column == LEAF:
            leaf, n_rows = tree.nodes[node].child, _label(tree, shard, SAMPLE, node)
            n_rows = 0 if is_weighted else n_rows  # weighted rows are added up below
            counts[leaf] += int(n_rows * rules.count_scale * finer)
            curvatures[leaf] += 0 if task.hessians else int(n_rows * rules.hessian_scale * finer)
    first, stop = shard_range(tree, shard)
    for start in range(first, stop, CHUNK):
        values, hessians, weights, repeats = chunk_of(tree, start)
        chunk = at(pointer_to(task.leaves, np.int32), start), weights, min(CHUNK, stop - start)
        if task.wants_values:
            _add_by_leaf(gradients, chunk, values, weights, signed_scale(tree) * finer)
        if task.wants_values and (task.hessians or is_weighted):
            _add_by_leaf(curvatures, chunk, hessians, weights, rules.hessian_scale * finer)
        if is_weighted:
            _add_by_leaf(counts, chunk, at(tree.ones, 0), repeats, rules.count_scale * finer)


@subroutine
def _leaf_total(tree: Sapling, kind: int, leaf: int) -> float:
    total = 0
    for shard in range(len(tree.spans)):
        total += _sums(tree, shard, kind)[leaf]
    return float(total / tree.rules.leaf_scale)


@subroutine
def settle_nodes(tree: Sapling) -> None:
    """Leave fixed point. Where training saw no missing value, one will follow the heavier child."""
    rules = tree.rules
    for node in range(tree.progress.n_nodes - 1, -1, -1):
        final, draft = tree.nodes[node], tree.drafts[node]
        if final.column == LEAF:
            final.weight = _leaf_total(tree, _COUNT, final.child) / rules.count_scale
            hessian = _leaf_total(tree, _HESSIAN, final.child)
            value = leaf_value(
                _leaf_total(tree, _GRADIENT, final.child), hessian, terms_of(rules, draft, 0)
            )
            value = value / rules.gradient_scale * rules.hessian_scale
            tree.leaf_values[final.child] = value if hessian + rules.reg_lambda > 0 else 0.0
            continue
        left, right = tree.nodes[final.child].weight, tree.nodes[final.child + 1].weight
        final.weight = left + right
        gain = max(0.0, final.gain) / 2 / rules.gradient_scale
        final.gain = gain * rules.hessian_scale / rules.gradient_scale
        if not draft.saw_missing:
            final.missing_left = left >= right


@subroutine
def label_rest(tree: Sapling, shard: int) -> None:
    """Send the rows outside the sample down the finished tree."""
    for node in range(tree.progress.n_nodes):
        if tree.nodes[node].column == LEAF:
            _label(tree, shard, REST, node)
        else:
            partition(tree, shard, REST, node)
