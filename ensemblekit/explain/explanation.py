"""Shapley values on the user's own columns, in the shape that the shap package uses."""

import functools
import sys
from collections.abc import Sequence
from typing import Any, Literal

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import EnsembleKitError, suggest
from ensemblekit.explain.terms import Scale, largest_first


@attrs.frozen(kw_only=True, eq=False, repr=False, slots=False)
class Explanation:
    """`base_values + values.sum(axis=1)` is what the model gives each row, on `scale`.

    `values` is (rows, columns), or (rows, columns, outputs) for several outputs or more than two
    classes. Of two classes, the second is explained. `data` holds the rows' own cells.
    Index it like `values`, by position or name: `[0]`, `[:, "age"]`, `[:, :, "setosa"]`.
    """

    values: Floats
    base_values: Floats
    data: Array
    feature_names: Any
    output_names: Any
    scale: Scale
    method: Literal["exact", "sampling"]
    axes: tuple[str, ...]
    """Which of "rows", "columns" and "outputs" `values` has, in that order."""

    def __repr__(self) -> str:
        sizes = ", ".join(map("{} {}".format, np.shape(self.values), self.axes, strict=False))
        return f"<Explanation of the {self.scale}: {sizes}, {self.method}>"

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, key: Any) -> Explanation:
        keys = list(key) if isinstance(key, tuple) else [key]
        if gaps := [at for at, it in enumerate(keys) if it is ...]:
            keys[gaps[0] : gaps[0] + 1] = [slice(None)] * (len(self.axes) - len(keys) + 1)
        if len(keys) > len(self.axes):
            raise EnsembleKitError(f"too many indices; this explanation has {', '.join(self.axes)}")
        chosen = self
        for axis, it in zip(self.axes, keys, strict=False):
            chosen = chosen._along(axis, it)
        return chosen

    def _along(self, axis: str, key: Any) -> Explanation:
        changes: dict[str, Any] = {}
        if field := {"columns": "feature_names", "outputs": "output_names"}.get(axis):
            key = _positions(key, names := getattr(self, field), axis)
            changes[field] = np.array(names, object)[key]
            if np.ndim(changes[field]):
                changes[field] = changes[field].tolist()
        for field, lacking in (("values", ""), ("base_values", "columns"), ("data", "outputs")):
            if axis != lacking:
                before = [it for it in self.axes if it != lacking].index(axis)
                changes[field] = getattr(self, field)[(slice(None),) * before + (key,)]
        is_gone = np.ndim(changes["values"]) < len(self.axes)
        changes["axes"] = tuple(it for it in self.axes if it != axis or not is_gone)
        return type(self)(**self._fields() | changes)

    def _fields(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in attrs.fields(type(self))}

    def importances(self) -> dict[str, float]:
        """Each column's mean absolute value, largest first."""
        by_column = np.moveaxis(np.abs(self.values), self.axes.index("columns"), 0)
        return largest_first(self.feature_names, by_column.reshape(len(by_column), -1).mean(axis=1))

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`."""
        try:
            import shap
        except ImportError:
            raise EnsembleKitError("to_shap needs the shap package; pip install shap") from None
        return shap.Explanation(
            self.values,
            self.base_values,
            self.data,
            feature_names=self.feature_names,
            output_names=self.output_names if "outputs" in self.axes else None,
        )

    # shap's plots insist on its own class. Importing shap takes seconds, so an explanation poses
    # as one only once the user has, and leaves the attributes that it lacks to a real one.

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return getattr(sys.modules.get("shap"), "Explanation", type(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or "shap" not in sys.modules:
            raise AttributeError(f"'Explanation' object has no attribute {name!r}")
        return getattr(self._as_shap, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._fields()), ()

    _as_shap = functools.cached_property(to_shap)


def _positions(key: Any, names: Sequence[str], axis: str) -> Any:
    if isinstance(key, list):
        return [_positions(it, names, axis) for it in key]
    if not isinstance(key, str):
        return key
    if key not in names:
        raise EnsembleKitError(f"{key!r} is not among the {axis}; {suggest(key, names)}")
    return names.index(key)
