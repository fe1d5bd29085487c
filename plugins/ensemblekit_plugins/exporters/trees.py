"""Trees as `TreeEnsemble` operators.

The operator's own test of membership is not used, as onnxruntime unrolls it into a node per level,
and can run out of memory. Each distinct set of levels becomes a column of flags instead.
"""

import functools
import itertools
import operator
from collections.abc import Iterator, Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_BATCH_COLUMNS = 1024  # of flags and leaf values: bounds the memory that a row takes at run time
_BATCH_NODES = 2**20
# onnxruntime takes a root for a leaf if its children, a leaf and a fork, have the same number.
# With these in front, a root's leaf always has the higher one.
_UNUSED_LEAVES = 2


def is_tree(member: ek.Predictor) -> bool:
    return type(member).predict is TreeModel.predict


def sum_of_trees(
    graph: ek.Graph,
    trees: Sequence[TreeModel],
    first_columns: Sequence[int],
    width: int,
    features: ek.Tensor,
) -> ek.Tensor:
    """The (rows, width) sum of each tree's leaf values, from its first column on."""
    constant = np.zeros(width)
    narrow: list[tuple[TreeModel, int]] = []
    wide: dict[tuple[int, int], list[TreeModel]] = {}
    for tree, first in zip(trees, first_columns, strict=True):
        end = first + tree.leaf_values.shape[1]
        if len(tree.nodes) == 1:
            constant[first:end] += tree.leaf_values[0]
        elif np.count_nonzero(tree.leaf_values, axis=1).max() <= 1:  # as in a vote, too
            narrow.append((tree, first))
        else:
            wide.setdefault((first, end), []).append(tree)
    terms = [graph.repeated(constant, features)] if constant.any() or not (narrow or wide) else []
    for batch in _batches([tree for tree, _ in narrow], 0):
        some = [tree for tree, _ in narrow[batch]]
        values = np.concatenate([tree.leaf_values.sum(axis=1) for tree in some])
        targets = np.concatenate(
            [first + (tree.leaf_values != 0).argmax(axis=1) for tree, first in narrow[batch]]
        )
        terms.append(_ensemble(graph, some, values, targets, width, features))
    for (first, end), alike in wide.items():
        for batch in _batches(alike, end - first):
            total = _sum_of_vectors(graph, alike[batch], features)
            terms.append(graph.op("Pad", total, [0, first, 0, width - end]))
    return functools.reduce(operator.add, terms)


def _batches(trees: Sequence[TreeModel], n_gathered: int) -> Iterator[slice]:
    loads = [
        (len(it.category_sets) + n_gathered) / _BATCH_COLUMNS + len(it.nodes) / _BATCH_NODES
        for it in trees
    ]
    _, starts = np.unique(np.cumsum(loads).astype(int), return_index=True)
    return itertools.starmap(slice, itertools.pairwise([*starts, len(trees)]))


def _sum_of_vectors(graph: ek.Graph, trees: Sequence[TreeModel], features: ek.Tensor) -> ek.Tensor:
    """The operator's leaves hold one number, so it finds each leaf's row in a table."""
    table = np.concatenate([tree.leaf_values for tree in trees])
    owners = np.arange(len(trees)).repeat([len(tree.leaf_values) for tree in trees])
    rows = _ensemble(graph, trees, np.arange(len(table)), owners, len(trees), features)
    return graph.op("ReduceSum", graph.op("Gather", table, rows.astype(np.int64)), [1], keepdims=0)


