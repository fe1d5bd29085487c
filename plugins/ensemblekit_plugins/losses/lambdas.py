"""LambdaMART's derivatives: each pair of rows pulls as hard as swapping them would change NDCG."""

import math
from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel, summation
from ensemblekit_plugins.kernels.primitives import Pointer, at

_CLOSE_SCORES = 0.01  # pairs pull harder the closer their scores are, down to this distance
_SCRATCH_ROWS = 5


class Queries(NamedTuple):
    """Query `q` holds `rows[bounds[q]:bounds[q + 1]]`, in the order of their latest scores."""

    rows: ek.Integers
    bounds: ek.Integers
    gains: ek.Floats
    """By row, as a share of its query's best possible DCG."""
    discounts: ek.Floats
    """By rank."""
    depth: int
    """A pair counts if one of its rows is ranked this high."""


def scratch_for(queries: Queries) -> ek.Floats:
    return np.empty((_SCRATCH_ROWS, len(queries.discounts)))


@kernel
def write_lambdas(
    queries: Queries,
    first: int,
    last: int,
    scores: ek.Floats,
    gradients: ek.Floats,
    hessians: ek.Floats,
    scratch: ek.Floats,
) -> None:
    """The derivatives of the queries from `first` up to `last`."""
    width = scratch.shape[1]
    ranked, odds, gains = at(scratch, 0), at(scratch, width), at(scratch, 2 * width)
    slopes, bends = at(scratch, 3 * width), at(scratch, 4 * width)
    for query in range(first, last):
        rows = at(queries.rows, queries.bounds[query])
        count = queries.bounds[query + 1] - queries.bounds[query]
        for rank in range(count):
            ranked[rank] = scores[rows[rank]]
        _sort_best_first(ranked, rows, count)
        for rank in range(count):  # one exponential a row, instead of one a pair
            odds[rank] = math.exp(max(ranked[rank] - ranked[0], -300.0))
            gains[rank] = queries.gains[rows[rank]]
            slopes[rank] = bends[rank] = 0.0
        total, closest = 0.0, _CLOSE_SCORES if ranked[0] > ranked[count - 1] else 1.0
        for rank in range(min(queries.depth, count - 1)):
            total += _pull_on_lower(scratch, at(queries.discounts, 0), rank, count, closest)
        damping = math.log2(1 + total) / total if total > 0 else 1.0  # long queries count less
        for rank in range(count):
            gradients[rows[rank]] = slopes[rank] * damping
            hessians[rows[rank]] = bends[rank] * damping


@summation
def _pull_on_lower(
    scratch: ek.Floats, discounts: Pointer, rank: int, count: int, closest: float
) -> float:
    """Add the pairs of one row with those ranked below it, and return their total pull."""
    width = scratch.shape[1]
    ranked, odds, gains = at(scratch, 0), at(scratch, width), at(scratch, 2 * width)
    slopes, bends = at(scratch, 3 * width), at(scratch, 4 * width)
    own_score, own_odds, own_gain = ranked[rank], odds[rank], gains[rank]
    own_discount = discounts[rank]
    slope = bend = total = 0.0
    for other in range(rank + 1, count):
        change = (own_gain - gains[other]) * (own_discount - discounts[other])
        stake = change / (closest + own_score - ranked[other])
        upset = odds[other] / (own_odds + odds[other])
        pull = stake * (upset if change > 0 else 1 - upset)
        curvature = abs(stake) * upset * (1 - upset)
        slopes[other] += pull
        bends[other] += curvature
        slope, bend, total = slope - pull, bend + curvature, total + abs(pull)
    slopes[rank] += slope
    bends[rank] += bend
    return 2 * total


@inline
def _sort_best_first(scores: Pointer, rows: Pointer, count: int) -> None:
    """Shell sort, which is quick on last round's order. Ties go by row, whatever that order was."""
    gap = 1
    while gap < count // 32:
        gap = 3 * gap + 1
    while gap:
        for index in range(gap, count):
            score, row, to = scores[index], rows[index], index
            while to >= gap and (
                scores[to - gap] < score or (scores[to - gap] == score and rows[to - gap] > row)
            ):
                scores[to], rows[to] = scores[to - gap], rows[to - gap]
                to -= gap
            scores[to], rows[to] = score, row
        gap //= 3
