"""Where one column's bins begin and end."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek


class ColumnBins(NamedTuple):
    """Bin `i` holds the values above edge `i - 1`, up to and including edge `i`."""

    edges: ek.Floats
    centers: ek.Floats


def category_bins(n_levels: int, max_bins: int) -> ColumnBins:
    """A bin for each of the commonest levels. Rarer ones lie past the last edge, as missing."""
    centers = np.arange(max(1, min(n_levels, max_bins)), dtype=np.float64)
    return ColumnBins(centers + 0.5, centers)


def numeric_bins(values: ek.Array, weights: ek.Floats | None, max_bins: int) -> ColumnBins:
    """A bin per distinct value if there are few enough, otherwise bins of about equal weight."""
    ordered, ends, counts = _distinct(values, weights)
    if not len(ends):
        return ColumnBins(np.array([np.inf]), np.zeros(1))
    if len(ends) > max_bins:
        ends = ends[_last_of_each_bin(counts, max_bins)]
    highs = ordered[ends].astype(np.float64)
    lows = ordered[np.concatenate(([0], ends[:-1] + 1))].astype(np.float64)
    with np.errstate(invalid="ignore"):
        between = highs[:-1] / 2 + lows[1:] / 2
        centers = lows / 2 + highs / 2
    # Infinity, or a neighbour one float away, leaves no room for a midpoint.
    between = np.where((highs[:-1] <= between) & (between < lows[1:]), between, highs[:-1])
    return ColumnBins(np.append(between, np.inf), _made_finite(centers))


def _distinct(values: ek.Array, weights: ek.Floats | None) -> tuple[ek.Array, ek.Array, ek.Array]:
    """The sorted values, where each run of equal ones ends, and each run's weight."""
    order = None if weights is None else np.argsort(values)
    ordered = np.sort(values) if order is None else values[order]
    ordered = ordered[: np.searchsorted(ordered, ordered.dtype.type(np.nan))]
    is_end = np.ones(len(ordered), np.bool_)
    np.not_equal(ordered[:-1], ordered[1:], out=is_end[:-1])
    ends = np.flatnonzero(is_end)
    counts = ends + 1 if weights is None else np.cumsum(weights[order])[ends]
    counts[1:] -= counts[:-1].copy()
    return ordered, ends, counts


def _last_of_each_bin(counts: ek.Array, n_bins: int) -> ek.Integers:
    """A value as heavy as a bin gets one to itself, and the other values share out the rest."""
    total = float(counts.sum())
    heavy = np.flatnonzero(counts >= total / n_bins)
    cuts, share = heavy, total / n_bins
    while len(heavy):
        cuts = np.union1d(heavy[heavy > 0] - 1, heavy)
        light = counts.copy()
        light[heavy] = 0
        share = light.sum() / max(1, n_bins - len(cuts))
        more = np.flatnonzero(light >= share)
        if not len(more) or len(np.union1d(cuts, np.append(more, more - 1))) >= n_bins:
            counts = light
            break
        heavy = np.union1d(heavy, more)
    if len(cuts) >= n_bins:  # too few bins to cut on both sides of each
        cuts = heavy[: n_bins - 1]
    goals = np.arange(1, n_bins - len(cuts)) * share
    return np.unique(
        np.concatenate((cuts, np.searchsorted(np.cumsum(counts), goals), [len(counts) - 1]))
    )


def _made_finite(centers: ek.Floats) -> ek.Floats:
    """Bins that reach infinity stand one typical step beyond the others."""
    is_finite = np.isfinite(centers)
    if is_finite.all():
        return centers
    finite = centers[is_finite] if is_finite.any() else np.zeros(1)
    step = (finite[-1] / len(centers) - finite[0] / len(centers)) or abs(finite[0]) or 1.0
    return np.nan_to_num(centers, posinf=finite[-1] + step, neginf=finite[0] - step)
