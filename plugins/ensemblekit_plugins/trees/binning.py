"""The features as bin codes, computed once per fit and shared by all of its trees."""

import functools
from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.trees.edges import ColumnBins
from ensemblekit_plugins.trees.encoding import build_codebook, encode
from ensemblekit_plugins.trees.sparse_columns import encode_stored
from ensemblekit_plugins.trees.surveying import BLOCK_CELLS, find_bins

MAX_LANES = 32

_ROWS_WORTH_PADDING = 2**22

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
    found = find_bins(features, max_bins, context)
    columns = np.zeros(len(found), COLUMN)
    columns["n_bins"] = n_bins = [len(bins.edges) for bins in found]
    columns["first_bin"] = np.cumsum(n_bins) - n_bins
    columns["is_category"] = [column.levels is not None for column in features.columns]
    edges = np.concatenate([bins.edges for bins in found])
    centers = np.concatenate([bins.centers for bins in found])
    codes = np.empty((len(found), features.n_rows), np.min_scalar_type(max(n_bins)))
    if features.is_sparse:
        encode_stored(features.values.tocsc(), edges, columns["n_bins"], codes, context)
    else:
        _encode_dense(features, found, codes, context)
    extremes = np.array([-codes.min(axis=1).astype(np.int64), codes.max(axis=1)])
    columns["varies"] = features.share.combine(extremes, np.maximum).sum(axis=0) > 0
    columns["varies"][0] |= not columns["varies"].any()  # a search needs a column, if only in vain
    return Bins(columns, edges, centers, codes)


def _encode_dense(
    features: ek.Features, found: list[ColumnBins], codes: ek.Array, context: ek.Context
) -> None:
    n_bins = [len(bins.edges) for bins in found]
    edges = [bins.edges for bins in found]
    codebook = functools.cache(
        lambda dtype: build_codebook(range(len(found)), edges, n_bins, dtype)
    )

    def encode_block(rows: slice, some: ek.Features) -> None:
        encode(some.matrix, codebook(some.values.dtype), codes, rows.start)

    features.map_blocks(encode_block, max(64, BLOCK_CELLS // len(found)), context)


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
