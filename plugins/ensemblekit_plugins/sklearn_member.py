"""Any scikit-learn estimator as a member. It works from Python only, and cannot be saved."""

from collections.abc import Sequence
from typing import Any, NoReturn, Self

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery.members import Constant

_MOST_LEVELS = 255


@ek.part("sklearn")
class Sklearn(ek.Learner):
    """A scikit-learn estimator, in Python. One that is given as a learner is wrapped in this."""

    estimator: Any = ek.setting(doc="An unfitted classifier, regressor or pipeline.")

    @classmethod
    def wrapping(cls, value: Any) -> Self | None:
        return cls(estimator=value) if _is_estimator(value) else None

    def __attrs_post_init__(self) -> None:
        if not _is_estimator(self.estimator):
            raise ek.SpecError(
                "must be a scikit-learn estimator, such as Ridge(); only Python can give one",
                "estimator",
            )

    def to_table(self) -> NoReturn:
        raise ek.ModelFileError(
            f"scikit-learn's {type(self.estimator).__name__} could be stored only as a pickle, "
            "which runs code when it is loaded; use built-in members, or pickle the model yourself"
        )

    def implied_task(self) -> ek.Task:
        from sklearn.base import is_classifier

        return "classification" if is_classifier(self.estimator) else "regression"

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels, name = target.as_labels(), type(self.estimator).__name__
        if labels.task != self.implied_task() or (labels.n_classes and labels.y.ndim == 2):
            raise ek.DataError(f"{name} cannot fit this target; choose an estimator that suits it")
        estimator, rng = self._seeded(context), context.rng()
        rows, options = _weighted_rows(estimator, labels.row_weights(), rng)
        if labels.n_classes and not np.ptp(labels.y[rows]):  # most estimators refuse one class
            return Constant.prior(labels)
        try:
            estimator.fit(_as_numbers(features.take(rows)), labels.y[rows], **options)
        except (ValueError, TypeError) as error:
            raise ek.DataError(f"scikit-learn's {name} refused the fit: {error}") from error
        return SklearnModel(estimator=estimator, n_classes=labels.n_classes)

    def _seeded(self, context: ek.Context) -> Any:
        from sklearn.base import clone

        given = self.estimator.get_params()
        unset = [key for key in given if key.endswith("random_state") and given[key] is None]
        return clone(self.estimator).set_params(**dict.fromkeys(unset, context.seed % 2**32))


def _is_estimator(value: Any) -> bool:
    methods = ("fit", "predict", "get_params", "__sklearn_tags__")
    return not isinstance(value, type) and all(hasattr(value, name) for name in methods)


def _weighted_rows(
    estimator: Any, weights: ek.Floats, rng: np.random.Generator
) -> tuple[ek.Integers, dict[str, ek.Floats]]:
    """The rows to fit, and their weights. An estimator that takes none gets rows repeated."""
    from sklearn.utils.validation import has_fit_parameter

    rows = np.flatnonzero(weights)
    weights = weights[rows]
    if (weights == 1).all():
        return rows, {}
    if has_fit_parameter(estimator, "sample_weight"):
        return rows, {"sample_weight": weights}
    # Whole repeats are exact. Otherwise each row gets its share of the draws, rounded by chance.
    if (weights % 1).any() or weights.mean() > 10:
        ends = np.floor(weights.cumsum() / weights.mean() + rng.random())
        weights = np.diff(ends, prepend=0)
    return rows.repeat(weights.astype(np.intp)), {}


def _as_numbers(features: ek.Features) -> Any:
    """Each category becomes a flag for each of its commonest levels: its codes have no order."""
    if all(column.levels is None for column in features.columns):
        return features.values
    pieces = [
        values if it.levels is None else values[:, None] == np.arange(len(it.levels))[:_MOST_LEVELS]
        for it, values in zip(features.columns, features.matrix.T, strict=True)
    ]
    return np.column_stack(pieces).astype(np.float64)


@ek.fitted("sklearn_model")
class SklearnModel(ek.Predictor):
    estimator: Any
    n_classes: int | None

    def predict(self, features: ek.Features) -> ek.Floats:
        try:
            return self._answers(_as_numbers(features), features.n_rows)
        except (ValueError, TypeError) as error:
            name = type(self.estimator).__name__
            raise ek.DataError(f"scikit-learn's {name} refused the rows: {error}") from error

    def _answers(self, X: Any, n_rows: int) -> ek.Floats:
        if self.n_classes is None:
            return np.array(self.estimator.predict(X), np.float64).reshape(n_rows, -1)
        probabilities = np.zeros((n_rows, self.n_classes))
        if hasattr(self.estimator, "predict_proba"):
            probabilities[:, self.estimator.classes_] = self.estimator.predict_proba(X)
        else:
            probabilities[np.arange(n_rows), self.estimator.predict(X)] = 1.0
        return probabilities

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return repr(self.estimator)


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Sklearn, SklearnModel]
