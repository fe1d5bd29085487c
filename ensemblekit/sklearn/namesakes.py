"""What the stand-ins for the peers' estimators share: checked arguments and a tree."""

import dataclasses
import math
import sys
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, TypeAlias

from sklearn.base import BaseEstimator
from sklearn.tree import BaseDecisionTree

from ensemblekit.context import Progress
from ensemblekit.errors import SpecError
from ensemblekit.sklearn.base import Estimator, arguments
from ensemblekit.specs import Spec, load_spec, read_spec
from ensemblekit.support.annotations import conform_at
from ensemblekit.tables.table import Table

MaxFeatures: TypeAlias = int | float | Literal["sqrt", "log2"] | None

_CRITERIA = {
    "gini": "squared",
    "squared_error": "squared",
    "friedman_mse": "squared",
    "entropy": "entropy",
    "log_loss": "entropy",
}


class Namesake(Estimator):
    """Reaches the built-in parts by their registered names, as a spec does."""

    _weights_are_repeats: ClassVar[bool] = False

    def _model(self, table: Table) -> dict[str, Any]:
        """The [model] table that the arguments mean."""
        raise NotImplementedError

    def _spec(self, table: Table) -> Spec:
        for field in dataclasses.fields(self):
            conform_at(field.name, getattr(self, field.name), field.type)
        return read_spec(self._model(table))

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


def tree(given: Mapping[str, Any], n_rows: int) -> dict[str, Any]:
    """The `tree` that the arguments of a scikit-learn tree mean."""
    criterion = given.get("criterion", "squared_error")
    return {
        "type": "tree",
        "max_depth": given["max_depth"],
        "max_leaves": given["max_leaf_nodes"],
        "min_samples_leaf": _rows(given["min_samples_leaf"], n_rows, at_least=1),
        "min_samples_split": _rows(given["min_samples_split"], n_rows, at_least=2),
        "max_features": given["max_features"],
        "criterion": _CRITERIA.get(criterion, criterion),
        "splitter": given.get("splitter", "best"),
    }


def _rows(amount: Any, n_rows: int, at_least: int) -> Any:
    is_fraction = isinstance(amount, float) and 0 < amount <= 1
    return max(at_least, math.ceil(amount * n_rows)) if is_fraction else amount


def member(estimator: Any, n_rows: int) -> Any:
    """The learner for an `estimator` argument: a scikit-learn tree, or one of ours, or a spec."""
    if not isinstance(estimator, BaseEstimator):
        return load_spec(estimator)
    if not isinstance(estimator, BaseDecisionTree):
        raise SpecError(
            f"{type(estimator).__name__} is not supported; give a scikit-learn decision tree, "
            "an ensemblekit learner or a spec",
            "estimator",
        )
    given, defaults = estimator.get_params(), type(estimator)().get_params()
    # As in scikit-learn, the ensemble's random_state replaces its member's.
    supported = {*TreeArguments.__annotations__, "criterion", "splitter", "random_state"}
    for name in sorted(given.keys() - supported):
        if repr(given[name]) != repr(defaults[name]):
            raise SpecError("is not supported; leave it at its default", f"estimator.{name}")
    return tree(given, n_rows)
