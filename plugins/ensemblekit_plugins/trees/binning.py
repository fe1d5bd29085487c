"""The features as bin codes, computed once per fit and shared by all of its trees."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.trees.edges import ColumnBins, category_bins, numeric_bins
from ensemblekit_plugins.trees.encoding import build_codebook, encode

MAX_LANES = 32

_SAMPLE_ROWS = 2**18
_ROWS_WORTH_PADDING = 2**22
_BLOCK_CELLS = 2**20
_COLUMNS_AT_ONCE = 8
_TILE_ROWS = 2**11

COLUMN = np.dtype(
    [
        ("n_bins", "i8"),  # of values; the code of a missing value is this number
        ("first_bin", "i8"),  # in `edges` and `centers`
        ("is_category", "i8"),
        ("varies", "i8"),
    ]
)


class Bins(NamedTuple):
    columns: ek.Array
    edges: ek.Floats
    centers: ek.Floats
    codes: ek.Array  # (columns, rows)


def bins_of(features: ek.TrainingFeatures, max_bins: int, context: ek.Context) -> Bins:
    # Missing values take one more code, and 256 bins are not worth doubling the width of a code.
    max_bins = 255 if max_bins == 256 else max_bins
    return features.shared((Bins, max_bins), lambda: _bin(features, max_bins, context))


def _bin(features: ek.TrainingFeatures, max_bins: int, context: ek.Context) -> Bins:
    found = _find_bins(features, max_bins, context)
    columns = np.zeros(len(found), COLUMN)
    columns["n_bins"] = n_bins = [len(bins.edges) for bins in found]
    columns["first_bin"] = np.cumsum(n_bins) - n_bins
    columns["is_category"] = [column.levels is not None for column in features.columns]
    codes = _encode_all(features, found, context)
    columns["varies"] = codes.min(axis=1) < codes.max(axis=1)
    edges = np.concatenate([bins.edges for bins in found])
    centers = np.concatenate([bins.centers for bins in found])
    return Bins(columns, edges, centers, codes)


def _find_bins(
    features: ek.TrainingFeatures, max_bins: int, context: ek.Context
) -> list[ColumnBins]:
    values = features.values.tocsc() if features.is_sparse else features.values
    repeats = features.repeats
    counted = slice(None) if repeats is None or repeats.all() else np.flatnonzero(repeats)
    thinned = _thinned(counted, features.n_rows)

    def from_rows(rows: slice | ek.Integers, group: slice) -> list[ColumnBins]:
        some = values[:, group].toarray()[rows] if features.is_sparse else values[rows, group]
        weights = None if repeats is None else repeats[rows]
        return [
            numeric_bins(numbers, weights, max_bins)
            if column.levels is None
            else category_bins(len(column.levels), max_bins)
            for column, numbers in zip(features.columns[group], _transposed(some), strict=True)
        ]

    def find(group: slice) -> list[ColumnBins]:
        found = from_rows(thinned, group)
        for place, column in enumerate(range(group.start, group.stop)):
            # A column with bins to spare may have values too rare for the sample to hold.
            has_room = len(found[place].edges) < max_bins
            if has_room and thinned is not counted and features.columns[column].levels is None:
                (found[place],) = from_rows(counted, slice(column, column + 1))
        return found

    groups = context.map_rows(find, len(features.columns), _COLUMNS_AT_ONCE)
    return [bins for group in groups for bins in group]


def _thinned(rows: slice | ek.Integers, n_rows: int) -> slice | ek.Integers:
    """`rows` itself if they are few, otherwise an even sample of them."""
    count = n_rows if isinstance(rows, slice) else len(rows)
    if count <= _SAMPLE_ROWS:
        return rows
    # A random row from each stretch: a fixed stride could keep in step with a cycle in the data.
    places = np.arange(_SAMPLE_ROWS) + np.random.default_rng(0).random(_SAMPLE_ROWS)
    picks = np.minimum(places * (count / _SAMPLE_ROWS), count - 1).astype(np.intp)
    return picks if isinstance(rows, slice) else rows[picks]


def _transposed(matrix: ek.Array) -> ek.Array:
    """Copied in tiles of rows, so that each is read from memory once and not once per column."""
    columns = np.empty(matrix.shape[::-1], matrix.dtype)
    for first in range(0, len(matrix), _TILE_ROWS):
        columns[:, first : first + _TILE_ROWS] = matrix[first : first + _TILE_ROWS].T
    return columns


def _encode_all(features: ek.Features, found: list[ColumnBins], context: ek.Context) -> ek.Array:
    n_bins = [len(bins.edges) for bins in found]
    edges = [bins.edges for bins in found]
    codebook = build_codebook(range(len(found)), edges, n_bins, features.values.dtype)
    codes = np.empty((len(found), features.n_rows), np.min_scalar_type(max(n_bins)))
    context.map_rows(
        lambda rows: encode(features.take(rows).matrix, codebook, codes, rows.start),
        features.n_rows,
        max(64, _BLOCK_CELLS // len(found)),
    )
    return codes


def in_blocks(codes: list[ek.Array], context: ek.Context) -> ek.Array:
    """Columns of codes as (blocks, rows, lanes), so that a row's codes share a cache line.

    Block `b` holds `codes[b * width : (b + 1) * width]`, for the least width that fits them all.
    """
    n_blocks = -(-len(codes) // MAX_LANES)
    width, n_rows = -(-len(codes) // n_blocks), len(codes[0])
    # Padded to a power of two, no row straddles cache lines. Huge tables need the memory more.
    padded = width + width % 2 if n_rows > _ROWS_WORTH_PADDING else 1 << (width - 1).bit_length()
    blocks = aligned_zeros((n_blocks, n_rows, max(2, padded)), codes[0].dtype)

    def transpose(rows: slice) -> None:
        for block, first in enumerate(range(0, len(codes), width)):
            tile = np.array([column[rows] for column in codes[first : first + width]])
            blocks[block, rows, : len(tile)] = tile.T

    context.map_rows(transpose, n_rows, 2**14 - 64)
    return blocks
