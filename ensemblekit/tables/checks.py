"""Checking the columns that are not features: the target, weights, offsets and groups."""

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.errors import DataError
from ensemblekit.tables.dataset import Dataset, Given
from ensemblekit.tables.levels import LevelIndex, level_weights
from ensemblekit.tables.pooling import with_all_cells
from ensemblekit.tables.values import Values, cell_totals, distinct_numbers, level_of
from ensemblekit.targets import Task

MAX_CLASSES = 1000
_MOST_FRACTIONAL_CLASSES = 30
_MOST_DOUBTFUL_VALUES = 30
_MOST_TYPED_CLASSES = 30
_TINY_TARGET, _HUGE_TARGET = 1e-120, 1e120

type _Faults = tuple[int, int, str, str]
"""How many rows are wrong, of how many, and the first one's problem and place."""


def refuse_rows(given: Given, is_wrong: Array, problem: str, remedy: str) -> None:
    rows, first = np.zeros(0, int), ("", "")
    if is_wrong.any():
        rows = np.flatnonzero(is_wrong.reshape(len(is_wrong), -1).any(axis=1))
        first = problem, given.table.place(rows[0])
    own = len(rows), len(is_wrong), *first
    n_wrong, n_rows, problem, place = given.table.share.combine(own, _join_faults)
    if n_wrong:
        raise DataError(
            f"{given} is {problem} in {n_wrong} of {n_rows} rows, first in {place}; {remedy}"
        )


def _join_faults(earlier: _Faults, later: _Faults) -> _Faults:
    return earlier[0] + later[0], earlier[1] + later[1], *(earlier if earlier[0] else later)[2:]


def finite_numbers(given: Given) -> Floats:
    """(rows,) for one column, else (rows, columns)."""
    columns = [given.table.column(name, "number").numbers() for name in given.names]
    stacked = columns[0] if len(columns) == 1 else np.column_stack(columns)
    # Always a copy: kernels compile anew for read-only arrays, and the caller's must not change.
    numbers = np.array(stacked, dtype=np.float64, order="C")
    refuse_rows(given, ~np.isfinite(numbers), "missing or infinite", "fill or drop those rows")
    return numbers


def refuse_extreme_scale(given: Given, y: Floats) -> None:
    """Learners add up squares of the target, which would overflow or vanish."""
    largest = given.table.share.combine(max(y.max(), -y.min()), max)
    if largest > _HUGE_TARGET:
        remedy = "drop those rows if that stands for a missing value, or scale the target down"
        refuse_rows(given, np.abs(y) > _HUGE_TARGET, f"beyond {_HUGE_TARGET:g}", remedy)
    if 0 < largest < _TINY_TARGET:
        raise DataError(f"{given} is within {_TINY_TARGET:g} of zero in every row; scale it up")


def _single(given: Given) -> Given:
    if len(given.names) != 1:
        raise DataError(f"{given} has {len(given.names)} columns; give one value a row")
    return given


def weights_of(data: Dataset) -> Floats | None:
    """Weights count as repeats. Those whose positive mean is below 1 are scaled up to it."""
    if (given := data.given.get("sample_weight")) is None:
        return None
    weights = finite_numbers(_single(given))
    refuse_rows(given, weights < 0, "negative", "a weight must be zero or more")
    share = given.table.share
    n_counted, n_rows = share.combine(np.array([np.count_nonzero(weights), len(weights)]), np.add)
    if not n_counted:
        raise DataError(f"{given} is zero in all {n_rows} rows; give some rows a weight")
    with np.errstate(over="ignore"):
        mean = share.sums(weights)[0] / n_counted
    if not np.isfinite(mean):
        raise DataError(f"{given} adds up to more than a float can hold; scale the weights down")
    return weights / mean if mean < 1 else weights


def offset_of(data: Dataset) -> Floats | None:
    if given := data.given.get("offset"):
        return finite_numbers(given)
    if given := data.given.get("exposure"):
        exposure = finite_numbers(_single(given))
        refuse_rows(given, exposure <= 0, "zero or negative", "drop the rows with no exposure")
        return np.log(exposure)
    return None


def groups_of(data: Dataset) -> Integers | None:
    """Codes from zero, in the order in which the groups first appear."""
    if (given := data.given.get("group")) is None:
        return None
    values = _single(given).table.column(given.names[0], "category")
    codes, distinct = values.coded()
    levels = level_weights(distinct, cell_totals(codes, len(distinct)))
    codes = LevelIndex(list(levels)).codes(Values(values.kind, codes, distinct))
    refuse_rows(given, codes < 0, "missing", "give every row a group")
    _, first_rows = np.unique(codes, return_index=True)
    return first_rows.argsort().argsort().astype(np.int32)[codes]


