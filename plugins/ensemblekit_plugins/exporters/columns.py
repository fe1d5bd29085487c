"""Models that add or recode columns. Trees compare the results, so they are exact to the bit."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived import Arithmetic, CalendarField, Derived, Lookup
from ensemblekit_plugins.derived.calendar import MOST_DAYS, WEEKDAY_OF_1970
from ensemblekit_plugins.derived.statistics import KEY_BASE
from ensemblekit_plugins.importers.recoded import LARGEST_ZERO, Recoded

_OPERATORS = {"+": "Add", "-": "Sub", "*": "Mul", "/": "Div"}


def _derived(graph: ek.Graph, model: Derived, features: ek.Tensor) -> ek.Tensor:
    added = (
        graph.call(column.compute, *(features.columns([source]) for source in column.sources))
        for column in model.columns
    )
    return graph.call(model.member.predict, graph.op("Concat", features, *added, axis=1))


def _arithmetic(graph: ek.Graph, it: Arithmetic, left: ek.Tensor, right: ek.Tensor) -> ek.Tensor:
    if it.operator == "/":
        right = graph.op("Where", right.equals(0), np.nan, right)
    return graph.op(_OPERATORS[it.operator], left, right)


def _lookup(graph: ek.Graph, column: Lookup, *sources: ek.Tensor) -> ek.Tensor:
    keys, *others = (graph.op("Where", it >= 0, it + 1, 0.0).astype(np.int64) for it in sources)
    for other in others:
        keys = graph.op("Add", graph.op("Mul", keys, KEY_BASE), other)
    return graph.looked_up(keys, column.keys, column.values, 0)


def _calendar(graph: ek.Graph, column: CalendarField, moments: ek.Tensor) -> ek.Tensor:
    is_known = graph.op("Abs", moments) < MOST_DAYS
    moments = graph.op("Where", is_known, moments, 0.0)
    days = graph.op("Floor", moments)
    if column.field == "hour":
        values = graph.op("Floor", (moments - days) * 1440 + 0.5) / 60
    elif column.field == "weekday":
        values = _remainder(graph, days + WEEKDAY_OF_1970, 7)
    else:
        values = _days_into(graph, days, {"day": "M8[M]", "day_of_year": "M8[Y]"}[column.field])
    return graph.op("Where", is_known, values, np.nan)


def _remainder(graph: ek.Graph, numbers: ek.Tensor, divisor: float) -> ek.Tensor:
    return numbers - graph.op("Floor", numbers / divisor) * divisor


def _days_into(graph: ek.Graph, days: ek.Tensor, period: str) -> ek.Tensor:
    """Days since the month or year began. The calendar repeats every 400 years."""
    start, end = np.array(["1970", "2370"], period)
    firsts = np.append(np.arange(start, end), end).astype("M8[D]").astype(np.float64)
    days = _remainder(graph, days, firsts[-1])
    nearest = graph.op("Round", days / np.diff(firsts).mean())
    since, since_earlier = (
        days - graph.op("Gather", firsts, it.astype(np.int64)) for it in (nearest, nearest - 1)
    )
    return graph.op("Where", since < 0, since_earlier, since)


def _recoded(graph: ek.Graph, model: Recoded, features: ek.Tensor) -> ek.Tensor:
    zeros, others = np.full(features.width, -1.0), np.full(features.width, np.nan)
    zeros[model.zero_is_missing], others[model.coded] = LARGEST_ZERO, model.other_codes
    numbers = graph.op("Where", graph.op("Abs", features) <= zeros, np.nan, features)
    whole = graph.op("Floor", features)
    codes = graph.op("Where", graph.op("Or", whole < 0, whole > others), others, whole)
    return graph.call(model.model.predict, graph.op("Where", np.isnan(others), numbers, codes))


CONVERTERS: ek.Converters = {
    Derived.predict: _derived,
    Arithmetic.compute: _arithmetic,
    Lookup.compute: _lookup,
    CalendarField.compute: _calendar,
    Recoded.predict: _recoded,
}
