"""XGBoost's arguments, and the spec that they mean. As there, None means the default."""

import math
from typing import Any, Literal

from ensemblekit.arrays import Array
from ensemblekit.errors import SpecError
from ensemblekit.loss import Loss
from ensemblekit.sklearn import inputs
from ensemblekit.sklearn.base import arguments
from ensemblekit.sklearn.namesakes import Namesake, default_only, directions, subsample
from ensemblekit.sklearn.xgb_metrics import metric_for
from ensemblekit.tables.table import Table

_ALIASES = {
    "learning_rate": "eta",
    "reg_alpha": "alpha",
    "gamma": "min_split_loss",
    "random_state": "seed",
    "n_jobs": "nthread",
}


@arguments
class XGBArguments(Namesake):
    """Those that the classifier and the regressor share."""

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
    colsample_bylevel: float | None = 1.0
    colsample_bynode: float | None = 1.0
    monotone_constraints: Any = None
    multi_strategy: Literal["one_output_per_tree", "multi_output_tree"] | None = (
        "one_output_per_tree"
    )
    early_stopping_rounds: int | None = None
    eval_metric: Any = None
    booster: Literal["gbtree", "dart"] | None = None
    rate_drop: float | None = 0.0
    skip_drop: float | None = 0.0
    # XGBoost's other names for some of those.
    eta: float | None = None
    alpha: float | None = None
    min_split_loss: float | None = None
    seed: int | None = None
    nthread: int | None = None
    # Each of these takes only the values that describe what ensemblekit always does.
    tree_method: Literal["hist", "auto"] | None = None
    device: Literal["cpu"] | None = None
    enable_categorical: bool | None = True
    verbosity: Literal[0, 1] | None = None
    missing: Any = math.nan
    max_delta_step: float | None = default_only(0.0)
    num_parallel_tree: int | None = default_only(1)
    importance_type: str | None = default_only("total_gain")
    base_score: float | None = default_only(None)

    def _given(self, name: str) -> Any:
        value, default = getattr(self, name), getattr(type(self), name)
        if name in _ALIASES and (other := getattr(self, _ALIASES[name])) is not None:
            if value not in (None, default, other):
                raise SpecError(f"is another name for {name}; give only one", _ALIASES[name])
            return other
        return default if value is None else value

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        if self.missing is not None and self.missing == self.missing:
            raise SpecError("is not supported; put NaN in X for what is missing", "missing")
        alike = ("n_estimators", "learning_rate", "min_child_weight", "reg_lambda", "reg_alpha")
        named = self._eval_metrics()[-1:] if self.early_stopping_rounds else []
        return {
            **self._booster(),
            **{name: self._given(name) for name in alike},
            "gamma": self._given("gamma") / 2,  # XGBoost leaves the half out of its gain
            "learner": self._tree(table),
            "loss": self.objective if isinstance(self.objective, Loss) else self._loss(),
            "multi_strategy": self._given("multi_strategy"),
            "sampler": subsample(self._given("subsample")),
            "early_stopping_rounds": self.early_stopping_rounds or None,
            "metric": metric_for(named[0]) if named else None,
        }

    def _booster(self) -> dict[str, Any]:
        if not self.rate_drop:
            return {"type": "xgb"}
        drops = {name: self._given(name) for name in ("rate_drop", "skip_drop")}
        return {"type": "dart", "max_drop": self._given("n_estimators"), **drops}

    def _loss(self) -> Any:
        """None leaves it to the task."""

    def _tree(self, table: Table) -> dict[str, Any]:
        if self.max_leaves and self.grow_policy != "lossguide":
            raise SpecError('grows best-first here; set grow_policy="lossguide"', "max_leaves")
        per_node = float(self._given("colsample_bylevel") * self._given("colsample_bynode"))
        return {
            "type": "tree",
            "max_depth": self._given("max_depth") or None,
            "max_leaves": self.max_leaves or None,
            "max_bins": self._given("max_bin"),
            "colsample_bytree": self._given("colsample_bytree"),
            "max_features": None if per_node == 1 else per_node,
            "monotone_constraints": directions(
                self.monotone_constraints, table, "monotone_constraints"
            ),
        }

    def _eval_metrics(self) -> list[str]:
        chosen = self.eval_metric
        return [chosen] if isinstance(chosen, str) else list(chosen or ())

    def _seed(self) -> int:
        return inputs.seed(self._given("random_state") or 0)

    def _threads(self) -> int | None:
        return inputs.threads(self._given("n_jobs") or None)