def _ensemble(
    graph: ek.Graph,
    trees: Sequence[TreeModel],
    values: ek.Array,
    targets: ek.Integers,
    width: int,
    features: ek.Tensor,
) -> ek.Tensor:
    """One operator, in which each leaf adds its one of `values` to its one of `targets`."""
    nodes = np.concatenate([tree.nodes for tree in trees])
    sizes = np.array([len(tree.nodes) for tree in trees])
    owners = np.arange(len(trees)).repeat(sizes)
    roots, n_leaves = sizes.cumsum() - sizes, (sizes + 1) // 2
    is_leaf = nodes["column"] == LEAF
    numbers = np.where(is_leaf, is_leaf.cumsum() + _UNUSED_LEAVES, (~is_leaf).cumsum()) - 1
    leaves = (nodes["child"] + (n_leaves.cumsum() - n_leaves)[owners])[is_leaf]
    forks, fork_owners = nodes[~is_leaf], owners[~is_leaf]
    lefts = forks["child"] + roots[fork_owners]
    matrix = _with_flags(graph, trees, forks, fork_owners, features)
    return graph.op(
        "TreeEnsemble",
        matrix,
        n_targets=width,
        tree_roots=numbers[roots].tolist(),
        nodes_modes=np.zeros(len(forks), np.uint8),  # true if at most the threshold
        nodes_featureids=forks["column"].tolist(),
        nodes_splits=forks["threshold"],
        nodes_missing_value_tracks_true=forks["missing_left"].tolist(),
        nodes_truenodeids=numbers[lefts].tolist(),
        nodes_trueleafs=is_leaf[lefts].astype(int).tolist(),
        nodes_falsenodeids=numbers[lefts + 1].tolist(),
        nodes_falseleafs=is_leaf[lefts + 1].astype(int).tolist(),
        leaf_weights=np.pad(values[leaves].astype(np.float64), (_UNUSED_LEAVES, 0)),
        leaf_targetids=np.pad(targets[leaves], (_UNUSED_LEAVES, 0)).tolist(),
    )


def _with_flags(
    graph: ek.Graph,
    trees: Sequence[TreeModel],
    forks: ek.Array,
    owners: ek.Integers,
    features: ek.Tensor,
) -> ek.Tensor:
    """The numbers that `forks` read, and a flag for each way to split a category: 1 to go right.

    `forks` are changed to read these columns.
    """
    on_set = forks["category_set"] != NO_SET
    if not on_set.any():
        return features
    columns = forks["column"].copy()
    numbers, forks["column"][~on_set] = np.unique(columns[~on_set], return_inverse=True)
    blocks = [features.columns(numbers)] if len(numbers) else []
    for column in np.unique(columns[on_set]):
        places = np.flatnonzero(on_set & (columns == column))
        sets = [trees[owners[at]].category_sets[forks["category_set"][at]] for at in places]
        goes_right = _members(sets) == forks["missing_left"][places, None]
        distinct, which = np.unique(goes_right, axis=0, return_inverse=True)
        forks["column"][places] = sum(block.width for block in blocks) + which
        levels = level_or_last(graph, graph.op("Gather", features, column, axis=1), len(distinct.T))
        blocks.append(graph.op("Gather", distinct.T, levels).astype(float))
    forks["threshold"][on_set] = 0.5
    return graph.op("Concat", *blocks, axis=1)


def _members(sets: Sequence[ek.Array]) -> ek.Array:
    """(sets, levels) flags. The last level is in no set, and stands for all later ones."""
    packed = np.zeros((len(sets), max(map(len, sets)) + 1), np.uint8)
    for row, bits in zip(packed, sets, strict=True):
        row[: len(bits)] = bits
    flags = np.unpackbits(packed, axis=1, bitorder="little")
    return flags[:, : np.flatnonzero(flags.any(axis=0)).max(initial=0) + 2]


def level_or_last(graph: ek.Graph, codes: ek.Tensor, count: int | ek.Array) -> ek.Tensor:
    """Codes as indexes into `count` rows, of which the last is for all others, and for NaN."""
    last = np.asarray(count - 1, np.float64)
    is_known = graph.op("And", codes > -1, codes < last)
    return graph.op("Where", is_known, codes, last).astype(np.int64)


def _tree(graph: ek.Graph, tree: TreeModel, features: ek.Tensor) -> ek.Tensor:
    return sum_of_trees(graph, [tree], [0], tree.leaf_values.shape[1], features)


CONVERTERS: ek.Converters = {TreeModel.predict: _tree}
