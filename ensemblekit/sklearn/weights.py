"""Weights that are not repeats: class weights, and the peers' meaning of `sample_weight`."""

from typing import Any, ClassVar

import attrs
import numpy as np
from sklearn.utils.class_weight import compute_class_weight

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import SpecError
from ensemblekit.features import TrainingFeatures
from ensemblekit.parts import part
from ensemblekit.predictors import Predictor
from ensemblekit.protocols import Extra, Learner
from ensemblekit.targets import Labels, Target, Task


@part()
class Reweighted(Learner):
    """Changes how much rows matter, but not how many they count as in `min_samples_leaf`.

    `exact` weights are used unscaled, and each row counts once. `factors` multiply the weights.
    Given `total_repeats`, rows count in proportion to their weights, and as that many in all.
    With `weighs_validation`, early stopping gives each class its factor too, as `ek.fit` does.
    """

    learner: Learner
    factors: Any
    exact: Any
    total_repeats: float | None
    weighs_validation: bool

    can_resume: ClassVar[bool] = True  # only the boosters pass a model to add to

    def implied_task(self) -> Task | None:
        return self.learner.implied_task()

    def uses(self, extra: Extra) -> bool:
        return self.learner.uses(extra)

    def fit(self, features: TrainingFeatures, target: Target, context: Context) -> Predictor:
        if self.factors is not None and self.weighs_validation:
            target = _with_validation_weighted(target.as_labels(), self.factors)
        if self.exact is not None:
            target = attrs.evolve(target, weights=self.exact, repeats=np.sign(self.exact))
        if self.factors is not None:
            weights = target.row_weights() * self.factors
            if not weights.any():
                raise SpecError("leaves no row with any weight; raise one", "class_weight")
            repeats = target.row_weights() if target.repeats is None else target.repeats
            target = attrs.evolve(target, weights=weights, repeats=repeats * (weights > 0))
        if self.total_repeats:
            shares = target.row_weights() / target.row_weights().sum()
            target = attrs.evolve(target, repeats=shares * self.total_repeats)
        return self.learner.fit(features, target, context)


def _with_validation_weighted(labels: Labels, factors: Floats) -> Labels:
    if labels.validation is None:
        return labels
    (features, given), counts = labels.validation, labels.row_weights() > 0
    by_class = np.zeros(labels.width)
    by_class[labels.y[counts]] = factors[counts]
    return attrs.evolve(labels, validation=(features, given.sampled(by_class[given.y])))


def class_factors(class_weight: Any, y: Array, weights: Floats | None) -> Floats | None:
    """The weight of each row's class."""
    if class_weight is None:
        return None
    if y.ndim == 2:
        raise SpecError("needs one class per row; use sample_weight instead", "class_weight")
    classes, codes = np.unique(y, return_inverse=True)
    try:
        with np.errstate(divide="ignore"):
            factors = compute_class_weight(
                class_weight, classes=classes, y=y, sample_weight=weights
            )
    except ValueError as error:
        raise SpecError(str(error), "class_weight") from None
    factors[np.bincount(codes, weights) == 0] = 0  # a weightless class cannot be balanced
    if not (np.isfinite(factors) & (factors >= 0)).all():
        raise SpecError(f"must be finite and at least 0, but is {class_weight}", "class_weight")
    return np.asarray(factors[codes], dtype=np.float64)
