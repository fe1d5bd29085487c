"""scikit-learn's conventions around `ek.fit`. A subclass says which spec its arguments mean."""

import dataclasses
from collections.abc import Iterator
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Progress
from ensemblekit.errors import SpecError, suggest
from ensemblekit.fitting import fit
from ensemblekit.model import Model
from ensemblekit.sklearn import inputs
from ensemblekit.sklearn.weights import Reweighted, class_factors
from ensemblekit.specs import Spec
from ensemblekit.tables.table import Table
from ensemblekit.targets import Task


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def arguments[C: type](cls: C) -> C:
    """Make a class's annotated attributes, and its bases', the arguments of its constructor."""
    dataclasses.dataclass(kw_only=True, eq=False, repr=False)(cls)
    return cls


class UnsupportedArgumentError(SpecError, TypeError):
    """An argument that a namesake may have, but that would have no effect here."""


@arguments
class Estimator(BaseEstimator):
    """After `fit`, `model_` is the `ek.Model`."""

    n_jobs: int | None = None
    random_state: Any = None

    _task: ClassVar[Task]
    _weighs_like_ek_fit: ClassVar[bool]

    def __new__(cls, *_: Any, **given: Any) -> Self:
        known = cls._get_param_names()
        for name in given:
            if name not in known:
                problem = f"is not supported by ensemblekit's {cls.__name__}"
                raise UnsupportedArgumentError(f"{problem}; {suggest(name, known)}", name)
        return object.__new__(cls)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def _spec(self, table: Table, y: Array) -> Spec:
        """What the arguments mean for this training table."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        return self._fit(X, y, sample_weight)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **extras: Any) -> Self:
        self.__dict__.pop("model_", None)  # so that a failed fit leaves no stale model
        y, table = inputs.target(self, y), inputs.training_table(self, X)
        weights = inputs.weights(sample_weight, y)
        learner, roles = self._spec(table, y)
        reweighted = Reweighted(
            learner=learner,
            factors=class_factors(self._class_weight(y), y, weights),
            exact=None if self._weighs_like_ek_fit else weights,
            total_repeats=self._total_repeats(),
            weighs_validation=self._weighs_like_ek_fit,
        )
        model = fit(
            {"model": reweighted, "data": roles.to_table()},
            table,
            y,
            task=self._task,
            sample_weight=weights,
            seed=self._seed(),
            threads=self._threads(),
            progress=self._progress(),
            **extras,
        )
        model.learner = learner
        self.model_, self._columns = model, table.names
        self._finish(y)
        return self

    def _class_weight(self, y: Array) -> Any:
        return getattr(self, "class_weight", None)

    def _total_repeats(self) -> float | None:
        return None

    def _seed(self) -> int:
        return inputs.seed(self.random_state)

    def _threads(self) -> int | None:
        return inputs.threads(self.n_jobs)

    def _progress(self) -> Progress | None:
        return None

    def _finish(self, y: Array) -> None:
        """Set the fitted attributes."""

    def _fitted(self) -> Model:
        check_is_fitted(self, "model_")
        self.model_.threads = self._threads()
        return self.model_

    def predict(self, X: Any) -> Array:
        return self._fitted().predict(inputs.rows(self, X))

    def staged_predict(self, X: Any) -> Iterator[Array]:
        """`predict` after each round."""
        return self._fitted().staged_predict(inputs.rows(self, X))

    @property
    def feature_importances_(self) -> Floats:
        """A share for each column of X. One that was left out has none."""
        shares = self._fitted().feature_importances
        return np.array([shares.get(name, 0.0) for name in self._columns])


class Regressor(RegressorMixin, Estimator):
    _task: ClassVar[Task] = "regression"

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


class Classifier(ClassifierMixin, Estimator):
    _task: ClassVar[Task] = "classification"
    _is_multi_label: ClassVar[bool] = False

    classes_: Any

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = self._is_multi_label
        return tags

    def _finish(self, y: Array) -> None:
        super()._finish(y)
        assert self.model_.classes is not None
        self.model_.classes = self.model_.classes.astype(y.dtype)
        self.classes_ = np.unique(y) if y.ndim == 1 else np.arange(y.shape[1])
        self.n_classes_ = len(self.classes_)

    def _for_all_classes(self, probabilities: Floats) -> Floats:
        """The model knows only the classes that had some weight."""
        if probabilities.shape[1] == self.n_classes_:
            return probabilities
        widened = np.zeros((len(probabilities), self.n_classes_))
        widened[:, np.isin(self.classes_, np.asarray(self.model_.classes))] = probabilities
        return widened

    def predict_proba(self, X: Any) -> Floats:
        return self._for_all_classes(self._fitted().predict_proba(inputs.rows(self, X)))

    def predict_log_proba(self, X: Any) -> Floats:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def staged_predict_proba(self, X: Any) -> Iterator[Floats]:
        """`predict_proba` after each round."""
        return map(self._for_all_classes, self._fitted().staged_predict_proba(inputs.rows(self, X)))
