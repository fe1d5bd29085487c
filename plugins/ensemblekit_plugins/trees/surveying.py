"""Finding every column's bins from a sample of the rows.

Rows are sampled by their place in the whole table, so the bins are the same however the table is
divided into batches or among processes.
"""

import functools
from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.edges import ColumnBins, category_bins, numeric_bins

BLOCK_CELLS = 2**20

_SAMPLE_ROWS = 2**18
_CELLS_AT_ONCE = 2**23
_COLUMNS_PER_TASK = 8
_TILE_ROWS = 2**11
_VALUES_PER_BIN = 4
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)


class _Sample(NamedTuple):
    """This process's `rows` of it. The rest speaks of all processes' rows."""

    rows: slice | ek.Integers
    size: int
    weights: ek.Floats | None
    fraction: float


def find_bins(
    features: ek.TrainingFeatures, max_bins: int, context: ek.Context
) -> list[ColumnBins]:
    sample = _sample(features)
    values = features.values[sample.rows].tocsc() if features.is_sparse else features.values
    found: list[ColumnBins] = []
    step = _CELLS_AT_ONCE // sample.size
    for first in range(0, len(features.columns), step):
        group = slice(first, first + step)
        own = values[:, group].toarray() if features.is_sparse else values[sample.rows, group]
        matrix = features.share.concatenate(own)
        found += _bins_of_group(features, first, matrix, sample, max_bins, context)
    return found


def _sample(features: ek.TrainingFeatures) -> _Sample:
    """The rows that have any weight or, if they are many, an even sample of them."""
    repeats, share = features.repeats, features.share
    counted = None if repeats is None or repeats.all() else np.flatnonzero(repeats)
    count = features.n_rows if counted is None else len(counted)
    (before,), (total,) = share.before(np.array([count]))
    rows: slice | ek.Integers = slice(None)
    if total > _SAMPLE_ROWS:
        # A random row from each stretch: a fixed stride could fall in with a cycle in the data.
        places = np.arange(_SAMPLE_ROWS) + np.random.default_rng(0).random(_SAMPLE_ROWS)
        picks = np.minimum(places * (total / _SAMPLE_ROWS), total - 1).astype(np.intp) - before
        rows = picks[slice(*picks.searchsorted([0, count]))]
    if counted is not None:
        rows = counted[rows]
    # Sums must be exact, as equal values are sorted differently in float32 and in float64.
    weights = None if repeats is None else share.concatenate(share.summable(repeats[rows]))
    size = min(int(total), _SAMPLE_ROWS)
    return _Sample(rows, size, weights, size / total)


def _bins_of_group(
    features: ek.TrainingFeatures,
    first: int,
    matrix: ek.Array,
    sample: _Sample,
    max_bins: int,
    context: ek.Context,
) -> list[ColumnBins]:
    """The bins of the columns from `first`, of which `matrix` holds the sample."""
    columns = features.columns[first : first + matrix.shape[1]]

    def find(some: slice) -> list[ColumnBins]:
        return [
            numeric_bins(numbers, sample.weights, max_bins)
            if column.levels is None
            else category_bins(len(column.levels), max_bins)
            for column, numbers in zip(columns[some], _transposed(matrix[:, some]), strict=True)
        ]

    found = [it for some in context.map_rows(find, len(columns), _COLUMNS_PER_TASK) for it in some]
    # A column with bins to spare may have values too rare for the sample to hold.
    roomy = (
        [at for at, bins in enumerate(found) if bins.values is not None]
        if sample.fraction < 1
        else []
    )
    if roomy:
        places = [first + at for at in roomy]
        everything = _distinct_values(features, places, _VALUES_PER_BIN * max_bins, context)
        for at, values in zip(roomy, everything, strict=True):
            if len(rare := np.setdiff1d(values, np.asarray(found[at].values))):
                found[at] = _with_rare_values(matrix[:, at], rare, sample, max_bins)
    return found


def _with_rare_values(
    sampled: ek.Array, rare: ek.Floats, sample: _Sample, max_bins: int
) -> ColumnBins:
    """Each rare value weighs what one row of the table does in the sample."""
    weights = np.ones(sample.size) if sample.weights is None else sample.weights
    slight = np.full(len(rare), weights.mean() * sample.fraction)
    weights = ek.Share().summable(np.append(weights, slight))
    return numeric_bins(np.append(sampled, rare), weights, max_bins)


def _distinct_values(
    features: ek.TrainingFeatures, places: list[int], most: int, context: ek.Context
) -> list[ek.Floats]:
    """Those of each column, in all processes' rows that have any weight, or `most` of them."""
    repeats, join = features.repeats, functools.partial(_join, most)

    def look(rows: slice, some: ek.Features) -> list[ek.Floats]:
        matrix = some.matrix if repeats is None else some.matrix[repeats[rows] > 0]
        return [_at_most(most, np.unique(column)) for column in _transposed(matrix)]

    block = max(2**13, BLOCK_CELLS // len(places))
    blocks = features.only(places).map_blocks(look, block, context)
    own = [_at_most(most, np.unique(np.concatenate(each))) for each in zip(*blocks, strict=True)]
    return features.share.combine(own, join)


def _join(most: int, earlier: list[ek.Floats], later: list[ek.Floats]) -> list[ek.Floats]:
    return [_at_most(most, np.union1d(*pair)) for pair in zip(earlier, later, strict=True)]


def _at_most(most: int, distinct: ek.Array) -> ek.Floats:
    """A sample that goes by the values' own bits, so that joining samples gives the whole's."""
    values = distinct[~np.isnan(distinct)].astype(np.float64) + 0.0
    if len(values) <= most:
        return values
    bits = values.view(np.uint64)
    return values[np.argpartition((bits ^ bits >> 32) * _SCRAMBLE, most)[:most]]


def _transposed(matrix: ek.Array) -> ek.Array:
    """Copied in tiles of rows, so that each is read from memory once and not once per column."""
    if matrix.strides[0] == matrix.itemsize:
        return matrix.T
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for first in range(0, len(matrix), _TILE_ROWS):
        columns[:, first : first + _TILE_ROWS] = matrix[first : first + _TILE_ROWS].T
    return columns
