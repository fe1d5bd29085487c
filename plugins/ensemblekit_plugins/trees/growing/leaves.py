"""Finishing a tree: its leaves' numbers and values, its nodes' weights, and each row's leaf."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import at, pointer_to
from ensemblekit_plugins.trees.growing.gain import leaf_value, terms_of
from ensemblekit_plugins.trees.growing.partition import partition, rows_of
from ensemblekit_plugins.trees.growing.state import REST, SAMPLE, Sapling
from ensemblekit_plugins.trees.nodes import LEAF


@subroutine
def close_leaves(tree: Sapling) -> None:
    rules, n_leaves = tree.rules, 0
    for node in range(tree.progress.n_nodes):
        final, draft = tree.nodes[node], tree.drafts[node]
        if final.child == 0:
            final.column, final.child, final.missing_left = LEAF, n_leaves, 0
            final.threshold = final.gain = 0.0
            value = leaf_value(draft.gradient, draft.hessian, terms_of(rules, draft, 0))
            value = value / rules.gradient_scale * rules.hessian_scale
            tree.leaf_values[n_leaves] = value if draft.hessian > 0 else 0.0
            n_leaves += 1


@inline
def _label(tree: Sapling, shard: int, group: int, node: int) -> None:
    leaves, leaf = pointer_to(tree.task.leaves, np.int32), tree.nodes[node].child
    rows, count = rows_of(tree, shard, group, node)
    for place in range(count):
        leaves[rows[place]] = leaf


@subroutine
def label_sample(tree: Sapling, shard: int) -> None:
    """Record the leaf of each sampled row, and the shard's share of each leaf's weight."""
    address, scale = tree.task.repeats or tree.task.weights, tree.rules.count_scale
    repeats = pointer_to(address, np.float64)
    for node in range(tree.progress.n_nodes):
        if tree.nodes[node].column == LEAF:
            _label(tree, shard, SAMPLE, node)
            rows, count = rows_of(tree, shard, SAMPLE, node)
            weight = 0 if address else int(count * scale)
            for place in range(count if address else 0):
                weight += int(repeats[rows[place]] * scale + 0.5)
            at(tree.leaf_weights, shard * tree.leaf_weights.shape[1])[node] = weight


@subroutine
def settle_nodes(tree: Sapling) -> None:
    """Add up the weights. Where training saw no missing value, it will follow the heavier child."""
    rules = tree.rules
    for node in range(tree.progress.n_nodes - 1, -1, -1):
        final = tree.nodes[node]
        if final.column == LEAF:
            weight = 0
            for shard in range(len(tree.spans)):
                weight += tree.leaf_weights[shard, node]
            final.weight = weight / rules.count_scale
            continue
        left, right = tree.nodes[final.child].weight, tree.nodes[final.child + 1].weight
        final.weight = left + right
        gain = max(0.0, final.gain) / 2 / rules.gradient_scale
        final.gain = gain * rules.hessian_scale / rules.gradient_scale
        if not tree.drafts[node].saw_missing:
            final.missing_left = left >= right


@subroutine
def label_rest(tree: Sapling, shard: int) -> None:
    """Send the rows outside the sample down the finished tree."""
    for node in range(tree.progress.n_nodes):
        if tree.nodes[node].column == LEAF:
            _label(tree, shard, REST, node)
        else:
            partition(tree, shard, REST, node)
