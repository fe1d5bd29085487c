"""Each leaf's weighted quantile of the residuals, in linear time and without sorting."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel, summation
from ensemblekit_plugins.kernels.primitives import Pointer, at

_ALL_ONES = np.empty(0)


def leaf_quantiles(y: ek.Floats, scores: ek.Floats, leaves: ek.Leaves, level: float) -> ek.Floats:
    """Quantiles of `y - scores`: the midpoint, where the weight divides exactly at `level`."""
    quantiles = np.zeros(leaves.count)
    _select_by_leaf(
        quantiles,
        y,
        scores,
        leaves.of_row,
        _ALL_ONES if leaves.weights is None else leaves.weights,
        level,
        np.zeros(leaves.count + 1, np.int64),
        np.empty((2, len(y))),
    )
    return quantiles


def quantile(values: ek.Floats, weights: ek.Floats | None, level: float) -> float:
    whole = ek.Leaves(of_row=np.zeros(len(values), np.int32), count=1, column=0, weights=weights)
    return float(leaf_quantiles(values, np.zeros(len(values)), whole, level)[0])


@kernel
def _select_by_leaf(
    quantiles: ek.Floats,
    y: ek.Floats,
    scores: ek.Floats,
    leaves: ek.Integers,
    weights: ek.Floats,
    level: float,
    places: ek.Integers,
    scratch: ek.Floats,
) -> None:
    """Gather each leaf's rows into a run of `scratch`, and select within the run."""
    values, masses, place = at(scratch, 0), at(scratch, len(y)), at(places, 0)
    for row in range(len(y)):
        place[leaves[row] + 1] += 1
    for leaf in range(len(quantiles)):
        place[leaf + 1] += place[leaf]
    for row in range(len(y)):
        to = place[leaves[row]]
        place[leaves[row]] = to + 1
        values[to] = y[row] - scores[row]
        if len(weights):
            masses[to] = weights[row]
    first = 0
    for leaf in range(len(quantiles)):
        run, run_masses, count = at(values, first), at(masses, first), place[leaf] - first
        first = place[leaf]
        if len(weights):
            count = _drop_weightless(run, run_masses, count)
        if count:
            quantiles[leaf] = _select(run, run_masses, count, level, len(weights) > 0)


@inline
def _drop_weightless(values: Pointer, masses: Pointer, count: int) -> int:
    kept = 0
    for index in range(count):
        mass = masses[index]
        values[kept], masses[kept] = values[index], mass
        kept += mass > 0
    return kept


@inline
def _select(values: Pointer, masses: Pointer, count: int, level: float, weighted: bool) -> float:
    """Quickselect, which keeps one side of a pivot at a time."""
    wanted = level * _weigh(values, masses, count, np.inf, weighted)[1]
    ceiling = np.inf  # the least value that was dropped from above
    while True:
        pivot = _pivot(values, count)
        below, up_to = _weigh(values, masses, count, pivot, weighted)
        is_lower = below >= wanted
        if not is_lower and wanted < up_to:
            return pivot
        count = _keep_side(values, masses, count, pivot, -1.0 if is_lower else 1.0, weighted)
        if is_lower:
            ceiling = pivot
        else:
            wanted -= up_to
        if wanted == 0:
            for index in range(count):
                ceiling = min(ceiling, values[index])
            return pivot / 2 + ceiling / 2 if ceiling < np.inf else pivot
        if not count:  # only by rounding
            return pivot


@inline
def _pivot(values: Pointer, count: int) -> float:
    """The median of three values from inside the run, so that sorted input does no harm."""
    first, second, third = values[count // 5], values[count // 2], values[count * 6 // 7]
    return float(max(min(first, second), min(max(first, second), third)))


@summation
def _weigh(
    values: Pointer, masses: Pointer, count: int, pivot: float, weighted: bool
) -> tuple[float, float]:
    """The weight below the pivot, and up to and including it."""
    below = up_to = 0.0
    for index in range(count):
        mass = masses[index] if weighted else 1.0
        below += mass if values[index] < pivot else 0.0
        up_to += mass if values[index] <= pivot else 0.0
    return below, up_to


@inline
def _keep_side(
    values: Pointer, masses: Pointer, count: int, pivot: float, side: float, weighted: bool
) -> int:
    """Every value is written and only some are counted, as a branch would be mispredicted."""
    kept = 0
    for index in range(count):
        value = values[kept] = values[index]
        if weighted:
            masses[kept] = masses[index]
        kept += side * value > side * pivot
    return kept
