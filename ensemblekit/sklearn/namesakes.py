"""What the stand-ins for the peers' estimators share: checked arguments and a tree."""

import dataclasses
import math
import re
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from sklearn.base import BaseEstimator, clone
from sklearn.tree import BaseDecisionTree

from ensemblekit.arrays import Array
from ensemblekit.context import Progress
from ensemblekit.errors import SpecError
from ensemblekit.protocols import Learner
from ensemblekit.sklearn.base import Estimator, arguments
from ensemblekit.specs import Spec, load_spec, read_spec
from ensemblekit.support.annotations import conform_at
from ensemblekit.tables.table import Table

type MaxFeatures = int | float | Literal["sqrt", "log2"] | None

_CRITERIA = {
    "gini": "squared",
    "squared_error": "squared",
    "friedman_mse": "squared",
    "entropy": "entropy",
    "log_loss": "entropy",
}
_DEFAULT_ONLY = "default_only"


def default_only(default: Any) -> Any:
    """An argument that people spell out, as in a pasted `get_params()`. It has one value here."""
    return dataclasses.field(default=default, metadata={_DEFAULT_ONLY: True})


class Namesake(Estimator):
    """Reaches the built-in parts by their registered names, as a spec does."""

    _weighs_like_ek_fit: ClassVar[bool] = False

    def _model(self, table: Table, y: Array) -> dict[str, Any]:
        """The [model] table that the arguments mean."""
        raise NotImplementedError

    def _spec(self, table: Table, y: Array) -> Spec:
        for field in dataclasses.fields(self):
            value = conform_at(field.name, getattr(self, field.name), field.type)
            if _DEFAULT_ONLY in field.metadata and value not in (None, field.default):
                raise SpecError(f"is not supported, except as {field.default}", field.name)
        return read_spec(self._model(table, y))

    def _progress(self) -> Progress | None:
        return _print_progress if getattr(self, "verbose", 0) else None


def _print_progress(done: int, total: int) -> None:
    if done * 10 // total > (done - 1) * 10 // total:
        print(f"fitted {done} of {total}", file=sys.stderr)


def subsample(fraction: float) -> dict[str, Any] | None:
    return None if fraction == 1 else {"type": "subsample", "fraction": fraction}


@arguments
class TreeArguments:
    """The arguments of scikit-learn's trees that we support."""

    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    max_features: MaxFeatures = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = default_only(0.0)
    ccp_alpha: float = default_only(0.0)


def tree(given: Mapping[str, Any], table: Table) -> dict[str, Any]:
    """The `tree` that the arguments of a scikit-learn tree mean."""
    criterion, n_rows = given.get("criterion", "squared_error"), table.n_rows
    return {
        "type": "tree",
        "max_depth": given["max_depth"],
        "max_leaves": given["max_leaf_nodes"],
        "min_samples_leaf": _rows(given["min_samples_leaf"], n_rows, at_least=1),
        "min_samples_split": _rows(given["min_samples_split"], n_rows, at_least=2),
        "max_features": given["max_features"],
        "criterion": _CRITERIA.get(criterion, criterion),
        "splitter": given.get("splitter", "best"),
        "monotone_constraints": directions(given.get("monotonic_cst"), table, "monotonic_cst"),
    }


def directions(constraints: Any, table: Table, argument: str) -> Any:
    """By name, from a direction for each column in order, even as text such as "(1,0,-1)"."""
    if constraints is None or isinstance(constraints, Mapping):
        return constraints
    if isinstance(constraints, str):
        constraints = [int(sign) for sign in re.findall(r"-?\d+", constraints)]
    signs = conform_at(argument, constraints, tuple[float, ...])
    if len(signs) > len(table.names) or not {*signs} <= {-1, 0, 1}:
        raise SpecError("needs -1, 0 or 1 for each of X's columns", argument)
    return {name: int(sign) for name, sign in zip(table.names, signs, strict=False) if sign} or None


def _rows(amount: Any, n_rows: int, at_least: int) -> Any:
    is_fraction = isinstance(amount, float) and 0 < amount <= 1
    return max(at_least, math.ceil(amount * n_rows)) if is_fraction else amount


def member(estimator: Any, table: Table) -> Learner:
    """The learner for an `estimator` argument. A scikit-learn tree becomes ours, if it can."""
    if isinstance(estimator, BaseDecisionTree) and _has_our_equal(estimator):
        return load_spec(tree(estimator.get_params(), table))
    if not isinstance(estimator, BaseEstimator):
        return load_spec(estimator)
    # As in scikit-learn, the ensemble's random_state replaces its member's.
    seeds = [name for name in estimator.get_params() if name.endswith("random_state")]
    unseeded = clone(estimator).set_params(**dict.fromkeys(seeds))
    return load_spec({"type": "sklearn", "estimator": unseeded})


def _has_our_equal(estimator: BaseDecisionTree) -> bool:
    given, defaults = estimator.get_params(), type(estimator)().get_params()
    lacking = ("ccp_alpha", "class_weight", "min_impurity_decrease", "min_weight_fraction_leaf")
    is_unset = all(given.get(name) == defaults.get(name) for name in lacking)
    is_unset &= given.get("categorical_features") is None
    return is_unset and given["criterion"] in _CRITERIA
