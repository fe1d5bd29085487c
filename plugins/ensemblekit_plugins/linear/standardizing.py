"""Scaling numeric columns to unit spread, in place, in a few passes over the rows."""

from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.kernels.primitives import at
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.linear.model import AS_IF_INFINITE, Cells, cells_of

_ROUNDING = 1e-12


def standardize(numbers: Any, counts: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
    """Return each column's mean, spread, least and greatest value, as four rows, and its unit.

    A missing value becomes the mean, and an infinite one the nearest that is finite. Sparse
    columns are not centred, so that they keep their zeros.
    """
    cells, n_columns = cells_of(numbers), numbers.shape[1]
    sums = _Sums._make(np.full(n_columns, it) for it in (*[0.0] * 5, np.inf, -np.inf))
    _add_up(cells, counts, sums)
    zeros = counts.sum() - sums.stored
    zeros *= (zeros > _ROUNDING * counts.sum()) & (not isinstance(numbers, np.ndarray))
    weights = np.where(sums.known + zeros > 0, sums.known + zeros, np.inf)
    has_zero = (zeros > 0) | (sums.known == 0)
    lows = np.minimum(sums.lows, np.where(has_zero, 0.0, np.inf))
    highs = np.maximum(sums.highs, np.where(has_zero, 0.0, -np.inf))
    means, ranges = sums.values / weights, np.where(lows < highs, highs - lows, np.inf)
    _add_squares(cells, counts, means, ranges, sums.squares)
    variances = (sums.squares + zeros * np.square(means / ranges)) / weights
    spreads = np.sqrt(variances) * (highs - lows)
    summary = np.array([means, spreads, lows, highs])
    centers = means * isinstance(numbers, np.ndarray)
    units = _units(spreads, sums.filled / weights)
    _scale(cells, summary, centers, units)
    return summary, units


def _units(spreads: ek.Floats, filled: ek.Floats) -> ek.Floats:
    """A column's spread, or about the size of its other values if most are zero.

    In units of its tiny spread, a rare word would escape the penalty and memorize its rows. This
    way a rare flag's unit is one, as a level's of a category is.
    """
    flag_variances = np.where((filled > 0) & (filled < 0.5), filled * (1 - filled), 1.0)
    return np.where(spreads > 0, spreads / np.sqrt(flag_variances), np.inf)


class _Sums(NamedTuple):
    stored: ek.Floats  # the weight of a column's cells
    known: ek.Floats  # and of those that are finite
    filled: ek.Floats  # and also not zero
    values: ek.Floats
    squares: ek.Floats  # in units of the range, so that they cannot overflow
    lows: ek.Floats
    highs: ek.Floats


@inline
def _column(cells: Cells, first: int, place: int) -> int:
    return int(at(cells.columns, first)[place]) if len(cells.columns) else place


@kernel
def _add_up(cells: Cells, counts: ek.Floats, sums: _Sums) -> None:
    stored, known, values = at(sums.stored, 0), at(sums.known, 0), at(sums.values, 0)
    filled, lows, highs = at(sums.filled, 0), at(sums.lows, 0), at(sums.highs, 0)
    for row in range(len(counts)):
        first, count = cells.starts[row], counts[row]
        for place in range(cells.starts[row + 1] - first if count > 0 else 0):
            column, value = _column(cells, first, place), at(cells.values, first)[place]
            is_known = abs(value) <= AS_IF_INFINITE
            stored[column] += count
            known[column] += where(is_known, count, 0.0)
            filled[column] += where(is_known & (value != 0), count, 0.0)
            values[column] += where(is_known, count * value, 0.0)
            lows[column] = where(is_known & (value < lows[column]), value, lows[column])
            highs[column] = where(is_known & (value > highs[column]), value, highs[column])


@kernel
def _add_squares(
    cells: Cells, counts: ek.Floats, means: ek.Floats, ranges: ek.Floats, squares: ek.Floats
) -> None:
    for row in range(len(counts)):
        first, count = cells.starts[row], counts[row]
        for place in range(cells.starts[row + 1] - first if count > 0 else 0):
            column, value = _column(cells, first, place), at(cells.values, first)[place]
            excess = (value - at(means, 0)[column]) / at(ranges, 0)[column]
            at(squares, 0)[column] += where(
                abs(value) <= AS_IF_INFINITE, excess * excess * count, 0.0
            )


@kernel
def _scale(cells: Cells, summary: ek.Floats, centers: ek.Floats, units: ek.Floats) -> None:
    means, lows, highs = at(summary, 0), at(summary, 2 * len(units)), at(summary, 3 * len(units))
    for row in range(len(cells.starts) - 1):
        first = cells.starts[row]
        values = at(cells.values, first)
        for place in range(cells.starts[row + 1] - first):
            column, value = _column(cells, first, place), values[place]
            value = where(value == value, value, means[column])
            value = where(value < lows[column], lows[column], value)
            value = where(value > highs[column], highs[column], value)
            values[place] = (value - at(centers, 0)[column]) / at(units, 0)[column]
