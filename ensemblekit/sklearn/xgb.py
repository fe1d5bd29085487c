"""Stand-ins for XGBoost's scikit-learn estimators."""

import os
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, ClassVar, Literal, Self

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import DataError, SpecError
from ensemblekit.loss import Loss
from ensemblekit.metrics import Metric
from ensemblekit.model import Model
from ensemblekit.sklearn import inputs
from ensemblekit.sklearn.base import Classifier, Regressor, arguments
from ensemblekit.sklearn.members import HasTrees
from ensemblekit.sklearn.namesakes import default_only
from ensemblekit.sklearn.xgb_arguments import XGBArguments
from ensemblekit.sklearn.xgb_metrics import (
    ClassMetric,
    History,
    NumberMetric,
    history,
    print_histories,
)
from ensemblekit.support.annotations import conform_at
from ensemblekit.tables.table import Table

type Rounds = tuple[int, int] | None
type NumberObjective = Literal[
    "reg:squarederror",
    "reg:linear",
    "reg:absoluteerror",
    "reg:pseudohubererror",
    "reg:quantileerror",
    "reg:logistic",
    "binary:logistic",
    "count:poisson",
    "reg:gamma",
    "reg:tweedie",
]


class _XGB(XGBArguments, HasTrees):
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: int = True,
        xgb_model: Any = None,
        sample_weight_eval_set: Sequence[Any] | None = None,
    ) -> Self:
        """Each `(X, y)` of `eval_set` is scored every round. Early stopping heeds the last."""
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in eval_set or ()):
            raise DataError("eval_set must be a list of pairs, as in [(X_valid, y_valid)]")
        weights = sample_weight_eval_set or [None] * len(eval_set or ())
        if len(weights) != len(eval_set or ()):
            raise DataError("sample_weight_eval_set needs an item for each pair of eval_set")
        sets = [(*pair, each) for pair, each in zip(eval_set or (), weights, strict=True)]
        stop_on = None
        if sets and self.early_stopping_rounds:
            stop_on = (*sets[-1][:2], {"sample_weight": weights[-1]})
        self._fit(X, y, sample_weight, eval_set=stop_on, init_model=_earlier(xgb_model))
        self.evals_result_ = {
            f"validation_{at}": history(
                self.model_, inputs.rows(self, rows), answers, each, self._eval_metrics()
            )
            for at, (rows, answers, each) in enumerate(sets)
        }
        if verbose:
            print_histories(self.evals_result_, every=verbose)
        return self

    def _finish(self, y: Array) -> None:
        super()._finish(y)
        learner: Any = self.model_.learner
        if isinstance(learner.metric, Metric):  # it is not registered, so a file could not name it
            self.model_.learner = attrs.evolve(learner, metric=None)

    def predict(self, X: Any, iteration_range: Rounds = None) -> Array:
        return _after(iteration_range, self.staged_predict, super().predict, X)

    def get_booster(self) -> Model:
        """The `ek.Model`, which `fit` takes as `xgb_model`."""
        return self._fitted()

    def evals_result(self) -> dict[str, History]:
        """Each evaluation set's scores, by metric, for each round that the model kept."""
        self._fitted()
        return self.evals_result_

    @property
    def best_iteration(self) -> int:
        """The last round that early stopping kept, counting from 0."""
        if "best_round" not in self._fitted().facts:
            raise AttributeError("best_iteration is defined only with early_stopping_rounds")
        return self._n_rounds() - 1

    @property
    def best_score(self) -> float:
        """The deciding metric in that round."""
        if self.best_iteration < 0 or not self.evals_result_:
            raise AttributeError("best_score is defined only with an eval_set")
        return [*[*self.evals_result_.values()][-1].values()][-1][-1]


def _after(
    rounds: Rounds, staged: Callable[[Any], Iterator[Array]], whole: Callable[[Any], Array], X: Any
) -> Array:
    """The answer of the first rounds. A range that ends at 0 means all of them."""
    first, end = conform_at("iteration_range", rounds or (0, 0), tuple[int, int])
    if (first, end) == (0, 0):
        return whole(X)
    if first or end < 0 or (found := next(islice(staged(X), end - 1, None), None)) is None:
        raise SpecError("must start at 0, and end within the model's rounds", "iteration_range")
    return found


def _earlier(xgb_model: Any) -> Any:
    if not isinstance(xgb_model, _XGB | Model | str | os.PathLike | None):
        raise SpecError("must be one of ensemblekit's XGB estimators or models", "xgb_model")
    return xgb_model.get_booster() if isinstance(xgb_model, _XGB) else xgb_model


@arguments
class XGBClassifier(_XGB, Classifier):
    """Stands in for `xgboost.XGBClassifier`."""

    objective: Literal["binary:logistic", "multi:softprob", "multi:softmax"] | Loss | None = (
        "binary:logistic"
    )
    eval_metric: ClassMetric | tuple[ClassMetric, ...] | None = None
    scale_pos_weight: float | None = 1.0
    num_class: int | None = None
    use_label_encoder: bool | None = None  # either way, labels are predicted as they were given

    _is_multi_label: ClassVar[bool] = True

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        if self.num_class and self.num_class != (count := len(np.unique(y))):
            raise SpecError(f"is {self.num_class}, but y has {count}; leave it out", "num_class")
        return super()._model(table, y)

    def predict_proba(self, X: Any, iteration_range: Rounds = None) -> Array:
        return _after(iteration_range, self.staged_predict_proba, super().predict_proba, X)

    def _class_weight(self, y: Array) -> Any:
        if self.scale_pos_weight in (None, 1):
            return None
        if len(classes := np.unique(y)) != 2 or (self.scale_pos_weight or 0) <= 0:
            raise SpecError("must be above 0, and y must have two classes", "scale_pos_weight")
        return {classes[0]: 1.0, classes[1]: self.scale_pos_weight}


@arguments
class XGBRegressor(_XGB, Regressor):
    """Stands in for `xgboost.XGBRegressor`."""

    objective: NumberObjective | Loss | None = "reg:squarederror"
    eval_metric: NumberMetric | tuple[NumberMetric, ...] | None = None
    huber_slope: float | None = 1.0
    quantile_alpha: float | tuple[float, ...] | None = 0.5
    tweedie_variance_power: float | None = 1.5
    scale_pos_weight: float | None = default_only(1.0)

    def _loss(self) -> Any:
        return {
            "reg:absoluteerror": "absolute",
            "reg:pseudohubererror": {"type": "huber", "delta": self._given("huber_slope")},
            "reg:quantileerror": {"type": "quantile", "alpha": self._given("quantile_alpha")},
            "reg:logistic": "proportion",
            "binary:logistic": "proportion",
            "count:poisson": "poisson",
            "reg:gamma": "gamma",
            "reg:tweedie": {"type": "tweedie", "power": self._given("tweedie_variance_power")},
        }.get(str(self.objective))
