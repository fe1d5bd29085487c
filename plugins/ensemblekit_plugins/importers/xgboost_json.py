"""XGBoost's JSON format, as its `save_model` writes it."""

import itertools
import json
import re
from typing import Any, ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.importers.assembling import assemble
from ensemblekit_plugins.importers.draft import Draft, DraftTree, loss_for, require, unsupported
from ensemblekit_plugins.losses import (
    Gamma,
    Logistic,
    Poisson,
    Proportion,
    Quantile,
    Softmax,
    Squared,
    Tweedie,
)

_UNLINKED = (
    "reg:squarederror reg:linear reg:squaredlogerror reg:pseudohubererror reg:absoluteerror "
    "reg:quantileerror binary:logitraw rank:pairwise rank:ndcg rank:map"
)
_LOSSES: dict[str, ek.Loss] = {
    **dict.fromkeys(_UNLINKED.split(), Squared()),
    "reg:logistic": Proportion(),
    "binary:logistic": Logistic(),
    **dict.fromkeys(["multi:softprob", "multi:softmax"], Softmax()),
    **dict.fromkeys(["count:poisson", "survival:cox", "survival:aft"], Poisson()),
    "reg:gamma": Gamma(),
    "reg:tweedie": Tweedie(),
}
_SORTS_QUANTILES_SINCE = [3, 4]
# Before, offsets counted characters, and the names of levels beyond ASCII were saved cut short.
_COUNTS_BYTES_SINCE = [3, 4]


@ek.part("xgboost_json")
class XGBoostJson(ek.Importer):
    """Reads a tree model that XGBoost saved as JSON."""

    reads: ClassVar[str] = 'XGBoost JSON, from save_model("model.json")'

    def recognizes(self, head: str) -> bool:
        return bool(re.match(r'\s*\{.*"learner"\s*:', head, re.S))

    def read(self, text: str) -> ek.Imported:
        document = json.loads(text)
        learner = document["learner"]
        sizes, objective = learner["learner_model_param"], learner["objective"]["name"]
        model = _tree_model(learner["gradient_booster"])
        loss = _loss(learner["objective"], document["version"])
        n_scores = max(int(sizes["num_class"]), int(sizes.get("num_target", 1)))
        trees = _trees(model, n_scores, learner.get("attributes", {}))
        draft = Draft(
            library="XGBoost",
            objective=objective,
            loss=loss,
            n_features=int(sizes["num_feature"]),
            names=learner.get("feature_names", []),
            levels=_levels(model.get("cats", {}).get("enc", []), document["version"]),
            trees=trees,
            start=_start(sizes["base_score"], loss, n_scores if trees else 1),
            one_class_a_row=isinstance(loss, Softmax) or n_scores == 1,
            sparse_gaps_are_missing=True,
        )
        return assemble(draft)


def _loss(objective: dict[str, Any], version: list[int]) -> ek.Loss:
    if objective["name"] == "reg:quantileerror" and version >= _SORTS_QUANTILES_SINCE:
        levels = np.ravel(json.loads(objective["quantile_loss_param"]["quantile_alpha"]))
        return Quantile(alpha=tuple(sorted(levels.tolist())))
    return loss_for(objective["name"], _LOSSES)


def _tree_model(booster: dict[str, Any]) -> Any:
    if booster["name"] == "dart":  # later versions keep the weights in the model itself
        return {**booster["gbtree"]["model"], "weight_drop": booster["weight_drop"]}
    if booster["name"] != "gbtree":
        raise unsupported(f"the booster {booster['name']!r:.80}", "only trees can be imported")
    return booster["model"]


