"""XGBoost's JSON format, as its `save_model` writes it."""

import itertools
import json
import re
from typing import Any, ClassVar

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
    unsupported,
)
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
_UBJSON_REMEDY = (
    'convert it with xgboost.Booster(model_file="model.ubj").save_model("model.json"), '
    "and import that"
)
_SORTS_QUANTILES_SINCE = [3, 4]
# Before, offsets counted characters, and the names of levels beyond ASCII were saved cut short.
_COUNTS_BYTES_SINCE = [3, 4]


@ek.part("xgboost_json")
class XGBoostJson(ek.Importer):
    """Reads a tree model that XGBoost saved as JSON."""

    reads: ClassVar[str] = 'XGBoost JSON, from save_model("model.json")'

    def recognizes(self, head: str) -> bool:
        if re.match(r"\{L\x00{7}.learner", head, re.S):  # a key, after its length
            raise unsupported("XGBoost's binary format, UBJSON,", _UBJSON_REMEDY)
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
            start=_start(sizes["base_score"], loss, n_scores),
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


def _trees(model: dict[str, Any], n_scores: int, attributes: dict[str, str]) -> DraftTrees:
    """Those that the saved object predicts with, in turns, each times its weight under DART."""
    count, sizes = len(model["trees"]), model["gbtree_model_param"]
    weights = model.get("weight_drop") or [1.0] * count
    is_whole = count == int(sizes["num_trees"]) == len(model["tree_info"]) == len(weights)
    require(is_whole, "it does not hold as many trees as it says")
    # After early stopping an estimator uses its best round, but a Booster uses them all.
    if "scikit_learn" in attributes and "best_iteration" in attributes:
        rounds = int(attributes["best_iteration"]) + 1
        usual = int(sizes.get("num_parallel_tree", 1))
        ends = model.get("iteration_indptr")
        count = min(count, ends[min(rounds, len(ends) - 1)] if ends else rounds * usual * n_scores)
    require_trees(count)
    by_score: dict[int, list[int]] = {}
    for at, score in enumerate(model["tree_info"][:count]):
        by_score.setdefault(score, []).append(at)
    n_turns = n_scores // _width(model["trees"][0])
    is_even = len(by_score) == n_turns and len({*map(len, by_score.values())}) <= 1
    require(is_even, "its outputs do not have equally many trees")
    order = [*itertools.chain(*zip(*(by_score[score] for score in range(n_turns)), strict=True))]
    return _joined([model["trees"][at] for at in order], np.array(weights, np.float64)[order])


def _joined(trees: list[dict[str, Any]], weights: ek.Floats) -> DraftTrees:
    sizes = [len(tree["left_children"]) for tree in trees]

    def of_nodes(name: str, dtype: DTypeLike = np.int64) -> ek.Array:
        lists = [tree[name] for tree in trees]
        require([*map(len, lists)] == sizes, "a tree's lists differ in length")
        return np.fromiter(itertools.chain.from_iterable(lists), dtype, sum(sizes))

    left, right = of_nodes("left_children"), of_nodes("right_children")
    conditions = of_nodes("split_conditions", np.float32)
    has_vectors = max(map(_width, trees)) > 1
    values = np.concatenate([*map(_leaf_vectors, trees)]) if has_vectors else conditions[:, None]
    listed = {at: _listed(it) for at, it in enumerate(trees) if 1 in it.get("split_type", ())}
    is_category = (of_nodes("split_type") == 1 if listed else False) & (left >= 0)
    # XGBoost sends the listed categories right, so those nodes' children change places.
    return DraftTrees(
        sizes=np.array(sizes),
        left=np.where(is_category, right, left),
        right=np.where(is_category, left, right),
        column=of_nodes("split_indices"),
        threshold=_last_below(conditions),
        missing_left=of_nodes("default_left", np.bool_) ^ is_category,
        is_category=is_category,
        weight=of_nodes("sum_hessian", np.float64),
        gain=of_nodes("loss_changes", np.float64),
        values=values * weights.repeat(sizes)[:, None],
        listed=listed,
    )


def _listed(tree: dict[str, Any]) -> tuple[ek.Integers, ek.Integers]:
    names = "categories_nodes", "categories_sizes", "categories"
    nodes, sizes, codes = (np.array(tree[name], np.int64) for name in names)
    require(sizes.sum() == len(codes), "a tree's categories do not add up")
    return nodes.repeat(sizes), codes


def _width(tree: dict[str, Any]) -> int:
    return max(1, int(tree["tree_param"]["size_leaf_vector"]))


def _leaf_vectors(tree: dict[str, Any]) -> ek.Array:
    if "leaf_weights" not in tree or "sum_hessian" not in tree:
        raise unsupported("this early form of multi_output_tree", "use XGBoost 3.2 or later")
    leaves = np.array(tree["leaf_weights"], np.float32).reshape(-1, _width(tree))
    is_leaf = np.array(tree["left_children"]) < 0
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
