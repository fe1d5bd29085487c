"""From a draft to our own trees and booster."""

import warnings

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.importers.draft import (
    MOST_FEATURES,
    MOST_LEVELS,
    Draft,
    DraftTree,
    require,
    unsupported,
)
from ensemblekit_plugins.importers.origin import Origin
from ensemblekit_plugins.importers.recoded import Recoded
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE

_MOST_SET_BITS = 2**33


def assemble(draft: Draft) -> ek.Imported:
    if not draft.trees:
        raise unsupported("a model without trees", "train it for at least one round")
    columns = _columns(draft)
    n_codes = _count_codes(draft)
    orders = _breadth_first(draft.trees)
    trees = tuple(_tree(*each, n_codes) for each in zip(draft.trees, orders, strict=True))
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
    n_codes, n_sets = np.zeros(draft.n_features, np.int64), 0
    for tree in draft.trees:
        require(len({*map(len, tree[:-2])}) == 1, "a tree's lists differ in length")
        require((tree.codes >= 0).all(), "a category is negative")
        listed = tree.is_category[tree.code_nodes]
        np.maximum.at(n_codes, tree.column[tree.is_category], 1)
        np.maximum.at(n_codes, tree.column[tree.code_nodes[listed]], tree.codes[listed] + 2)
        n_sets += int(tree.is_category.sum())
    for at, levels in draft.levels.items():
        require(n_codes[at] <= len(levels) + 1, "a split has a category that is not named")
        n_codes[at] = len(levels)
    if (most := int(n_codes.max())) > MOST_LEVELS or most * n_sets > _MOST_SET_BITS:
        what = f"a category of {most:,} codes, in a model of {n_sets:,} splits on categories,"
        raise unsupported(what, "number its levels from zero, and train again")
    return n_codes


def _tree(draft: DraftTree, order: ek.Integers, n_codes: ek.Integers) -> TreeModel:
    is_split = draft.left[order] >= 0
    has_set = is_split & draft.is_category[order]
    nodes = np.zeros(len(order), NODE)
    nodes["weight"] = draft.weight[order]
    require(((nodes["weight"] >= 0) & (nodes["weight"] < np.inf)).all(), "a node has no weight")
    require((draft.column[order][is_split] < len(n_codes)).all(), "a split is on no feature")
    nodes["column"] = np.where(is_split, draft.column[order], LEAF)
    nodes["child"] = np.where(is_split, 2 * is_split.cumsum(), (~is_split).cumsum()) - 1
    nodes["threshold"] = np.where(is_split & ~has_set, draft.threshold[order], 0.0)
    nodes["gain"] = np.where(is_split, draft.gain[order] / 2, 0.0)  # both libraries omit the half
    nodes["missing_left"] = is_split & draft.missing_left[order]
    nodes["category_set"] = np.where(has_set, has_set.cumsum() - 1, NO_SET)
    return TreeModel(
        nodes=nodes,
        category_sets=_category_sets(draft, order[has_set], n_codes),
        leaf_values=np.ascontiguousarray(draft.values[order[~is_split]]),
        monotone=np.zeros(0, np.int8),
    )


def _breadth_first(drafts: list[DraftTree]) -> list[ek.Integers]:
    """The nodes that each root leads to, a level at a time. Pruning can leave others behind."""
    sizes = np.array([len(tree.left) for tree in drafts])
    require(sizes.all(), "a tree has no nodes")
    roots, owners = sizes.cumsum() - sizes, np.arange(len(drafts)).repeat(sizes)
    children = np.concatenate([np.column_stack([tree.left, tree.right]) for tree in drafts])
    levels, count = [roots], len(roots)
    while len(splits := levels[-1][children[levels[-1], 0] >= 0]):
        below, trees = children[splits], owners[splits, None]
        count += below.size
        in_range = ((below > 0) & (below < sizes[trees])).all()
        require(in_range and count <= len(owners), "the nodes do not form a tree")
        levels.append((below + roots[trees]).ravel())
    order = np.concatenate(levels)
    require(np.bincount(order).max() == 1, "the nodes do not form a tree")
    order = order[owners[order].argsort(kind="stable")]
    return np.split(order - roots[owners[order]], np.bincount(owners[order]).cumsum()[:-1])


def _category_sets(draft: DraftTree, splits: ek.Integers, n_codes: ek.Integers) -> ek.Array:
    """A set of ours holds the levels that go the other way from a missing value."""
    sizes = n_codes[draft.column[splits]]
    row_of = np.full(len(draft.left), -1)
    row_of[splits] = np.arange(len(splits))
    rows = row_of[draft.code_nodes]
    goes_left = np.zeros((len(splits), sizes.max(initial=0)), np.bool_)
    goes_left[rows[rows >= 0], draft.codes[rows >= 0]] = True
    exists = np.arange(goes_left.shape[1]) < sizes[:, None]
    members = exists & (goes_left != draft.missing_left[splits, None])
    return np.packbits(members, axis=1, bitorder="little")
