"""Looking inside a fitted stand-in: its members as estimators, and the leaves that rows reach."""

import functools
from typing import Any, Self

import attrs
import numpy as np

from ensemblekit.arrays import Integers
from ensemblekit.context import Context
from ensemblekit.model import Model, thread_count
from ensemblekit.predictors import predict_in_blocks
from ensemblekit.sklearn import inputs
from ensemblekit.sklearn.base import Estimator
from ensemblekit.sklearn.ensemble import EnsembleClassifier, EnsembleRegressor

_SHARED = ("_columns", "n_features_in_", "feature_names_in_", "classes_", "n_classes_")


class HasEstimators(Estimator):
    """An ensemble whose members each predict the target."""

    def _fit(self, X: Any, y: Any, sample_weight: Any, **extras: Any) -> Self:
        self.__dict__.pop("estimators_", None)
        return super()._fit(X, y, sample_weight, **extras)

    @functools.cached_property
    def estimators_(self) -> list[Estimator]:
        """Each member, as a fitted `EnsembleClassifier` or `EnsembleRegressor`."""
        whole: Any = self._fitted()
        cls = EnsembleRegressor if whole.classes is None else EnsembleClassifier
        learner = whole.learner.learner
        members: list[Estimator] = []
        for predictor in whole.predictor.inner():
            member = cls(learner, n_jobs=whole.threads)
            member.__dict__.update({name: it for name, it in vars(self).items() if name in _SHARED})
            member.model_ = Model(learner=learner, schema=whole.schema, predictor=predictor)
            member.model_.classes = whole.classes
            members.append(member)
        return members


class HasTrees(Estimator):
    """An ensemble of nothing but trees."""

    def _n_rounds(self) -> int:
        """Of a booster, with any that an earlier fit made. A constant model has none."""
        return len(getattr(self._fitted().predictor, "rounds", ()))

    def apply(self, X: Any) -> Integers:
        """(rows, trees): the leaf that each row reaches. A tree numbers its leaves from 0."""
        model = self._fitted()
        trees = [*map(_answering_its_leaf, model.predictor.inner())]
        features = model.encode(inputs.rows(self, X))
        if not (trees and features.n_rows):
            return np.zeros((features.n_rows, len(trees)), np.int64)
        side_by_side = trees[0].summed(trees, range(len(trees)), np.zeros(len(trees)))
        context = Context(threads=thread_count(model.threads))
        return predict_in_blocks(side_by_side, features, context).astype(np.int64)


def _answering_its_leaf(tree: Any) -> Any:
    # Not `with_leaf_values`, which would hold the numbers to a monotone constraint.
    return attrs.evolve(tree, leaf_values=np.arange(len(tree.leaf_values), dtype=float)[:, None])