def target_values(data: Dataset) -> Values:
    """A target of one column, as text if it is listed as categorical."""
    given = data.given["y"]
    is_listed = given.by_name and given.names[0] in data.categorical
    values = given.table.column(given.names[0], "category" if is_listed else None)
    if values.kind == "date":
        raise DataError(f"{given} holds dates; convert them to numbers or to text")
    return values


def infer_task(data: Dataset, weights: Floats | None) -> Task:
    """Text, booleans and two values mean classes. A few whole numbers could mean either."""
    given, values, share = data.given["y"], target_values(data), data.table.share
    if len(given.names) > 1:
        are_labels = bool(np.isin(finite_numbers(given), (0, 1)).all())
        return "classification" if share.combine(are_labels, operator.and_) else "regression"
    if values.kind != "number" or set(data.names("y")) & set(data.categorical):
        return "classification"
    numbers = finite_numbers(given)
    numbers = numbers if weights is None else numbers[weights > 0]
    distinct = np.unique(numbers[:4096])
    if len(distinct) <= _MOST_DOUBTFUL_VALUES:
        distinct, _ = distinct_numbers(numbers)
    distinct = share.combine(distinct[: _MOST_DOUBTFUL_VALUES + 1], np.union1d)
    if len(distinct) == 2:
        return "classification"
    if 2 < len(distinct) <= _MOST_DOUBTFUL_VALUES and (distinct % 1 == 0).all():
        raise DataError(
            f"{given} holds {len(distinct)} different whole numbers, which could be classes or "
            'amounts; say which with task="classification" or task="regression" (--task)'
        )
    return "regression"


def classes_of(given: Given, values: Values, weights: Floats | None) -> tuple[Any, ...]:
    """The labels of the rows that count, sorted and as they were given."""
    share = given.table.share
    codes, distinct = with_all_cells([values], [str(given)], share)[0].coded()
    counted = codes if weights is None else codes[weights > 0]
    levels = level_weights(distinct, share.combine(cell_totals(counted, len(distinct)), np.add))
    if len(levels) > MAX_CLASSES:
        raise DataError(
            f"{given} has {len(levels)} classes, past the limit of {MAX_CLASSES}; "
            'merge rare classes or, if it holds amounts, use task="regression"'
        )
    cells = [cell.item() if isinstance(cell, np.generic) else cell for cell in distinct]
    if len(levels) > _MOST_FRACTIONAL_CLASSES and any(
        isinstance(cell, float) and cell % 1 > 0 for cell in cells
    ):
        raise DataError(
            f"{given} has {len(levels)} different values, with fractions, so it holds amounts and "
            'not classes; use task="regression" and settings for numbers, or give it as text'
        )
    labels = {level: cell for cell in reversed(cells) if (level := level_of(cell)) in levels}
    types = set(map(type, labels.values()))
    return tuple(
        sorted(labels.values() if types == {str} or types <= {int, float, bool} else levels)
    )


def refuse_mixed_case(given: Given, values: Values, classes: Sequence[Any]) -> None:
    """Yes and YES are likelier one class typed twice than two. Many classes may be letters."""
    spellings: dict[str, str] = {}
    for label in classes if len(classes) <= _MOST_TYPED_CLASSES else ():
        if (
            isinstance(label, str)
            and (first := spellings.setdefault(label.casefold(), label)) != label
        ):
            remedy = "spell each class one way, or list the column as categorical to keep both"
            is_other = LevelIndex([str(level_of(label))]).codes(values) == 0
            refuse_rows(given, is_other, f"{label!r} and not {first!r}", remedy)


def class_codes(
    given: Given, values: Values, classes: Sequence[Any], weights: Floats | None
) -> Integers:
    codes, distinct = values.coded()
    is_gap = [level_of(cell) is None or cell in (np.inf, -np.inf) for cell in distinct]
    refuse_rows(given, np.array([*is_gap, True])[codes], "missing or infinite", "drop those rows")
    index = LevelIndex([str(level_of(label)) for label in classes])
    y = index.codes(Values(values.kind, codes, distinct))
    is_unknown = y < 0 if weights is None else (y < 0) & (weights > 0)
    example = distinct[codes[is_unknown.argmax()]]
    problem = f"a class that the model has not seen, such as {example!r},"
    refuse_rows(given, is_unknown, problem, "correct or drop those rows")
    return np.maximum(y, 0)


def label_matrix(given: Given) -> Floats:
    y = finite_numbers(given)
    remedy = 'several target columns are 0/1 labels, or else numbers with task="regression"'
    refuse_rows(given, (y != 0) & (y != 1), "neither 0 nor 1", remedy)
    return y
