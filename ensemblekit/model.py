"""A fitted model: a predictor, with what turns a user's data into its features and back."""

from collections.abc import Iterator
from typing import Any

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.features import Column, Features
from ensemblekit.predictors import Predictor
from ensemblekit.protocols import Learner
from ensemblekit.targets import Task
from ensemblekit.threads import available_threads


def as_matrix(X: Any) -> Any:
    if hasattr(X, "tocsr"):
        return X.tocsr()
    matrix = np.asarray(X)
    return matrix if matrix.dtype in (np.float32, np.float64) else matrix.astype(np.float64)


@attrs.define(eq=False, kw_only=True)
class Model:
    """What `ek.fit` returns."""

    learner: Learner
    predictor: Predictor
    columns: tuple[Column, ...]
    classes: Array | None
    threads: int | None = None

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @property
    def facts(self) -> dict[str, Any]:
        return self.predictor.facts()

    @property
    def feature_importances(self) -> dict[str, float]:
        raw = self.predictor.importances(len(self.columns))
        return {c.name: float(s) for c, s in zip(self.columns, raw / (raw.sum() or 1), strict=True)}

    def predict(self, X: Any, *, offset: Any = None) -> Array:
        return self._decide(self.predict_proba(X, offset=offset))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        return self.predictor.predict_all(*self._inputs(X, offset))

    def staged_predict(self, X: Any, *, offset: Any = None) -> Iterator[Array]:
        return map(self._decide, self.staged_predict_proba(X, offset=offset))

    def staged_predict_proba(self, X: Any, *, offset: Any = None) -> Iterator[Floats]:
        return self.predictor.stages(*self._inputs(X, offset))

    def _inputs(self, X: Any, offset: Any) -> tuple[Features, Context]:
        context = Context(threads=self.threads or available_threads())
        return Features(as_matrix(X), self.columns, offset), context

    def _decide(self, scores: Floats) -> Array:
        if self.classes is not None:
            return np.asarray(self.classes[scores.argmax(axis=1)])
        return scores[:, 0] if scores.shape[1] == 1 else scores
