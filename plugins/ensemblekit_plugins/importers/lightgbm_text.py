"""LightGBM's text format, as its `save_model` writes it."""

import json
import re
from typing import ClassVar

import numpy as np
from numpy.typing import DTypeLike

import ensemblekit as ek
from ensemblekit_plugins.importers.assembling import assemble
from ensemblekit_plugins.importers.draft import (
    Draft,
    DraftTrees,
    loss_for,
    require,
    require_trees,
    spans,
    unsupported,
)
from ensemblekit_plugins.importers.pandas_levels import place_levels
from ensemblekit_plugins.losses import (
    Gamma,
    Logistic,
    Poisson,
    Proportion,
    Softmax,
    Squared,
    Tweedie,
)

_UNLINKED = "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom"
_LOSSES: dict[str, ek.Loss] = {
    **dict.fromkeys(_UNLINKED.split(), Squared()),
    "cross_entropy": Proportion(),
    **dict.fromkeys(["binary", "multiclassova"], Logistic()),
    "multiclass": Softmax(),
    "poisson": Poisson(),
    "gamma": Gamma(),
    "tweedie": Tweedie(),
}

# A split's decision_type is these two bits, and above them what it takes for missing.
_IS_CATEGORY, _DEFAULT_LEFT = 1, 2
_NOTHING, _ZERO_OR_NAN = 0, 1


@ek.part("lightgbm_text")
class LightGBMText(ek.Importer):
    """Reads a model that LightGBM saved as text."""

    reads: ClassVar[str] = 'LightGBM text, from a Booster\'s save_model("model.txt")'

    def recognizes(self, head: str) -> bool:
        return bool(re.match(r"\s*tree\s+version=", head))

    def read(self, text: str) -> ek.Imported:
        header, blocks, footer = _sections(text)
        objective, *options = header.get("objective", "custom").split()
        if "sqrt" in options:
            raise unsupported("reg_sqrt", "train on the square root of the target instead")
        loss, n_scores = loss_for(objective, _LOSSES), int(header["num_tree_per_iteration"])
        require_trees(len(blocks))
        require(0 < n_scores <= len(blocks), "it lacks a tree for each class")
        factor = float(next((it[8:] for it in options if it.startswith("sigmoid:")), 1))
        if "average_output" in header:
            factor *= n_scores / len(blocks)
        trees, decisions = _joined(blocks, factor)
        names = header["feature_names"].split(" ")
        draft = Draft(
            library="LightGBM",
            objective=objective,
            loss=loss,
            n_features=int(header["max_feature_idx"]) + 1,
            names=[] if names == [f"Column_{at}" for at in range(len(names))] else names,
            levels=_levels(header, footer),
            trees=trees,
            start=np.zeros(n_scores),
            zero_is_missing=_zero_is_missing(trees.column[trees.left >= 0], decisions),
        )
        return assemble(draft)


def _sections(text: str) -> tuple[dict[str, str], list[dict[str, str]], str]:
    """The header's fields, each tree's, and the text after the trees."""
    text = re.sub(r"\r+\n?", "\n", text) if "\r" in text else text
    body, end, footer = text.partition("\nend of trees")
    # The parameters are optional, but a file that stops among them has lost its levels.
    is_closed = re.search(r"\A\s*\Z|^end of parameters|^pandas_categorical:", footer, re.M)
    require(end and is_closed, "it is cut short")
    header, *blocks = (
        {key: value for key, _, value in (line.strip().partition("=") for line in part.split("\n"))}
        for part in body.split("\nTree=")
    )
    sizes = header.get("tree_sizes")
    require(sizes is None or len(sizes.split()) == len(blocks), "a tree is missing")
    return header, blocks, footer


def _numbers(block: dict[str, str], name: str, dtype: DTypeLike = np.int64) -> ek.Array:
    return np.fromstring(block[name], dtype, sep=" ")


def _all_numbers(
    blocks: list[dict[str, str]], name: str, counts: ek.Integers, dtype: DTypeLike = np.int64
) -> ek.Array:
    arrays = [_numbers(block, name, dtype) for block in blocks]
    require([*map(len, arrays)] == counts.tolist(), f"a tree's {name} has the wrong length")
    return np.concatenate(arrays)


