"""Weighted fits, each with derived columns of its own, as one booster over all of the columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.auto.copies import changed
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.derived import Derived, DerivedColumn
from ensemblekit_plugins.derived.model import with_derived
from ensemblekit_plugins.trees import TreeModel


class Fit(NamedTuple):
    model: ek.Predictor
    derived: tuple[DerivedColumn, ...]
    weight: float


def merged(
    fits: Sequence[Fit], columns: Sequence[ek.Column], findings: dict[str, Any]
) -> ek.Predictor:
    """A model whose scores are the weighted sum of the fits' scores."""
    derived = tuple(column for fit in fits for column in fit.derived)
    models = [cast(Boosted, fit.model) for fit in fits]
    trees, shift = [], 0
    for fit in fits:
        for tree in fit.model.inner():
            assert isinstance(tree, TreeModel)
            trees.append(_moved(tree, fit.weight, len(columns), shift, len(derived)))
        shift += len(fit.derived)
    wide = with_derived(columns, derived)
    names = [column.name for column in wide[len(columns) :]]
    booster = changed(
        models[0],
        members=tuple(trees),
        start=np.sum([it.start * fit.weight for it, fit in zip(models, fits, strict=True)], axis=0),
        findings=findings | {"derived_columns": names},
    )
    if not derived:
        return booster
    return Derived(columns=derived, inside=ek.Nested(predictor=booster, columns=wide))


def _moved(tree: TreeModel, weight: float, n_given: int, shift: int, n_derived: int) -> TreeModel:
    """The tree times its weight, with its derived columns `shift` places further on."""
    nodes, monotone = tree.nodes, tree.monotone
    if shift:
        nodes = nodes.copy()
        nodes["column"][nodes["column"] >= n_given] += shift
    if len(monotone):
        monotone = np.pad(monotone[:n_given], (0, n_derived))
    return changed(tree, nodes=nodes, leaf_values=tree.leaf_values * weight, monotone=monotone)
