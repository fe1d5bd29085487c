"""Estimators for any spec or learner."""

import contextlib
from collections.abc import Iterator
from dataclasses import field
from typing import Any, Self

from ensemblekit.arrays import Array
from ensemblekit.errors import SpecError
from ensemblekit.parts import Part, values_of
from ensemblekit.sklearn.base import Classifier, Estimator, Regressor, arguments
from ensemblekit.specs import DEFAULT_SPEC, DataRoles, Source, Spec, read_spec
from ensemblekit.tables.table import Table

_NESTED = "spec__"


@arguments
class _Ensemble(Estimator):
    spec: Source = field(default=DEFAULT_SPEC, kw_only=False)
    random_state: Any = 0

    _weighs_like_ek_fit = True

    def _spec(self, table: Table, y: Array) -> Spec:
        return read_spec(self.spec)

    def fit(self, X: Any, y: Any, sample_weight: Any = None, eval_set: Any = None) -> Self:
        """`eval_set` is `(X, y)`. As in `ek.fit`, the model is cut at its best round on it."""
        return self._fit(X, y, sample_weight, eval_set=eval_set)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        params: dict[str, Any] = super().get_params(deep)
        if deep:
            with contextlib.suppress(SpecError):  # by convention, only `fit` reports a bad argument
                params.update(_nested("spec", read_spec(self.spec).learner))
        return params

    def set_params(self, **params: Any) -> Self:
        """Setting a name such as `spec__learner__max_depth` replaces `spec` by the changed one."""
        nested = [name for name in params if name.startswith(_NESTED)]
        overrides = {
            name.removeprefix(_NESTED).replace("__", "."): params.pop(name) for name in nested
        }
        super().set_params(**params)
        if overrides:
            learner, roles = read_spec(self.spec, overrides)
            has_roles = roles != DataRoles()
            self.spec = {"model": learner, "data": roles.to_table()} if has_roles else learner
        return self


def _nested(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Part | tuple):
        inside = values_of(value) if isinstance(value, Part) else dict(enumerate(value))
        for key, inner in inside.items():
            yield f"{name}__{key}", inner
            yield from _nested(f"{name}__{key}", inner)


@arguments
class EnsembleClassifier(_Ensemble, Classifier):
    """A classifier for a learner, a shipped spec's name, a spec file or a mapping."""

    class_weight: Any = None


class EnsembleRegressor(_Ensemble, Regressor):
    """A regressor for a learner, a shipped spec's name, a spec file or a mapping."""
