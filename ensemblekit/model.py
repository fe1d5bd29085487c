"""A fitted model: a predictor, with the schema that turns a user's data into its features."""

import functools
import os
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError, ModelFileError, SpecError
from ensemblekit.explain import explain, partial_dependence, permutation_importance
from ensemblekit.exporting import export_onnx
from ensemblekit.features import Column, Features
from ensemblekit.predictors import Explainer, Predictor, predict_in_blocks
from ensemblekit.protocols import Learner
from ensemblekit.report import notebook_html, write_report
from ensemblekit.support.annotations import conform_at
from ensemblekit.support.threads import MAX_THREADS, available_threads
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.sources import is_pandas
from ensemblekit.targets import Task

_FLOATS = frozenset((np.dtype(np.float32), np.dtype(np.float64)))
_FEW_ROWS = 256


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
        # The width of an array that needs no encoding beyond its categories, if there can be one.
        is_direct = schema.has_plain_numbers and not schema.needs_offset
        self._direct_width = len(schema.columns) if is_direct else -1

    def __repr__(self) -> str:
        learner, n_features = type(self.learner).__name__, len(self.schema.columns)
        return f"<Model: {learner} for {self.task} on {n_features} features>"

    @property
    def task(self) -> Task:
        return self.schema.task

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Array:
        """A class or a number for each row, or (rows, outputs) if there are several."""
        return self.decide(self.raw_predict(X, offset, exposure))

    def predict_proba(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Floats:
        """(rows, classes) probabilities, in the order of `classes`."""
        if self.classes is None:
            raise _no_probabilities()
        return self.raw_predict(X, offset, exposure)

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

    def raw_predict(self, X: Any, offset: Any = None, exposure: Any = None) -> Floats:
        """The predictor's (rows, width) answer: numbers, or probabilities."""
        if offset is None and exposure is None:
            # A service asks for a row or a few at a time, so those skip all that a table needs.
            schema, rows = self.schema, None
            if type(X) is np.ndarray:
                if X.ndim == 2 and X.shape[1] == self._direct_width and X.dtype in _FLOATS:
                    if not schema.is_numeric:
                        rows = schema.recode_row(X) if len(X) == 1 else None
                    elif 0 < len(X) <= _FEW_ROWS and X.flags.aligned:
                        rows = X
            elif type(X) is dict and not schema.needs_offset:
                rows = schema.encode_row(X)
            if rows is not None:
                return self.predictor.predict(Features(rows, schema.columns))
        features = self.encode(X, offset=offset, exposure=exposure)
        if not features.n_rows:
            return self._predict_blank_row()[:0]
        return self.predictor.predict_all(features, self._context())

    def decide(self, raw: Floats) -> Array:
        """From `raw_predict`'s answer to `predict`'s. A tie goes to the first class."""
        if self.classes is None:
            return raw.ravel() if raw.shape[1] == 1 else raw
        return self.classes[(raw > 0.5).view(np.int8) if self._is_multi_label else raw.argmax(1)]  # type: ignore[no-any-return]

    def encode(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Features:
        """`X` as the predictor sees it."""
        data = self.dataset(X, offset=offset, exposure=exposure)
        return self.schema.features(data, self._context())

    def dataset(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Dataset:
        """`X` with any offset, not yet encoded."""
        if is_pandas(X, "Series") and all(name in X.index for name in self.schema.names):
            X = X.to_dict()  # a row of a dataframe, not a column
        return self.schema.dataset(X, {"offset": offset, "exposure": exposure})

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
        given = {"y": y, "sample_weight": sample_weight, "offset": offset, "exposure": exposure}
        data = self.schema.dataset(X, given | {"group": group}, ("y", "sample_weight", "group"))  # type: ignore[arg-type]
        features = self.schema.features(data, self._context())
        labels = self.schema.labels(data, features.offset)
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
        return {name: held for name, held in vars(self).items() if name != "_explainer"}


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


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Read a model file. It runs no code, and is checked before any of it reaches a kernel."""
    from ensemblekit.model_file import load_file

    contents = load_file(path)
    if "fingerprint" in contents:
        raise ModelFileError(f"{path} is a checkpoint; run its fit again to get the model")
    try:
        return checked_model(contents, threads)
    except Exception as error:  # each plugin's checks fail in their own way
        raise ModelFileError(
            f"cannot load {path}: it is damaged ({type(error).__name__}: {str(error)[:200]}); "
            "restore it from a copy or fit it again"
        ) from error


def checked_model(contents: dict[str, Any], threads: int | None) -> Model:
    from ensemblekit.model_file import validate

    for name, cls in {"learner": Learner, "schema": Schema, "predictor": Predictor}.items():
        if not isinstance(contents.get(name), cls):
            raise ValueError(f"it holds no {name}")
    schema, width = contents["schema"], contents.pop("width")
    validate(contents, schema.columns)
    model = Model(**contents, threads=threads)
    if schema.classes is not None and width != (
        schema.n_targets if schema.n_targets > 1 else len(schema.classes)
    ):
        raise ValueError(f"its {width} outputs do not match its classes")
    if model._predict_blank_row().shape != (1, width):
        raise ValueError(f"it does not predict {width} values a row")
    return model
