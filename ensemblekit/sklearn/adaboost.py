"""Stand-ins for scikit-learn's AdaBoost."""

from dataclasses import field
from typing import Any, ClassVar, Literal

from ensemblekit.arrays import Array
from ensemblekit.sklearn.base import Classifier, Regressor, arguments
from ensemblekit.sklearn.members import HasEstimators
from ensemblekit.sklearn.namesakes import Namesake, member
from ensemblekit.tables.table import Table


@arguments
class _AdaBoost(Namesake, HasEstimators):
    estimator: Any = field(default=None, kw_only=False)
    n_estimators: int = 50
    learning_rate: float = 1.0

    _default_depth: ClassVar[int]

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        default = {"type": "tree", "max_depth": self._default_depth}
        return {
            "type": "adaboost",
            "learner": member(default if self.estimator is None else self.estimator, table),
            "n_estimators": self.n_estimators,
            "learning_rate": self.learning_rate,
        }


class AdaBoostClassifier(_AdaBoost, Classifier):
    """Stands in for `sklearn.ensemble.AdaBoostClassifier`."""

    _default_depth = 1


@arguments
class AdaBoostRegressor(_AdaBoost, Regressor):
    """Stands in for `sklearn.ensemble.AdaBoostRegressor`."""

    loss: Literal["linear"] = "linear"

    _default_depth: ClassVar[int] = 3
