"""The `class_weight` setting, which every ensemble has."""

from typing import Any, Literal

import attrs
import numpy as np

import ensemblekit as ek


@ek.part()
class ClassWeighted(ek.Learner):
    """Changes how much a class's rows matter, but not how many they are in `min_samples_leaf`."""

    class_weight: Literal["balanced"] | dict[str | bool | int | float, float] | None = ek.setting(
        default=None,
        above=0,
        doc="A factor by class, 1 if not named; or balanced, for the same total in each class.",
    )

    def __attrs_post_init__(self) -> None:
        if self.implied_task() == "regression" and self.class_weight:
            raise ek.SpecError("is for classes, but the model is for numbers", "class_weight")

    def with_class_weights(self, labels: ek.Labels) -> ek.Labels:
        """The labels, and their validation rows, so that stopping judges what is being learned."""
        if not self.class_weight:
            return labels
        if labels.n_classes is None or labels.y.ndim == 2:
            raise ek.SpecError("needs one class per row; use sample_weight instead", "class_weight")
        if isinstance(self.class_weight, dict):
            factors = _by_name(self.class_weight, labels)
        else:
            totals = labels.share.sums(labels.row_weights(), labels.y, labels.n_classes)
            factors = totals[totals > 0].mean() / np.where(totals > 0, totals, totals.sum())
        return _weighted(labels, factors)


def _weighted(labels: ek.Labels, factors: ek.Floats) -> ek.Labels:
    given = labels.validation
    return attrs.evolve(
        labels,
        weights=labels.row_weights() * factors[labels.y],
        repeats=labels.row_weights() if labels.repeats is None else labels.repeats,
        validation=(given[0], _weighted(given[1], factors)) if given else None,
    )


def _by_name(weights: dict[Any, float], labels: ek.Labels) -> ek.Floats:
    classes = labels.classes or tuple(range(labels.width))
    factors = np.ones(len(classes))
    for key, factor in weights.items():
        codes = [code for code, label in enumerate(classes) if _is_named(label, key)]
        if not codes:
            remedy = ek.suggest(str(key), map(str, classes))
            raise ek.SpecError(f"{key!r} is not a class; {remedy}", "class_weight")
        factors[codes] = factor
    return factors


def _is_named(label: bool | float | str, key: Any) -> bool:
    """TOML's keys are always text, so "1" must find 1.0, and "true" True."""
    if isinstance(label, str):
        return label == str(key)
    spellings = {str(label), str(float(label)), str(float(label)).removesuffix(".0")}
    return bool(key == label) or str(key).title() in spellings
