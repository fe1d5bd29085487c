"""A fitted model: a predictor, with the schema that turns a user's data into its features."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError, SpecError
from ensemblekit.explain import explain, partial_dependence, permutation_importance
from ensemblekit.exporting import export_onnx
from ensemblekit.features import Column, Features
from ensemblekit.predictors import Explainer, Predictor, predict_in_blocks
from ensemblekit.protocols import Learner
from ensemblekit.report import notebook_html, write_report
from ensemblekit.support.annotations import conform_at
from ensemblekit.support.threads import MAX_THREADS, available_threads
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.rows import RowEncoder
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.sources import is_pandas
from ensemblekit.targets import Labels, Task

_FEW_ROWS = 256
_FIELDS = ("learner", "schema", "predictor", "threads")


class Model:
    """What `ek.fit` and `ek.load` return. `threads` may be changed; None means every core.

    `X` is anything that `ek.fit` takes, or a dict for one row. A model that was fitted with an
    offset or exposure takes it from the same column of `X`, or else needs it as an argument.
    """

    def __init__(
        self, *, learner: Learner, schema: Schema, predictor: Predictor, threads: int | None = None
    ) -> None:
        self.learner, self.schema, self.predictor = learner, schema, predictor
        self.threads = threads
        self.classes: Array | None = None if schema.classes is None else np.array(schema.classes)
        self._is_multi_label = schema.n_targets > 1
        self._rows = RowEncoder(schema)

    def __repr__(self) -> str:
        learner, n_features = type(self.learner).__name__, len(self.schema.columns)
        return f"<Model: {learner} for {self.task} on {n_features} features>"

    @property
    def task(self) -> Task:
        return self.schema.task

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Array:
        """A class or a number for each row, or (rows, outputs) if there are several."""
        return self.decide(self._answers(X, offset, exposure))

    def predict_proba(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Floats:
        """(rows, classes) probabilities, in the order of `classes`."""
        if self.classes is None:
            raise _no_probabilities()
        return self._answers(X, offset, exposure)

    def predict_interval(
        self, X: Any, coverage: float = 0.9, *, offset: Any = None, exposure: Any = None
    ) -> tuple[Floats, Floats]:
        """Lower and upper bounds, shaped like `predict`'s answer, from a `conformal` model."""
        if not 0 < conform_at("coverage", coverage, float) < 1:
            raise SpecError(f"must be above 0 and below 1, but is {coverage}", "coverage")
        features = self.encode(X, offset=offset, exposure=exposure)
        bounds = predict_in_blocks(
            lambda rows: self.predictor.interval(rows, coverage), features, self._context()
        )
        return self.decide(bounds[..., 0]), self.decide(bounds[..., 1])

    def staged_predict(
        self, X: Any, *, offset: Any = None, exposure: Any = None
    ) -> Iterator[Array]:
        """`predict` after each round."""
        return map(self.decide, self._stages(X, offset, exposure))

    def staged_predict_proba(
        self, X: Any, *, offset: Any = None, exposure: Any = None
    ) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        if self.classes is None:
            raise _no_probabilities()
        return self._stages(X, offset, exposure)

    def raw_predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Floats:
        """(rows, width) for any task: numbers, or probabilities."""
        return self._answers(X, offset, exposure)

    def decide(self, raw: Floats) -> Array:
        """From `raw_predict`'s answer to `predict`'s. A tie goes to the first class."""
        if self.classes is None:
            return raw.ravel() if raw.shape[1] == 1 else raw
        return self.classes[(raw > 0.5).view(np.int8) if self._is_multi_label else raw.argmax(1)]

    def encode(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Features:
        """`X` as the predictor sees it."""
        if offset is None and exposure is None and (rows := self._rows.encode(X)) is not None:
            return Features(rows, self.schema.columns)
        return self.schema.features(self._dataset(X, offset, exposure), self._context())

    def evaluate(
        self,
        X: Any,
        y: Any = None,
        *,
        sample_weight: Any = None,
        offset: Any = None,
        exposure: Any = None,
        group: Any = None,
    ) -> dict[str, float]:
        """The metrics of the task and the loss. Each role defaults to training's column."""
        features, labels = self._labelled(
            X, y=y, sample_weight=sample_weight, offset=offset, exposure=exposure, group=group
        )
        loss = self.learner.implied_loss()
        report = loss.report if loss else metrics.score
        return report(labels, self.predictor.predict_all(features, self._context()))

    @property
    def outputs(self) -> tuple[str, ...]:
        """Names for the predicted columns, if the loss has its own: ("mean", "std"), for one."""
        loss = self.learner.implied_loss()
        return loss.outputs() if loss else ()

    explain = explain
    permutation_importance = permutation_importance
    partial_dependence = partial_dependence
    report = write_report
    export_onnx = export_onnx
    _repr_html_ = notebook_html

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each feature's share. They add up to 1, or are all 0 if the model is a constant."""
        ratings = self.predictor.importances(len(self.schema.columns))
        return dict(zip(self.schema.names, (ratings / (ratings.sum() or 1)).tolist(), strict=True))

    @property
    def facts(self) -> dict[str, Any]:
        """What the fit found out, such as `oob_score` or `best_round`."""
        return self.predictor.facts()

    def describe(self, member: int | None = None) -> str:
        """The model as text, or one of its innermost members, such as a tree."""
        if member is None:
            return self.predictor.describe(self.schema.columns)
        predictor, columns = self._member(member)
        return predictor.describe(columns)

    def _member(self, member: int) -> tuple[Predictor, Sequence[Column]]:
        members = list(_innermost(self.predictor, self.schema.columns))
        if not -len(members) <= member < len(members):
            raise EnsembleKitError(f"member must be from 0 to {len(members) - 1}, but is {member}")
        return members[member]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file. An earlier file is replaced only once the new one is complete."""
        from ensemblekit.model_file import save_file

        parts = {"learner": self.learner, "schema": self.schema, "predictor": self.predictor}
        save_file(path, {**parts, "width": self._predict_blank_row().shape[1]})

    def _answers(self, X: Any, offset: Any, exposure: Any) -> Floats:
        rows = self._rows.encode(X) if offset is None and exposure is None else None
        if rows is None:
            features = self.schema.features(self._dataset(X, offset, exposure), self._context())
            if not features.n_rows:
                return self._predict_blank_row()[:0]
        else:
            features = Features(rows, self.schema.columns)
            if len(rows) <= _FEW_ROWS:  # these are done before threads could be set up
                return self.predictor.predict(features)
        return self.predictor.predict_all(features, self._context())

    def _dataset(self, X: Any, offset: Any, exposure: Any) -> Dataset:
        if is_pandas(X, "Series") and all(name in X.index for name in self.schema.names):
            X = X.to_dict()  # a row of a dataframe, not a column
        return self.schema.dataset(X, {"offset": offset, "exposure": exposure})

    def _labelled(self, X: Any, **roles: Any) -> tuple[Features, Labels]:
        data = self.schema.dataset(X, roles, ("y", "sample_weight", "group"))  # type: ignore[arg-type]
        features = self.schema.features(data, self._context())
        return features, self.schema.labels(data, features.offset)

    def _context(self) -> Context:
        return Context(threads=thread_count(self.threads))

    def _stages(self, X: Any, offset: Any, exposure: Any) -> Iterator[Floats]:
        features = self.encode(X, offset=offset, exposure=exposure)
        return self.predictor.stages(features, self._context())

    def _predict_blank_row(self) -> Floats:
        return self.predictor.predict(self._blank_row())

    def _blank_row(self) -> Features:
        columns = self.schema.columns
        offset = np.zeros(1) if self.schema.needs_offset else None
        return Features(np.zeros((1, len(columns))), columns, offset)

    @functools.cached_property
    def _explainer(self) -> Explainer | None:
        return self.predictor.explainer(np.arange(len(self.schema.columns)))

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FIELDS}  # the rest is rebuilt on demand

    def __setstate__(self, state: dict[str, Any]) -> None:
        Model.__init__(self, **{name: state[name] for name in _FIELDS})


def thread_count(threads: int | None) -> int:
    if threads is None:
        return available_threads()
    if isinstance(threads, bool) or not isinstance(threads, int | np.integer) or threads < 1:
        raise SpecError(f"must be 1 or more, or None for every core, but is {threads!r}", "threads")
    return min(int(threads), MAX_THREADS)


def _no_probabilities() -> EnsembleKitError:
    return EnsembleKitError("a regression model has no class probabilities; use predict")


def _innermost(
    predictor: Predictor, columns: Sequence[Column]
) -> Iterator[tuple[Predictor, Sequence[Column]]]:
    if not (members := predictor.inner()):
        yield predictor, columns
    for member in members:
        yield from _innermost(member, predictor.inner_columns(columns))
