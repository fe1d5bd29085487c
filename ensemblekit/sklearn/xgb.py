"""Stand-ins for XGBoost's scikit-learn estimators. As there, None means an argument's default."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self, TypeAlias

import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Array
from ensemblekit.errors import DataError, SpecError
from ensemblekit.loss import Loss
from ensemblekit.sklearn import inputs
from ensemblekit.sklearn.base import Classifier, Regressor, arguments
from ensemblekit.sklearn.namesakes import Namesake, subsample
from ensemblekit.tables.table import Table

ClassMetric: TypeAlias = Literal["logloss", "mlogloss", "error", "merror", "auc"]
NumberMetric: TypeAlias = Literal["rmse", "mae"]

_METRICS = {
    "logloss": "log_loss",
    "mlogloss": "log_loss",
    "error": "accuracy",
    "merror": "accuracy",
}
# For any other objective that is accepted, the task chooses the loss.
_LOSSES = {"reg:absoluteerror": "absolute", "count:poisson": "poisson", "reg:gamma": "gamma"}


@arguments
class _XGB(Namesake):
    objective: Any = None
    n_estimators: int | None = 100
    learning_rate: float | None = 0.3
    max_depth: int | None = 6
    max_leaves: int | None = 0
    grow_policy: Literal["depthwise", "lossguide"] | None = "depthwise"
    max_bin: int | None = 256
    min_child_weight: float | None = 1.0
    gamma: float | None = 0.0
    reg_lambda: float | None = 1.0
    reg_alpha: float | None = 0.0
    subsample: float | None = 1.0
    colsample_bytree: float | None = 1.0
    colsample_bynode: float | None = 1.0
    monotone_constraints: dict[str, int] | tuple[int, ...] | str | None = None
    early_stopping_rounds: int | None = None
    eval_metric: Any = None
    # Each of these takes only the values that describe what ensemblekit always does.
    booster: Literal["gbtree"] | None = None
    tree_method: Literal["hist", "auto"] | None = None
    device: Literal["cpu"] | None = None
    enable_categorical: Literal[True] | None = True
    verbosity: Literal[0, 1] | None = None

    def _given(self, name: str) -> Any:
        value = getattr(self, name)
        return getattr(_XGB, name) if value is None else value

    def _model(self, table: Table) -> dict[str, Any]:
        alike = ("n_estimators", "learning_rate", "min_child_weight", "reg_lambda", "reg_alpha")
        named = self._eval_metrics()[-1:] if self.early_stopping_rounds else []
        return {
            "type": "xgb",
            **{name: self._given(name) for name in alike},
            "gamma": self._given("gamma") / 2,  # XGBoost leaves the half out of its gain
            "learner": self._tree(table),
            "loss": _LOSSES.get(self.objective)
            if isinstance(self.objective, str)
            else self.objective,
            "sampler": subsample(self._given("subsample")),
            "early_stopping_rounds": self.early_stopping_rounds or None,
            "metric": _METRICS.get(named[0], named[0]) if named else None,
        }

    def _tree(self, table: Table) -> dict[str, Any]:
        if self.max_leaves and self.grow_policy != "lossguide":
            raise SpecError('grows best-first here; set grow_policy="lossguide"', "max_leaves")
        per_node = float(self._given("colsample_bynode"))
        return {
            "type": "tree",
            "max_depth": self._given("max_depth") or None,
            "max_leaves": self.max_leaves or None,
            "max_bins": self._given("max_bin"),
            "colsample_bytree": self._given("colsample_bytree"),
            "max_features": None if per_node == 1 else per_node,
            "monotone_constraints": _by_name(self.monotone_constraints, table),
        }

    def _eval_metrics(self) -> list[str]:
        chosen = self.eval_metric
        return [chosen] if isinstance(chosen, str) else list(chosen or ())

    def _seed(self) -> int:
        return 0 if self.random_state is None else super()._seed()

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        eval_set: Sequence[tuple[Any, Any]] | None = None,
        verbose: int = True,
    ) -> Self:
        """Each `(X, y)` of `eval_set` is scored every round. Early stopping heeds the last."""
        if not all(isinstance(pair, tuple | list) and len(pair) == 2 for pair in eval_set or ()):
            raise DataError("eval_set must be a list of pairs, as in [(X_valid, y_valid)]")
        pairs = [(rows, answers) for rows, answers in eval_set or ()]
        stop_on = pairs[-1] if pairs and self.early_stopping_rounds else None
        self._fit(X, y, sample_weight, eval_set=stop_on)
        self.evals_result_ = {
            f"validation_{at}": self._history(*pair) for at, pair in enumerate(pairs)
        }
        if verbose:
            _print_histories(self.evals_result_, every=verbose)
        return self

    def _history(self, X: Any, y: Any) -> dict[str, list[float]]:
        model = self.model_
        data = model.schema.dataset(inputs.rows(self, X), {"y": y}, source="eval_set")
        labels = model.schema.labels(data, None)
        usual = {None: "rmse", 2: "logloss"}.get(labels.n_classes, "mlogloss")
        history: dict[str, list[float]] = {name: [] for name in self._eval_metrics() or [usual]}
        stages = model.staged_predict_proba if labels.n_classes else model.staged_predict
        for stage in stages(data.table):
            for name, scores in history.items():
                metric = metrics.named(_METRICS.get(name, name))
                score = metric.measure(labels, stage.reshape(labels.n_rows, -1))
                scores.append(1 - score if name.endswith("error") else score)
        return history

    def evals_result(self) -> dict[str, dict[str, list[float]]]:
        """Each evaluation set's scores, by metric, for each round that the model kept."""
        self._fitted()
        return self.evals_result_

    @property
    def best_iteration(self) -> int:
        """The last round that early stopping kept, counting from 0."""
        if "best_round" not in (facts := self._fitted().facts):
            raise AttributeError("best_iteration is defined only with early_stopping_rounds")
        return int(facts["best_round"]) - 1


