"""Stand-ins for scikit-learn's bagging, random forests and extra trees."""

import math
from dataclasses import field
from typing import Any, ClassVar, Literal

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import SpecError
from ensemblekit.sklearn.base import Classifier, Regressor, arguments
from ensemblekit.sklearn.members import HasEstimators, HasTrees
from ensemblekit.sklearn.namesakes import (
    MaxFeatures,
    Namesake,
    TreeArguments,
    default_only,
    member,
    tree,
)
from ensemblekit.specs import DataRoles, Spec, load_spec
from ensemblekit.tables.table import Table

# A tree limits a leaf's repeats, so a least share of the weight is scaled to this many of them.
_LEAF_REPEATS = 100


@arguments
class _Bagged(Namesake, HasEstimators):
    bootstrap: bool = True
    max_samples: int | float | None = None
    oob_score: bool = False
    verbose: int | bool = 0
    warm_start: bool = default_only(False)

    def _bagging(self, learner: Any, n_estimators: int, n_rows: int) -> dict[str, Any]:
        if self.oob_score and not self.bootstrap:
            raise SpecError("needs bootstrap=True", "oob_score")
        sampler = "bootstrap" if self.bootstrap else "subsample"
        return {
            "type": "bagging",
            "learner": learner,
            "n_estimators": n_estimators,
            "sampler": {"type": sampler, "fraction": _share(self.max_samples, n_rows)},
            "combiner": "mean",  # scikit-learn averages probabilities, and does not vote
        }

    def _threads(self) -> int | None:
        return super()._threads() or 1

    def _finish(self, y: Array) -> None:
        super()._finish(y)
        self.__dict__.pop("oob_score_", None)
        if self.oob_score:
            self.oob_score_ = self.model_.facts.get("oob_score", math.nan)


def _share(amount: float | None, total: int) -> float:
    """A count, or a fraction already, as a fraction."""
    if amount is None:
        return 1.0
    if isinstance(amount, float):
        return amount
    return (amount + 0.25 * (0 < amount < total)) / total  # so that rounding cannot lose one


@arguments
class _Bagging(_Bagged):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = field(default=10, kw_only=False)
    max_features: int | float = 1.0
    bootstrap_features: bool = default_only(False)

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        learner = member("tree" if self.estimator is None else self.estimator, table)
        if (share := _share(self.max_features, len(table.names))) != 1:
            if "colsample_bytree" not in learner.settings():
                raise SpecError("needs a plain decision tree as the estimator", "max_features")
            learner = load_spec(learner, {"colsample_bytree": share})
        return self._bagging(learner, self.n_estimators, table.n_rows)


@arguments
class _Forest(TreeArguments, _Bagged, HasTrees):
    n_estimators: int = field(default=100, kw_only=False)
    min_weight_fraction_leaf: float = 0.0
    monotonic_cst: Any = None
    categorical_features: Any = None

    _splitter: ClassVar[str] = "best"

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        if self.max_samples is not None and not self.bootstrap:
            raise SpecError("needs bootstrap=True", "max_samples")
        learner = tree({**self.get_params(), "splitter": self._splitter}, table)
        if self.min_weight_fraction_leaf:
            limits = (self.min_samples_leaf, self.min_samples_split, self.max_samples)
            if not 0 < self.min_weight_fraction_leaf <= 0.5 or limits != (1, 2, None):
                raise SpecError(
                    "must be from 0 to 0.5, and cannot be combined with min_samples_leaf, "
                    "min_samples_split or max_samples",
                    "min_weight_fraction_leaf",
                )
            learner["min_samples_leaf"] = _LEAF_REPEATS
        return self._bagging(learner, self.n_estimators, table.n_rows)

    def _spec(self, table: Table, y: Array) -> Spec:
        roles = DataRoles(categorical=_chosen(self.categorical_features, table))
        return super()._spec(table, y)._replace(data=roles)

    def _total_repeats(self) -> float | None:
        fraction = self.min_weight_fraction_leaf
        return _LEAF_REPEATS / fraction if fraction else None


def _chosen(columns: Any, table: Table) -> tuple[str, ...]:
    """The names for a mask, positions or names. A category's dtype is heeded in any case."""
    if columns is None or (isinstance(columns, str) and columns == "from_dtype"):
        return ()
    listed = np.atleast_1d(np.asarray(columns).tolist())
    if not listed.size or listed.dtype.kind == "U":
        return tuple(listed.tolist())
    try:
        return tuple(np.array(table.names)[listed].tolist())
    except IndexError as error:
        problem = f"must be a mask, or positions or names of X's columns ({error})"
        raise SpecError(problem, "categorical_features") from None


class BaggingClassifier(_Bagging, Classifier):
    """Stands in for `sklearn.ensemble.BaggingClassifier`."""


class BaggingRegressor(_Bagging, Regressor):
    """Stands in for `sklearn.ensemble.BaggingRegressor`."""


@arguments
class RandomForestClassifier(_Forest, Classifier):
    """Stands in for `sklearn.ensemble.RandomForestClassifier`."""

    criterion: Literal["gini", "entropy", "log_loss"] = "gini"
    max_features: MaxFeatures = "sqrt"
    class_weight: Any = None

    _is_multi_label: ClassVar[bool] = True

    def _class_weight(self, y: Array) -> Any:
        """A bootstrap keeps the classes' shares on average, so they are balanced only once."""
        return "balanced" if self.class_weight == "balanced_subsample" else self.class_weight

    def _finish(self, y: Array) -> None:
        super()._finish(y)
        if y.ndim == 2:
            self.classes_ = [np.array([0, 1], y.dtype)] * y.shape[1]

    def predict_proba(self, X: Any) -> Any:
        """For several labels, a list with both classes' probabilities for each."""
        chances = super().predict_proba(X)
        if self.model_.schema.n_targets == 1:
            return chances
        return [np.column_stack([1 - column, column]) for column in chances.T]


@arguments
class RandomForestRegressor(_Forest, Regressor):
    """Stands in for `sklearn.ensemble.RandomForestRegressor`."""

    criterion: Literal["squared_error", "friedman_mse"] = "squared_error"
    max_features: MaxFeatures = 1.0


@arguments
class ExtraTreesClassifier(RandomForestClassifier):
    """Stands in for `sklearn.ensemble.ExtraTreesClassifier`."""

    bootstrap: bool = False
    _splitter: ClassVar[str] = "random"


@arguments
class ExtraTreesRegressor(RandomForestRegressor):
    """Stands in for `sklearn.ensemble.ExtraTreesRegressor`."""

    bootstrap: bool = False
    _splitter: ClassVar[str] = "random"
