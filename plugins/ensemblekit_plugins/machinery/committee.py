"""Members that each answer the whole question, and a combiner. Bagging and AdaBoost fit one."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Self

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery import explainers
from ensemblekit_plugins.machinery.members import Ensemble, summed, width_of

_MOST_ANSWERS = 2**18


def is_sum(combiner: ek.Combiner, width: int) -> bool:
    return combiner.summand(np.zeros((1, width))) is not None


def picks_one_class(labels: ek.Labels) -> bool:
    return labels.task == "classification" and labels.y.ndim == 1


def as_probabilities(shares: ek.Floats) -> ek.Floats:
    """Scale rows to add up to one, which the medians of probabilities, for one, do not."""
    shares = np.where(shares.any(axis=1, keepdims=True), shares, 1.0)
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))


def refuse_learned(combiner: ek.Combiner | None) -> None:
    if isinstance(combiner, ek.LearnedCombiner):
        raise ek.SpecError(
            "learns a part for each member, but these members are drawn anew in every fit; "
            'use it in type = "combined", which may hold this ensemble',
            "combiner",
        )


def common_width(members: Sequence[ek.Predictor], features: ek.Features) -> int:
    widths = {width_of(member, features.columns) for member in members}
    if len(widths) > 1:
        raise ek.SpecError(f"predict {sorted(widths)} columns; choose ones that agree", "learners")
    return widths.pop()


class Tally:
    """The combined answer of a growing committee."""

    def __init__(self, combiner: ek.Combiner) -> None:
        self._combiner = combiner
        self._sum: ek.Floats | float = 0.0
        self._answers: list[ek.Floats] = []
        self.weights: list[float] = []

    def add(self, answers: ek.Floats, weight: float) -> None:
        self.weights.append(weight)
        if (summand := self._combiner.summand(answers)) is None:
            self._answers.append(answers)
        else:
            self._sum = self._sum + weight * summand

    def combined(self) -> ek.Floats:
        if self._answers:
            return self._combiner.combine(np.stack(self._answers), np.array(self.weights))
        return np.asarray(self._sum / np.cumsum(self.weights)[-1])


@ek.fitted("committee_model")
class Committee(Ensemble):
    """Weighted members and their combiner."""

    weights: ek.Floats
    combiner: ek.Combiner
    width: int
    for_classes: bool

    @classmethod
    def of(
        cls,
        members: Sequence[ek.Predictor],
        weights: ek.Floats,
        combiner: ek.Combiner,
        features: ek.Features,
        labels: ek.Labels,
        findings: dict[str, Any] | None = None,
    ) -> Self:
        return cls(
            members=tuple(members),
            weights=weights,
            combiner=combiner,
            width=common_width(members, features),
            for_classes=picks_one_class(labels),
            findings=findings or {},
        )

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.finish(self._combined(features), self.total_weight)

    def only_adds(self) -> bool:
        return self._is_sum

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        tally = Tally(self.combiner)
        for member, weight in zip(self.members, self.weights, strict=True):
            tally.add(member.predict_all(features, context), weight)
            yield self.finish(tally.combined(), sum(tally.weights))

    def importances(self, n_columns: int) -> ek.Floats:
        """Each member's say is its weight, whatever the scale of its own figures."""
        each = np.array([member.importances(n_columns) for member in self.members])
        totals = each.sum(axis=1, keepdims=True)
        shares = each / np.where(totals > 0, totals, 1.0)
        return np.asarray(np.average(shares, axis=0, weights=self.weights) * totals.mean())

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        members, weights = self.members, self.weights
        return explainers.of_committee(members, weights, self.combiner, self.width, owners)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if {width_of(member, columns) for member in self.members} != {self.width}:
            raise ValueError(f"it needs members that all predict {self.width} columns")
        positive = np.isfinite(self.weights) & (self.weights > 0)
        if self.weights.shape != (len(self.members),) or not positive.all():
            raise ValueError("it needs one positive weight per member")

    def finish(self, combined: ek.Floats, total_weight: float) -> ek.Floats:
        return as_probabilities(combined) if self.for_classes and not self._is_sum else combined

    @functools.cached_property
    def _is_sum(self) -> bool:
        return is_sum(self.combiner, self.width)

    @functools.cached_property
    def total_weight(self) -> float:
        return float(self.weights.cumsum()[-1])  # in the members' order, so no share exceeds one

    @functools.cached_property
    def _combined(self) -> Callable[[ek.Features], ek.Floats]:
        terms = self._is_sum and explainers.leaf_terms(self.members, self.weights, self.combiner)
        if not terms:
            return self._from_answers
        total = summed(terms, [0] * len(terms), np.zeros(self.width))
        total_weight = np.array(self.total_weight)  # NumPy would convert it on every call
        return lambda features: total(features) / total_weight

    @functools.cached_property
    def _side_by_side(self) -> Callable[[ek.Features], ek.Floats]:
        width = len(self.members) * self.width
        return summed(self.members, range(0, width, self.width), np.zeros(width))

    def _from_answers(self, features: ek.Features) -> ek.Floats:
        count, n_rows = len(self.members), features.n_rows
        if n_rows > (size := max(256, _MOST_ANSWERS // (count * self.width))):
            blocks = (features.take(slice(at, at + size)) for at in range(0, n_rows, size))
            return np.concatenate([*map(self._from_answers, blocks)])
        answers = self._side_by_side(features).reshape(n_rows, count, self.width)
        if (summands := self.combiner.summand(answers.reshape(-1, self.width))) is None:
            return self.combiner.combine(answers.swapaxes(0, 1), self.weights)
        terms = summands.reshape(answers.shape) * self.weights[:, None]
        # Unlike `sum`, this adds in order whatever the shape, so a row rounds as in a batch.
        return np.add.accumulate(terms, axis=1)[:, -1] / self.total_weight


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Committee]