def _by_name(constraints: Any, table: Table) -> Any:
    """XGBoost takes a direction for each column in order, even as text such as "(1,0,-1)"."""
    if constraints is None or isinstance(constraints, Mapping):
        return constraints
    if isinstance(constraints, str):
        constraints = [int(sign) for sign in re.findall(r"-?\d+", constraints)]
    if not 0 < len(constraints) <= len(table.names):
        raise SpecError("needs a direction for each of X's columns", "monotone_constraints")
    return {name: sign for name, sign in zip(table.names, constraints, strict=False) if sign}


def _print_histories(results: dict[str, dict[str, list[float]]], every: int) -> None:
    titles = [f"{name}-{metric}" for name in results for metric in results[name]]
    rounds = zip(*(scores for held in results.values() for scores in held.values()), strict=True)
    for index, scores in list(enumerate(rounds))[::every]:
        print(f"[{index}]", *map("{}:{:.5f}".format, titles, scores), sep="\t")


@arguments
class XGBClassifier(_XGB, Classifier):
    """Stands in for `xgboost.XGBClassifier`."""

    objective: Literal["binary:logistic", "multi:softprob", "multi:softmax"] | Loss | None = (
        "binary:logistic"
    )
    eval_metric: ClassMetric | tuple[ClassMetric, ...] | None = None
    scale_pos_weight: float | None = 1.0

    def _class_weight(self, y: Array) -> Any:
        if self.scale_pos_weight in (None, 1):
            return None
        if len(classes := np.unique(y)) != 2 or (self.scale_pos_weight or 0) <= 0:
            raise SpecError("must be above 0, and y must have two classes", "scale_pos_weight")
        return {classes[0]: 1.0, classes[1]: self.scale_pos_weight}


@arguments
class XGBRegressor(_XGB, Regressor):
    """Stands in for `xgboost.XGBRegressor`."""

    objective: (
        Literal["reg:squarederror", "reg:absoluteerror", "count:poisson", "reg:gamma"] | Loss | None
    ) = "reg:squarederror"
    eval_metric: NumberMetric | tuple[NumberMetric, ...] | None = None
