"""Stand-ins for scikit-learn's gradient boosting."""

from collections.abc import Iterator
from typing import Any, Literal, Self

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.errors import SpecError
from ensemblekit.loss import Loss
from ensemblekit.sklearn.base import Classifier, Regressor, arguments
from ensemblekit.sklearn.members import HasTrees
from ensemblekit.sklearn.namesakes import Namesake, TreeArguments, default_only, subsample, tree
from ensemblekit.tables.table import Table

_LOSSES = {"log_loss": None, "squared_error": "squared", "absolute_error": "absolute"}


@arguments
class _GradientBoosting(TreeArguments, Namesake, HasTrees):
    loss: Any = None
    n_estimators: int = 100
    learning_rate: float = 0.1
    max_depth: int | None = 3
    subsample: float = 1.0
    n_iter_no_change: int | None = None
    validation_fraction: float = 0.1
    verbose: int | bool = 0
    criterion: Literal["friedman_mse", "squared_error", "deprecated"] = "deprecated"
    min_weight_fraction_leaf: float = default_only(0.0)
    tol: float = default_only(1e-4)
    init: Any = default_only(None)
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """With `warm_start`, add rounds to the fitted model until it has `n_estimators`."""
        earlier = getattr(self, "model_", None) if self.warm_start else None
        self._n_earlier = self.n_estimators_ if earlier else 0
        if earlier and self.n_estimators <= self._n_earlier:
            if self.n_estimators == self._n_earlier:
                return self
            problem = f"must be at least the {self._n_earlier} that warm_start keeps"
            raise SpecError(problem, "n_estimators")
        return self._fit(X, y, sample_weight, init_model=earlier)

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        return {
            "type": "gradient_boosting",
            "learner": tree(self.get_params() | {"criterion": "squared_error"}, table),
            "loss": self._loss(y),
            "n_estimators": self.n_estimators - self._n_earlier,
            "learning_rate": self.learning_rate,
            "sampler": subsample(self.subsample),
            "early_stopping_rounds": self.n_iter_no_change,
            "validation_fraction": self.validation_fraction if self.n_iter_no_change else None,
        }

    def _loss(self, y: Array) -> Any:
        return _LOSSES.get(self.loss, self.loss) if isinstance(self.loss, str) else self.loss

    def _finish(self, y: Array) -> None:
        super()._finish(y)
        self.n_estimators_: int = self._n_rounds()


@arguments
class GradientBoostingClassifier(_GradientBoosting, Classifier):
    """Stands in for `sklearn.ensemble.GradientBoostingClassifier`."""

    loss: Literal["log_loss", "exponential"] | Loss = "log_loss"

    def decision_function(self, X: Any) -> Floats:
        """The log-odds of the second of two classes, or else each class's log-probability."""
        return _log_odds(self.predict_proba(X))

    def staged_decision_function(self, X: Any) -> Iterator[Floats]:
        """`decision_function` after each round."""
        return map(_log_odds, self.staged_predict_proba(X))

    def apply(self, X: Any) -> Integers:
        """(rows, rounds, trees in a round) leaves."""
        leaves = super().apply(X)
        per_round = leaves.shape[1] // max(1, self.n_estimators_)
        return leaves.reshape(len(leaves), self.n_estimators_, per_round)


def _log_odds(probabilities: Floats) -> Floats:
    logs = np.log(np.maximum(probabilities, np.finfo(np.float64).tiny))
    return np.asarray(logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs)


@arguments
class GradientBoostingRegressor(_GradientBoosting, Regressor):
    """Stands in for `sklearn.ensemble.GradientBoostingRegressor`."""

    loss: Literal["squared_error", "absolute_error", "huber", "quantile"] | Loss = "squared_error"
    alpha: float = 0.9

    def _loss(self, y: Array) -> Any:
        if self.loss == "quantile":
            return {"type": "quantile", "alpha": self.alpha}
        if self.loss == "huber":  # scikit-learn's threshold in its first round
            if not 0 < self.alpha < 1:
                raise SpecError(f"must be above 0 and below 1, but is {self.alpha}", "alpha")
            delta = float(np.quantile(np.abs(y - np.median(y)), self.alpha))
            return {"type": "huber", "delta": delta or None}
        return super()._loss(y)
