"""A fitted booster: starting scores, members that add to them, and the loss's inverse link."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery import explainers
from ensemblekit_plugins.machinery.members import Ensemble, summed, width_of


@ek.fitted("boosted_model")
class Boosted(Ensemble):
    """A round is a member per score, or one for all. The learning rate is inside the members."""

    start: ek.Floats
    loss: ek.Loss
    has_offset: bool

    def predict(self, features: ek.Features) -> ek.Floats:
        scores = self._summed(features)
        if self.has_offset:
            scores += _offset_of(features)
        return self.loss.inverse_link(scores)

    @classmethod
    def summed(
        cls, members: Sequence[ek.Predictor], first_columns: Sequence[int], start: ek.Floats
    ) -> Callable[[ek.Features], ek.Floats]:
        """Like boosters side by side, as in a committee, share one pass and one link."""
        boosters, count = cast(Sequence[Boosted], members), len(members)
        loss, n_scores = boosters[0].loss, len(boosters[0].start)
        width = loss.inverse_link(np.zeros((1, n_scores))).shape[1]
        kinds = [(it.loss, len(it.start), it.has_offset) for it in boosters]
        are_side_by_side = [*first_columns, len(start)] == [*range(0, (count + 1) * width, width)]
        if kinds != [(loss, n_scores, False)] * count or not are_side_by_side or start.any():
            return super().summed(members, first_columns, start)
        scores = summed(
            [member for it in boosters for member in it.members],
            [
                at * n_scores + first
                for at, it in enumerate(boosters)
                for first in it._first_columns
            ],
            np.concatenate([it.start for it in boosters]),
        )
        shape = -1, len(start)
        return lambda rows: loss.inverse_link(scores(rows).reshape(-1, n_scores)).reshape(shape)

    def only_adds(self) -> bool:
        return True

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        scores = np.tile(self.start, (features.n_rows, 1))
        offset = _offset_of(features) if self.has_offset else 0.0
        for members in self.rounds:
            scores += np.hstack([member.predict_all(features, context) for member in members])
            yield self.loss.inverse_link(scores + offset)

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        start = self.start
        scores = explainers.of_sum(self.members, self._first_columns, start, owners)
        return explainers.of_scores(scores, self.loss.inverse_link, len(start), self.has_offset)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if self.start.ndim != 1 or not len(self.start) or not np.isfinite(self.start).all():
            raise ValueError("the starting scores are not a row of finite numbers")
        widths = [width_of(member, columns) for member in self.members]
        fits = widths == [*map(_n_scores, self.members)] and widths
        if not fits or any(sum(map(_n_scores, it)) != len(self.start) for it in self.rounds):
            raise ValueError("each round needs members with one column per score")

    @property
    def rounds(self) -> list[Sequence[ek.Predictor]]:
        columns = self._first_columns
        firsts = [place for place, column in enumerate(columns) if column == 0]
        return [self.members[at:end] for at, end in itertools.pairwise([*firsts, len(columns)])]

    @functools.cached_property
    def _summed(self) -> Callable[[ek.Features], ek.Floats]:
        return summed(self.members, self._first_columns, self.start)

    @property
    def _first_columns(self) -> list[int]:
        return first_columns(self.members, len(self.start))


def first_columns(members: Sequence[ek.Predictor], n_scores: int) -> list[int]:
    """The first score that each member of whole rounds adds to."""
    before = itertools.accumulate(map(_n_scores, members[:-1]), initial=0)
    return [count % n_scores for count in before]


def _n_scores(member: ek.Predictor) -> int:
    return int(member.leaf_values.shape[1]) if isinstance(member, ek.LeafPredictor) else 1


def scaled(member: ek.Predictor, factor: float) -> ek.Predictor:
    if factor == 1:
        return member
    if isinstance(member, ek.LeafPredictor):
        return member.with_leaf_values(member.leaf_values * factor)
    return Scaled(member=member, factor=float(factor), limit=None)


def _offset_of(features: ek.Features) -> ek.Floats:
    if features.offset is None:
        raise ek.DataError("offset: the model was trained with one; give it at prediction too")
    return features.offset[:, None] if features.offset.ndim == 1 else features.offset


@ek.fitted("scaled_model")
class Scaled(ek.Predictor):
    """A member without leaves, times its step, and held within `limit` if there is one."""

    member: ek.Predictor
    factor: float
    limit: float | None

    def scale(self, answers: ek.Floats) -> ek.Floats:
        scaled = answers * self.factor
        return scaled if self.limit is None else scaled.clip(-self.limit, self.limit)

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.scale(self.member.predict(features))

    def inner(self) -> Sequence[ek.Predictor]:
        return (self.member,)

    def importances(self, n_columns: int) -> ek.Floats:
        return self.member.importances(n_columns) * (self.factor != 0)

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        is_linear = self.limit is None
        return explainers.scaled(self.member.explainer(owners), self.factor) if is_linear else None

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return f"{self.factor:g} times {self.member.describe(columns)}"
