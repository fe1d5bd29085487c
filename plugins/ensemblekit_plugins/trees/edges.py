"""Where one column's bins begin and end."""

import itertools
from typing import NamedTuple

import numpy as np

import ensemblekit as ek

_ROUNDING = 1e-9


class ColumnBins(NamedTuple):
    """Bin `i` holds the values above edge `i - 1`, up to and including edge `i`.

    If there are bins to spare, `contents` has each bin's one value, and the weight up to it.
    """

    edges: ek.Floats
    centers: ek.Floats
    contents: tuple[ek.Floats, ek.Floats] | None = None


def category_bins(n_levels: int, max_bins: int) -> ColumnBins:
    """A bin for each of the commonest levels. Rarer ones lie past the last edge, as missing."""
    centers = np.arange(max(1, min(n_levels, max_bins)), dtype=np.float64)
    return ColumnBins(centers + 0.5, centers)


def numeric_bins(values: ek.Array, weights: ek.Floats | None, max_bins: int) -> ColumnBins:
    """A bin per distinct value if there are few enough, otherwise bins of about equal weight."""
    ordered, ends, reached = _distinct(values, weights)
    if not len(ends):
        return ColumnBins(np.array([np.inf]), np.zeros(1), (np.zeros(0), np.zeros(0)))
    has_room = len(ends) < max_bins
    if len(ends) > max_bins:
        ends = ends[_last_of_each_bin(reached, max_bins)]
    highs = ordered[ends].astype(np.float64) + 0.0  # no -0.0
    lows = ordered[np.concatenate(([0], ends[:-1] + 1))].astype(np.float64) + 0.0
    edges, centers = _edges_and_centers(lows, highs)
    return ColumnBins(edges, _made_finite(centers), (highs, reached) if has_room else None)


def with_rare_values(
    bins: ColumnBins, values: ek.Floats, weight: float, max_bins: int
) -> ColumnBins:
    """Bins found from a sample, with any of `values` that it lacked, each of this weight."""
    if bins.contents is None or not len(rare := np.setdiff1d(values, bins.contents[0])):
        return bins
    known, reached = bins.contents
    weights = np.append(np.diff(reached, prepend=0.0), np.full(len(rare), weight))
    return numeric_bins(np.append(known, rare), weights, max_bins)


def bins_of_each_value(values: ek.Floats, stops: ek.Integers) -> list[ColumnBins]:
    """`numeric_bins` of many columns at once. Each has rising, finite values up to its stop."""
    edges, centers = _edges_and_centers(values, values)
    edges[stops - 1] = np.inf
    runs = itertools.starmap(slice, itertools.pairwise([0, *stops.tolist()]))
    return [ColumnBins(edges[run], centers[run]) for run in runs]


@np.errstate(invalid="ignore")
def _edges_and_centers(lows: ek.Floats, highs: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
    between = highs[:-1] / 2 + lows[1:] / 2
    # Infinity, or a neighbour one float away, leaves no room for a midpoint.
    between = np.where((highs[:-1] <= between) & (between < lows[1:]), between, highs[:-1])
    return np.append(between, np.inf), lows / 2 + highs / 2


def _distinct(values: ek.Array, weights: ek.Floats | None) -> tuple[ek.Array, ek.Array, ek.Array]:
    """The sorted values, where each run of equal ones ends, and the weight up to there."""
    order = None if weights is None else np.argsort(values)
    ordered = np.sort(values) if order is None else values[order]
    ordered = ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]
    is_end = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[:-1], ordered[1:], out=is_end[:-1])
    ends = np.flatnonzero(is_end)
    return ordered, ends, ends + 1.0 if weights is None else np.cumsum(weights[order])[ends]


def _last_of_each_bin(reached: ek.Floats, n_bins: int) -> ek.Integers:
    share = reached[-1] / n_bins
    lasts: ek.Integers = np.searchsorted(
        reached, np.arange(1, n_bins + 1) * share - share * _ROUNDING
    )
    # A value as heavy as a bin must be among those, since it spans a boundary.
    if (reached[lasts] - np.where(lasts > 0, reached[lasts - 1], 0.0)).max() < share:
        lasts[-1] = len(reached) - 1
        return lasts
    return _around_heavy_values(np.diff(reached, prepend=0.0), n_bins)


def _around_heavy_values(counts: ek.Floats, n_bins: int) -> ek.Integers:
    """A value as heavy as a bin gets one to itself, and the other values share out the rest."""
    is_last, share = np.zeros(len(counts), np.bool_), counts.sum() / n_bins
    is_last[-1] = True
    while (is_heavy := (counts >= share) & (counts > 0)).any():
        wanted = is_last | is_heavy
        wanted[:-1] |= is_heavy[1:]
        if np.count_nonzero(wanted) > n_bins:
            break
        is_last, counts = wanted, np.where(is_heavy, 0.0, counts)
        share = counts.sum() / (n_bins + 1 - np.count_nonzero(is_last))
    goals = np.arange(1, n_bins + 1 - np.count_nonzero(is_last)) * share
    is_last[np.searchsorted(np.cumsum(counts), goals)] = True
    return np.flatnonzero(is_last)


def _made_finite(centers: ek.Floats) -> ek.Floats:
    """Bins that reach infinity stand one typical step beyond the others."""
    is_finite = np.isfinite(centers)
    if is_finite.all():
        return centers
    finite = centers[is_finite] if is_finite.any() else np.zeros(1)
    step = (finite[-1] / len(centers) - finite[0] / len(centers)) or abs(finite[0]) or 1.0
    return np.nan_to_num(centers, posinf=finite[-1] + step, neginf=finite[0] - step)
