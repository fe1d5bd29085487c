"""`Model.partial_dependence`: the mean prediction as one or two columns are set to each value."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import DataError, SpecError, suggest
from ensemblekit.explain.altering import column_of, predict_altered
from ensemblekit.explain.terms import Scale, by_output, decoded, scale_of
from ensemblekit.features import Column, Features
from ensemblekit.support.annotations import whole_number
from ensemblekit.tables import checks
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.sources import as_table
from ensemblekit.tables.values import is_missing

if TYPE_CHECKING:
    from ensemblekit.model import Model

MOST_PREDICTIONS = 2**28


@attrs.frozen(kw_only=True, eq=False)
class PartialDependence:
    """`grids` has the values tried for each of `feature_names`, and `average` an axis for each.

    A last axis is for `output_names`, if there are several. Of two classes, the second is shown.
    `individual` has each row's own curve, on a first axis.
    """

    feature_names: list[str]
    grids: list[Array]
    average: Floats
    individual: Floats
    output_names: list[str]
    scale: Scale


def partial_dependence(
    model: "Model",
    X: Any,
    columns: str | int | Sequence[str | int],
    *,
    grid: int | Sequence[Any] | Mapping[str, Sequence[Any]] = 20,
    max_rows: int | None = 2000,
    seed: int = 0,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
) -> PartialDependence:
    """The mean prediction for the rows of `X` with a column, or a pair, set to each value in turn.

    `grid` is the most values to try, which are then quantiles or the commonest levels; or it is the
    values themselves, by name for a pair. At most `max_rows` rows are drawn to average over.
    """
    schema, context = model.schema, model._context()
    places = _places(schema, columns)
    given: Any = {"sample_weight": sample_weight, "offset": offset, "exposure": exposure}
    data = schema.dataset(X, given, also=("sample_weight",))
    if not data.table.n_rows:
        raise DataError(f"{data.table.source} has 0 rows; give at least one")
    features, weights = schema.features(data, context), checks.weights_of(data)
    rows = np.arange(features.n_rows) if weights is None else np.flatnonzero(weights)
    grids = _grids(schema, features, rows, places, grid)
    if max_rows is not None and len(rows) > whole_number("max_rows", max_rows, 1):
        rng = np.random.default_rng(whole_number("seed", seed, 0))
        rows = np.sort(rng.choice(rows, max_rows, replace=False))
    if (count := len(rows) * math.prod(map(len, grids))) > MOST_PREDICTIONS:
        problem = f"needs {count:,} predictions, and the limit is {MOST_PREDICTIONS:,}"
        raise SpecError(f"{problem}; try fewer values, or lower max_rows", "grid")
    features = features.take(rows)

    def predict_at(point: tuple[Any, ...]) -> Floats:
        new = {at: np.full(len(rows), value) for at, value in zip(places, point, strict=True)}
        return predict_altered(model.predictor, features, new)

    answers = np.stack(context.map(predict_at, [*itertools.product(*grids)]), axis=1)
    individual, output_names = by_output(model, answers.reshape(len(rows), *map(len, grids), -1))
    chosen = [schema.columns[at] for at in places]
    return PartialDependence(
        feature_names=[column.name for column in chosen],
        grids=[decoded(schema, *pair) for pair in zip(chosen, grids, strict=True)],
        average=np.average(individual, 0, None if weights is None else weights[rows]),
        individual=individual,
        output_names=output_names,
        scale=scale_of(schema),
    )


def _places(schema: Schema, columns: Any) -> list[int]:
    listed = [columns] if np.ndim(columns) == 0 else [*columns]
    places = [_place(schema, column) for column in listed]
    if not 1 <= len(set(places)) == len(places) <= 2:
        raise SpecError(f"must be one column or two different ones, but is {listed}", "columns")
    return places


def _place(schema: Schema, column: Any) -> int:
    if (name := str(column)) in schema.names:
        return schema.names.index(name)
    if isinstance(column, int | np.integer) and abs(int(column) + 0.5) < len(schema.names):
        return int(column) % len(schema.names)
    remedy = schema.left_out.get(name) or suggest(name, schema.names)
    raise DataError(f"the model has no feature {column!r}; {remedy}")


def _grids(
    schema: Schema, features: Features, rows: Array, places: list[int], grid: Any
) -> list[Array]:
    columns = [schema.columns[at] for at in places]
    if np.ndim(grid) == 0 and not isinstance(grid, Mapping):
        count = whole_number("grid", grid, 2)
        return [
            _usual_values(column, column_of(features, at)[rows], count)
            for at, column in zip(places, columns, strict=True)
        ]
    names = [column.name for column in columns]
    by_name = grid if isinstance(grid, Mapping) else {names[0]: grid}
    if set(by_name) != set(names):
        raise SpecError(f"must map each of {', '.join(names)} to its values", "grid")
    return [_given_values(schema, column, by_name[column.name]) for column in columns]


def _usual_values(column: Column, cells: Array, count: int) -> Array:
    if column.levels is not None:
        return np.arange(min(count, len(column.levels)), dtype=np.float64)
    cells = cells[np.isfinite(cells)]
    if not len(cells):
        return np.array([np.nan])
    if len(distinct := np.unique(cells)) <= count:
        return distinct
    # The ends stop short of the outliers. A value that fills most of the column counts once.
    shares = (np.arange(count) + 0.5) / count
    found = np.unique(np.quantile(cells, shares, method="inverted_cdf"))
    if len(found) <= count // 2:
        more = np.quantile(distinct, shares[1::2], method="inverted_cdf")
        found = np.union1d(found, more)
    return found


def _given_values(schema: Schema, column: Column, cells: Any) -> Array:
    kind, spelling = schema.kind_of(column), schema.spellings.get(column.name)
    table = as_table({column.name: cells}, "grid")
    if not table.n_rows:
        raise SpecError(f"has no values for {column.name!r}; give at least one", "grid")
    values = table.column(column.name, "number" if kind == "empty" else kind, spelling)
    numbers = schema.encode(column, values).astype(np.float64)
    codes, distinct = values.coded()
    for code in codes[np.isnan(numbers) & (codes >= 0)] if column.levels else ():
        if not is_missing(distinct[code]):
            remedy = suggest(str(distinct[code]), column.levels or ())
            raise SpecError(f"{column.name!r} has no level {distinct[code]!r}; {remedy}", "grid")
    return numbers
