"""From a draft to our own trees and booster."""

import warnings

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.importers.draft import (
    MOST_FEATURES,
    MOST_LEVELS,
    Draft,
    DraftTrees,
    require,
    spans,
    unsupported,
)
from ensemblekit_plugins.importers.origin import Origin
from ensemblekit_plugins.importers.recoded import Recoded
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE

_MOST_SET_BITS = 2**33


def assemble(draft: Draft) -> ek.Imported:
    columns = _columns(draft)
    n_codes = _count_codes(draft)
    trees = _tree_models(draft.trees, n_codes)
    predictor: ek.Predictor = Boosted(
        members=trees, findings={}, start=draft.start, loss=draft.loss, has_offset=False
    )
    coded = np.array([at for at in np.flatnonzero(n_codes) if at not in draft.levels], np.int64)
    if len(coded) or len(draft.zero_is_missing):
        predictor = Recoded(
            model=predictor,
            zero_is_missing=draft.zero_is_missing,
            coded=coded,
            other_codes=n_codes[coded] - 1,
        )
    if len(coded) and draft.names:
        warnings.warn(
            f"the file does not name the levels of {', '.join(draft.names[at] for at in coded)}; "
            f"give each as the whole number that {draft.library} saw, such as pandas' cat.codes",
            ek.EnsembleKitWarning,
            stacklevel=4,
        )
    has_classes, n_scores = draft.loss.task == "classification", len(draft.start)
    is_one_target = has_classes and draft.one_class_a_row
    return ek.Imported(
        learner=Origin(library=draft.library, objective=draft.objective),
        predictor=predictor,
        columns=columns,
        named=bool(draft.names),
        n_classes=(max(2, n_scores) if is_one_target else 2) if has_classes else None,
        n_targets=1 if is_one_target else n_scores,
        sparse_gaps_are_missing=draft.sparse_gaps_are_missing,
    )


def _columns(draft: Draft) -> tuple[ek.Column, ...]:
    if draft.n_features > MOST_FEATURES:
        raise unsupported(
            f"a model of {draft.n_features:,} features", f"the limit is {MOST_FEATURES:,}"
        )
    names = draft.names or [f"x{at}" for at in range(draft.n_features)]
    require(len(names) == draft.n_features, "it does not name each feature")
    require(all(isinstance(name, str) for name in names), "a feature's name is not text")
    levels = {at: tuple(listed) for at, listed in draft.levels.items()}
    return tuple(ek.Column(name, levels.get(at)) for at, name in enumerate(names))


def _count_codes(draft: Draft) -> ek.Integers:
    """For each category: its levels or, without those, the codes in use and one for all others."""
    trees, n_codes = draft.trees, np.zeros(draft.n_features, np.int64)
    np.maximum.at(n_codes, trees.column[trees.is_category], 1)
    n_sets, places = int(trees.is_category.sum()), spans(trees.sizes)
    for at, (nodes, codes) in trees.listed.items():
        require((codes >= 0).all(), "a category is negative")
        counts = trees.is_category[places[at]][nodes]
        np.maximum.at(n_codes, trees.column[places[at]][nodes[counts]], codes[counts] + 2)
    for at, levels in draft.levels.items():
        require(n_codes[at] <= len(levels) + 1, "a split has a category that is not named")
        n_codes[at] = len(levels)
    if (most := int(n_codes.max())) > MOST_LEVELS or most * n_sets > _MOST_SET_BITS:
        what = f"a category of {most:,} codes, in a model of {n_sets:,} splits on categories,"
        raise unsupported(what, "number its levels from zero, and train again")
    return n_codes


def _tree_models(trees: DraftTrees, n_codes: ek.Integers) -> tuple[TreeModel, ...]:
    order, sizes = _breadth_first(trees)
    nodes = _nodes(trees, order, sizes, len(n_codes))
    values = trees.values[order[trees.left[order] < 0]]
    kept, places, leaves = spans(sizes), spans(trees.sizes), spans(sizes // 2 + 1)
    sets = [np.zeros((0, 0), np.uint8)] * len(sizes)
    for at in trees.listed:
        splits = order[kept[at]][nodes["category_set"][kept[at]] != NO_SET]
        sets[at] = _category_sets(trees, at, places[at], splits, n_codes)
    free = np.zeros(0, np.int8)
    return tuple(
        TreeModel(nodes=nodes[span], category_sets=its, leaf_values=values[rows], monotone=free)
        for span, its, rows in zip(kept, sets, leaves, strict=True)
    )


def _nodes(trees: DraftTrees, order: ek.Integers, sizes: ek.Integers, n_columns: int) -> ek.Array:
    def count_in_tree(marks: ek.Array) -> ek.Array:
        counts = marks.cumsum()
        return np.asarray(counts - (counts - marks)[sizes.cumsum() - sizes].repeat(sizes))

    is_split, columns, weights = trees.left[order] >= 0, trees.column[order], trees.weight[order]
    require(((weights >= 0) & (weights < np.inf)).all(), "a node has no weight")
    require((columns[is_split] < n_columns).all(), "a split is on no feature")
    has_set = is_split & trees.is_category[order]
    nodes = np.zeros(len(order), NODE)
    nodes["weight"] = weights
    nodes["column"] = np.where(is_split, columns, LEAF)
    nodes["child"] = np.where(is_split, 2 * count_in_tree(is_split), count_in_tree(~is_split)) - 1
    nodes["threshold"] = np.where(is_split & ~has_set, trees.threshold[order], 0.0)
    nodes["gain"] = np.where(is_split, trees.gain[order] / 2, 0.0)  # both libraries omit the half
    nodes["missing_left"] = is_split & trees.missing_left[order]
    nodes["category_set"] = np.where(has_set, count_in_tree(has_set) - 1, NO_SET)
    return nodes


def _breadth_first(drafts: DraftTrees) -> tuple[ek.Integers, ek.Integers]:
    """The nodes that each root leads to, a level at a time, and how many. Pruning leaves others."""
    sizes = drafts.sizes
    require(sizes.all(), "a tree has no nodes")
    roots, owners = sizes.cumsum() - sizes, np.arange(len(sizes)).repeat(sizes)
    children = np.column_stack([drafts.left, drafts.right])
    levels, count = [roots], len(roots)
    while len(splits := levels[-1][children[levels[-1], 0] >= 0]):
        below, trees = children[splits], owners[splits, None]
        count += below.size
        in_range = ((below > 0) & (below < sizes[trees])).all()
        require(in_range and count <= len(owners), "the nodes do not form a tree")
        levels.append((below + roots[trees]).ravel())
    order = np.concatenate(levels)
    require(np.bincount(order).max() == 1, "the nodes do not form a tree")
    return order[owners[order].argsort(kind="stable")], np.bincount(owners[order])


def _category_sets(
    trees: DraftTrees, at: int, place: slice, splits: ek.Integers, n_codes: ek.Integers
) -> ek.Array:
    """A set of ours holds the levels that go the other way from a missing value."""
    sizes, (nodes, codes) = n_codes[trees.column[splits]], trees.listed[at]
    row_of = np.full(trees.sizes[at], -1)
    row_of[splits - place.start] = np.arange(len(splits))
    rows = row_of[nodes]
    goes_left = np.zeros((len(splits), sizes.max(initial=0)), np.bool_)
    goes_left[rows[rows >= 0], codes[rows >= 0]] = True
    exists = np.arange(goes_left.shape[1]) < sizes[:, None]
    members = exists & (goes_left != trees.missing_left[splits, None])
    return np.packbits(members, axis=1, bitorder="little")
