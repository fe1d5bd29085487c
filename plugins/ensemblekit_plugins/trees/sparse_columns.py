"""Binning a SciPy CSC matrix at the cost of its stored values. The bins are its dense twin's."""

import itertools
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.trees.edges import ColumnBins, bins_of_each_value, numeric_bins

_CELLS_PER_TASK = 2**23


def stored_bins(
    matrix: Any, weights: ek.Floats | None, max_bins: int, is_sample: bool
) -> list[ColumnBins]:
    """Each column's bins. A sample's also have their `contents`, as rarer values may be added."""
    weights = np.ones(matrix.shape[0]) if weights is None else weights
    total, starts = weights.sum(), matrix.indptr

    def in_general(column: int) -> ColumnBins:
        run = slice(starts[column], starts[column + 1])
        values, own = matrix.data[run], weights[matrix.indices[run]]
        if len(values) < len(weights):
            values, own = np.append(values, 0), np.append(own, total - own.sum())
        return numeric_bins(values, own, max_bins)

    values, counts = distinct_values(matrix)
    is_simple = (counts > 0) & (counts <= max_bins) & (not is_sample)
    is_simple[counts.cumsum().searchsorted(np.flatnonzero(np.isinf(values)), "right")] = False
    simple = iter(bins_of_each_value(values[is_simple.repeat(counts)], counts[is_simple].cumsum()))
    return [next(simple) if it else in_general(at) for at, it in enumerate(is_simple.tolist())]


def distinct_values(matrix: Any) -> tuple[ek.Floats, ek.Integers]:
    """The rising values of each column, end to end, and how many each has."""
    sizes = np.diff(matrix.indptr)
    has_zero = sizes < matrix.shape[0]
    values = np.insert(matrix.data, matrix.indptr[:-1][has_zero], 0)
    bounds = np.append(0, np.cumsum(sizes + has_zero))
    for start, stop in itertools.pairwise(bounds.tolist()):
        values[start:stop].sort()
    is_new = np.ones(len(values) + 1, np.bool_)
    np.not_equal(values[:-1], values[1:], out=is_new[1:-1])
    is_new[bounds] = True
    places = np.flatnonzero(is_new[:-1] & ~np.isnan(values))
    return values[places].astype(np.float64) + 0.0, np.diff(places.searchsorted(bounds))


def encode_stored(
    matrix: Any, edges: ek.Floats, n_bins: ek.Integers, codes: ek.Array, context: ek.Context
) -> None:
    """Write each column's codes to its row of `codes`."""
    bounds, starts = np.append(0, n_bins.cumsum()), matrix.indptr.astype(np.int64)

    def encode_columns(some: slice) -> None:
        ends, run = slice(some.start, some.stop + 1), slice(*starts[[some.start, some.stop]])
        rows, values = matrix.indices[run].astype(np.int64), matrix.data[run].astype(np.float64)
        _encode(starts[ends] - run.start, rows, values, bounds[ends], edges, codes[some])

    context.map_rows(encode_columns, len(codes), max(1, _CELLS_PER_TASK // codes.shape[1]))


@kernel
def _encode(
    starts: ek.Integers,
    rows: ek.Integers,
    values: ek.Floats,
    bounds: ek.Integers,
    edges: ek.Floats,
    codes: ek.Array,
) -> None:
    for column in range(len(codes)):
        own, out = edges[bounds[column] : bounds[column + 1]], codes[column]
        of_zero = _code(own, 0.0)
        for row in range(len(out)):  # a loop vectorizes, and assigning to a slice does not
            out[row] = of_zero
        for cell in range(starts[column], starts[column + 1]):
            value = values[cell]
            out[rows[cell]] = _code(own, value) if value == value else len(own)


@inline
def _code(edges: ek.Floats, value: float) -> int:
    """A search by halves that has no branch to mispredict."""
    below, left = 0, len(edges)
    while left > 1:
        half = left >> 1
        below += half * (edges[below + half - 1] < value)
        left -= half
    return int(below + (edges[below] < value))