def _trees(model: dict[str, Any], n_scores: int, attributes: dict[str, str]) -> list[DraftTree]:
    """Those that the saved object predicts with, in turns, each times its weight under DART."""
    count, sizes = len(model["trees"]), model["gbtree_model_param"]
    weights = model.get("weight_drop") or [1.0] * count
    is_whole = count == int(sizes["num_trees"]) == len(model["tree_info"]) == len(weights)
    require(is_whole, "it does not hold as many trees as it says")
    # After early stopping an estimator uses its best round, but a Booster uses them all.
    if "scikit_learn" in attributes and "best_iteration" in attributes:
        rounds, usual = (
            int(attributes["best_iteration"]) + 1,
            int(sizes.get("num_parallel_tree", 1)),
        )
        ends = model.get("iteration_indptr")
        count = min(count, ends[min(rounds, len(ends) - 1)] if ends else rounds * usual * n_scores)
    trees = [_tree(tree, it) for tree, it in zip(model["trees"][:count], weights, strict=False)]
    by_score: dict[int, list[DraftTree]] = {}
    for tree, score in zip(trees, model["tree_info"], strict=False):
        by_score.setdefault(score, []).append(tree)
    n_turns = n_scores // trees[0].values.shape[1] if trees else 0
    is_even = len(by_score) == n_turns and len({*map(len, by_score.values())}) <= 1
    require(is_even, "its outputs do not have equally many trees")
    return [*itertools.chain(*zip(*(by_score[score] for score in range(n_turns)), strict=True))]


def _tree(tree: dict[str, Any], weight: float) -> DraftTree:
    def whole(name: str) -> ek.Integers:
        return np.array(tree.get(name, []), np.int64)

    left, right = np.array(tree["left_children"], np.int64), whole("right_children")
    conditions = np.array(tree["split_conditions"], np.float32)
    values = _leaf_values(tree, conditions, left < 0).astype(np.float64) * weight
    is_category = (whole("split_type") == 1 if "split_type" in tree else False) & (left >= 0)
    sizes = whole("categories_sizes")
    require(sizes.sum() == len(whole("categories")), "a tree's categories do not add up")
    # XGBoost sends the listed categories right, so those nodes' children change places.
    return DraftTree(
        left=np.where(is_category, right, left),
        right=np.where(is_category, left, right),
        column=whole("split_indices"),
        threshold=_last_below(conditions),
        missing_left=np.array(tree["default_left"], np.bool_) ^ is_category,
        is_category=is_category,
        weight=np.array(tree["sum_hessian"], np.float64),
        gain=np.array(tree["loss_changes"], np.float64),
        values=values,
        code_nodes=whole("categories_nodes").repeat(sizes),
        codes=whole("categories"),
    )


def _leaf_values(tree: dict[str, Any], conditions: ek.Array, is_leaf: ek.Array) -> ek.Array:
    if (width := int(tree["tree_param"]["size_leaf_vector"])) <= 1:
        return conditions[:, None]
    if "leaf_weights" not in tree or "sum_hessian" not in tree:
        raise unsupported("this early form of multi_output_tree", "use XGBoost 3.2 or later")
    leaves = np.array(tree["leaf_weights"], np.float32).reshape(-1, width)
    return np.asarray(leaves[np.where(is_leaf, tree["right_children"], 0)])


@np.errstate(over="ignore")
def _last_below(conditions: ek.Array) -> ek.Floats:
    """The largest values that, once rounded to float32 as in XGBoost, are below these."""
    before = np.nextafter(conditions, np.float32(-np.inf))
    middle = (before.astype(np.float64) + conditions) / 2
    return np.where(middle.astype(np.float32) < conditions, middle, np.nextafter(middle, -np.inf))


@np.errstate(divide="ignore", invalid="ignore")  # the booster refuses what is not finite
def _start(base_score: str, loss: ek.Loss, n_scores: int) -> ek.Floats:
    """The file holds the starting prediction, except that the softmax's is a score."""
    given = np.array(base_score.strip("[]").split(","), np.float32).astype(np.float64)
    if isinstance(loss, Logistic | Proportion):
        given = np.log(given / (1 - given))
    elif isinstance(loss, Poisson | Gamma | Tweedie):
        given = np.log(given)
    return np.full(n_scores, given)


def _levels(encodings: list[dict[str, Any]], version: list[int]) -> dict[int, list[str]]:
    """A column's levels are whole numbers, or UTF-8 bytes with the offsets that divide them."""
    levels = {}
    for at, encoding in enumerate(encodings):
        values = encoding["values"]
        if offsets := encoding.get("offsets"):
            text = np.array(values, np.int64).astype(np.uint8).tobytes()
            if text.isascii() or version >= _COUNTS_BYTES_SINCE:
                levels[at] = [text[cut:end].decode() for cut, end in itertools.pairwise(offsets)]
        elif values:
            levels[at] = [*map(str, values)]
    return levels
