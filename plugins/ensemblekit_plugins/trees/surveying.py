"""Finding every column's bins from a sample of the rows.

Rows are sampled by their place in the whole table, so the bins are the same however the table is
divided into batches or among processes.
"""

import functools
from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.edges import (
    ColumnBins,
    category_bins,
    numeric_bins,
    with_rare_values,
)
from ensemblekit_plugins.trees.sparse_columns import distinct_values, stored_bins

BLOCK_CELLS = 2**20

_SAMPLE_ROWS = 2**18
_CELLS_AT_ONCE = 2**23
_COLUMNS_PER_TASK = 8
_TILE_ROWS = 2**11
_VALUES_PER_BIN = 4
_SCRAMBLE = np.uint64(0x9E3779B97F4A7C15)
_NO_BINS = ColumnBins(np.zeros(0), np.zeros(0))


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
    if features.is_sparse:
        matrix = features.share.combine(features.values[sample.rows], _one_above_other)
        found = stored_bins(matrix.tocsc(), sample.weights, max_bins, sample.fraction < 1)
    else:
        found = _dense_bins(features, sample, max_bins, context)
    for place, column in enumerate(features.columns):
        if column.levels is not None:
            found[place] = category_bins(len(column.levels), max_bins)
    # A column with bins to spare may have values too rare for the sample to hold.
    if sample.fraction < 1 and (roomy := [at for at, it in enumerate(found) if it.contents]):
        row_weight = sample.fraction * (1 if sample.weights is None else sample.weights.mean())
        everything = _distinct_values(features, roomy, _VALUES_PER_BIN * max_bins, context)
        for place, values in zip(roomy, everything, strict=True):
            found[place] = with_rare_values(found[place], values, row_weight, max_bins)
    return found


def _one_above_other(upper: Any, lower: Any) -> Any:
    from scipy import sparse

    return sparse.vstack([upper, lower], format="csr")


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


def _dense_bins(
    features: ek.TrainingFeatures, sample: _Sample, max_bins: int, context: ek.Context
) -> list[ColumnBins]:
    """Some columns at a time, which bounds the memory and the messages. Categories get none."""

    def find(matrix: ek.Array, first: int, some: slice) -> list[ColumnBins]:
        columns = features.columns[first + some.start : first + some.stop]
        return [
            numeric_bins(numbers, sample.weights, max_bins) if column.levels is None else _NO_BINS
            for column, numbers in zip(columns, _transposed(matrix[:, some]), strict=True)
        ]

    found, step = [], _CELLS_AT_ONCE // sample.size
    for first in range(0, len(features.columns), step):
        matrix = features.share.concatenate(features.values[sample.rows, first : first + step])
        work = functools.partial(find, matrix, first)
        found += context.map_rows(work, matrix.shape[1], _COLUMNS_PER_TASK)
    return [bins for some in found for bins in some]


def _distinct_values(
    features: ek.TrainingFeatures, places: list[int], most: int, context: ek.Context
) -> list[ek.Floats]:
    """Those of each column, in all processes' rows that have any weight, or `most` of them."""
    repeats = features.repeats

    def look(rows: slice, some: ek.Features) -> list[ek.Floats]:
        matrix = some.values if repeats is None else some.values[repeats[rows] > 0]
        if some.is_sparse:
            values, counts = distinct_values(matrix.tocsc())
            return [_at_most(most, it) for it in np.split(values, counts.cumsum()[:-1])]
        return [_at_most(most, np.unique(column)) for column in _transposed(matrix)]

    block = features.n_rows if features.is_sparse else max(2**13, BLOCK_CELLS // len(places))
    blocks = features.only(places).map_blocks(look, block, context)
    own = [_at_most(most, np.unique(np.concatenate(each))) for each in zip(*blocks, strict=True)]
    return features.share.combine(own, functools.partial(_join, most))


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