def _joined(blocks: list[dict[str, str]], factor: float) -> tuple[DraftTrees, ek.Integers]:
    """The trees, and each split's decision_type.

    A tree's splits come first and then its leaves, which the file numbers -1, -2 and so on.
    """
    if any(block.get("is_linear", "0") != "0" for block in blocks):
        raise unsupported("linear_tree", "train with constant leaves")
    blocks = [it | {"leaf_count": "1"} if it["num_leaves"] == "1" else it for it in blocks]
    n_leaves = np.array([int(block["num_leaves"]) for block in blocks])
    leaf_values = _all_numbers(blocks, "leaf_value", n_leaves, np.float64)
    n_splits, sizes = n_leaves - 1, 2 * n_leaves - 1
    is_split = np.tile([True, False], len(blocks)).repeat(np.ravel([n_splits, n_leaves], "F"))

    def of_splits(name: str, dtype: DTypeLike = np.int64) -> ek.Array:
        return _all_numbers(blocks, name, n_splits, dtype)

    def of_nodes(for_splits: ek.Array, for_leaves: ek.Array | int = 0) -> ek.Array:
        array = np.empty(len(is_split), for_splits.dtype)
        array[is_split], array[~is_split] = for_splits, for_leaves
        return array

    def children(name: str) -> ek.Array:
        given = of_splits(name)
        return of_nodes(np.where(given < 0, n_splits.repeat(n_splits) + ~given, given), -1)

    decisions, thresholds = of_splits("decision_type"), of_splits("threshold", np.float64)
    is_category = decisions & _IS_CATEGORY != 0
    # Where nothing was missing in training, NaN is read as zero. A missing category goes right.
    nan_left = np.where(decisions >> 2 == _NOTHING, thresholds >= 0, decisions & _DEFAULT_LEFT != 0)
    counts = of_nodes(of_splits("internal_count"), _all_numbers(blocks, "leaf_count", n_leaves))
    trees = DraftTrees(
        sizes=sizes,
        left=children("left_child"),
        right=children("right_child"),
        column=of_nodes(of_splits("split_feature")),
        threshold=of_nodes(thresholds),
        missing_left=of_nodes(nan_left & ~is_category),
        is_category=of_nodes(is_category),
        weight=counts.astype(np.float64),
        gain=of_nodes(of_splits("split_gain", np.float64)),
        values=of_nodes(np.zeros(len(decisions)), leaf_values * factor)[:, None],
        listed={
            at: _listed_codes(blocks[at], thresholds[span], is_category[span])
            for at, span in enumerate(spans(n_splits))
            if is_category[span].any()
        },
    )
    return trees, decisions


def _listed_codes(
    block: dict[str, str], thresholds: ek.Floats, is_category: ek.Array
) -> tuple[ek.Integers, ek.Integers]:
    """Such a split's threshold is the number of a bit set, which is a run of 32-bit words."""
    splits = np.flatnonzero(is_category)
    firsts, words = _numbers(block, "cat_boundaries") * 32, _numbers(block, "cat_threshold", "<u4")
    order = np.argsort(thresholds[splits])
    is_whole = np.array_equal(thresholds[splits[order]], np.arange(len(firsts) - 1))
    require(is_whole and firsts[-1] == 32 * len(words), "a tree's categories do not add up")
    places = np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))
    sets = firsts.searchsorted(places, side="right") - 1
    return splits[order][sets], places - firsts[sets]


def _zero_is_missing(columns: ek.Integers, decisions: ek.Integers) -> ek.Integers:
    """The columns whose splits take zero for missing. All of a column's splits must agree."""
    is_number = decisions & _IS_CATEGORY == 0
    chosen = np.unique(columns[is_number & (decisions >> 2 == _ZERO_OR_NAN)])
    if np.isin(columns[decisions >> 2 > _ZERO_OR_NAN], chosen).any():
        raise unsupported("zero_as_missing in only some trees", "train them all alike")
    return chosen


def _levels(header: dict[str, str], footer: str) -> dict[int, list[str]]:
    line = re.search(r"^pandas_categorical:(.*)", footer, re.M)
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", footer, re.M)
    return place_levels(
        [[*map(str, levels)] for levels in (line and json.loads(line[1])) or ()],
        header["feature_infos"].split(),
        {*map(int, declared[1].split(","))} if declared else set(),
    )
