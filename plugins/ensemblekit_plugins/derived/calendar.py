"""The cycles in a date, which splits on the date itself cannot carry into the future."""

from collections.abc import Sequence
from typing import Literal, get_args

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, Deriver, Proposal, column_of

type Field = Literal["hour", "weekday", "day", "day_of_year"]

MOST_DAYS = 2**31
WEEKDAY_OF_1970 = 3


@ek.fitted("calendar_column")
class CalendarField(DerivedColumn):
    """A field of a date, which is days since 1970 in UTC. All count from 0, weeks from Monday."""

    field: Field

    def compute(self, *sources: ek.Floats) -> ek.Floats:
        (moments,) = sources
        is_known = np.abs(moments) < MOST_DAYS
        moments = np.where(is_known, moments, 0.0)
        days = np.floor(moments)
        if self.field == "hour":
            values = np.floor((moments - days) * 1440 + 0.5) / 60  # to the minute
        elif self.field == "weekday":
            values = (days + WEEKDAY_OF_1970) % 7
        else:
            dates = days.astype(np.int64).view("M8[D]")
            firsts = dates.astype("M8[M]" if self.field == "day" else "M8[Y]")
            values = (dates - firsts).astype(np.int64)
        return np.where(is_known, values, np.nan)

    def name(self, *sources: str) -> str:
        return f"{self.field}({sources[0]})"


@ek.part("calendar")
class Calendar(Deriver):
    """The hour, the weekday, and the day of the month and of the year, of each date column."""

    def propose(
        self, features: ek.Features, ranking: Sequence[int], n_scores: int
    ) -> Sequence[Proposal]:
        return [
            CalendarField(sources=(place,), field=field)
            for place in ranking
            if features.columns[place].is_date
            for field in get_args(Field.__value__)
            if field != "hour" or (column_of(features, place) % 1 > 0).any()
        ]
