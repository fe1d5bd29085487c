"""A fitted booster: starting scores, members that add to them, and the loss's inverse link."""

import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.members import Ensemble, summed, width_of


@ek.fitted("boosted_model")
class Boosted(Ensemble):
    """Each round has one member per score, in order. The learning rate is inside the members."""

    start: ek.Floats
    loss: ek.Loss
    has_offset: bool

    def predict(self, features: ek.Features) -> ek.Floats:
        scores = self._summed(features)
        if self.has_offset:
            scores += _offset_of(features)
        return self.loss.inverse_link(scores)

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        scores = np.tile(self.start, (features.n_rows, 1))
        offset = _offset_of(features) if self.has_offset else 0.0
        for first in range(0, len(self.members), len(self.start)):
            members = self.members[first : first + len(self.start)]
            scores += np.hstack([member.predict_all(features, context) for member in members])
            yield self.loss.inverse_link(scores + offset)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if self.start.ndim != 1 or not len(self.start) or not np.isfinite(self.start).all():
            raise ValueError("the starting scores are not a row of finite numbers")
        widths = {width_of(member, columns) for member in self.members}
        if widths != {1} or len(self.members) % len(self.start):
            raise ValueError("each round needs one single-column member per score")

    @functools.cached_property
    def _summed(self) -> Callable[[ek.Features], ek.Floats]:
        columns = [place % len(self.start) for place in range(len(self.members))]
        return summed(self.members, columns, self.start)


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

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return f"{self.factor:g} times {self.member.describe(columns)}"
