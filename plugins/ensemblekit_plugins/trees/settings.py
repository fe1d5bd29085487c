"""A `Tree`'s settings, resolved against the columns of one fit."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels.primitives import Record
from ensemblekit_plugins.trees.growing.state import SETTINGS, Constraints, new_record

if TYPE_CHECKING:
    from ensemblekit_plugins.trees.learner import Tree

ROWS_FOR_LONG_SUMS = 2**26  # above this, sums of 32 bits leave a row too few


def resolve_settings(learner: "Tree", n_rows: int, n_candidates: int, for_classes: bool) -> Record:
    settings = new_record(SETTINGS)
    settings["n_rows_in_all"], settings["wants_long_sums"] = n_rows, n_rows > ROWS_FOR_LONG_SUMS
    settings["max_depth"] = max_depth = min(learner.max_depth or n_rows, n_rows)
    settings["max_leaves"] = min(learner.max_leaves or n_rows, n_rows, 2 ** min(max_depth, 40))
    settings["best_first"] = learner.max_leaves is not None
    # The defaults only ask that no leaf be empty, so they hold for rows of any weight.
    settings["min_samples_leaf"] = learner.min_samples_leaf * (learner.min_samples_leaf > 1)
    settings["min_samples_split"] = learner.min_samples_split * (learner.min_samples_split > 2)
    settings["max_features"] = _columns_per_node(learner.max_features, n_candidates, for_classes)
    settings["random_splits"] = learner.splitter == "random"
    settings["entropy"] = learner.criterion == "entropy"
    settings["constrained"] = any((learner.monotone_constraints or {}).values())
    settings["category_penalty"] = learner.category_penalty
    return settings


def _columns_per_node(wanted: float | str | None, n_candidates: int, for_classes: bool) -> int:
    if wanted == "auto":
        wanted = "sqrt" if for_classes else 0.8
    if isinstance(wanted, str):
        return max(1, int((math.sqrt if wanted == "sqrt" else math.log2)(n_candidates)))
    if isinstance(wanted, float):
        return max(1, int(wanted * n_candidates))
    return min(wanted or n_candidates, n_candidates)


def resolve_constraints(learner: "Tree", columns: Sequence[ek.Column]) -> Constraints:
    places = {column.name: place for place, column in enumerate(columns)}

    def place_of(name: str, setting: str) -> int:
        if name not in places:
            raise ek.SpecError(f"{name!r} is not a feature; {ek.suggest(name, places)}", setting)
        return places[name]

    monotone = np.zeros(len(columns), np.int8)
    for name, direction in (learner.monotone_constraints or {}).items():
        monotone[place_of(name, "monotone_constraints")] = direction
        if direction and columns[places[name]].levels is not None:
            raise ek.SpecError(
                f"{name!r} is a category, which has no order; give it as numbers",
                "monotone_constraints",
            )
    groups = [
        [place_of(name, "interaction_constraints") for name in group]
        for group in learner.interaction_constraints or ()
    ]
    return Constraints(monotone, _group_bits(groups, len(columns)))


def _group_bits(groups: list[list[int]], n_columns: int) -> ek.Array:
    n_words = len(groups) // 64 + 1 if groups else 0
    is_member = np.zeros((n_columns, 64 * n_words), np.bool_)
    for number, group in enumerate(groups):
        is_member[group, number] = True
    if groups:
        is_member[:, len(groups)] = ~is_member.any(axis=1)
    return np.packbits(is_member, axis=1).view(np.int64).reshape(n_columns, n_words)
