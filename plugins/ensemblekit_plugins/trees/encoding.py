"""Floats to small codes: a value's code is the number of edges below it.

Training codes by the edges of its bins, and prediction by the thresholds of its trees.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, aligned_zeros, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, at, count_bits
from ensemblekit_plugins.kernels.vectors import bits, load, where

# Edges are kept as a search tree whose nodes are compared to a value in one vector operation.
_FANOUT = 16
# Rows are coded in tiles that stay in the cache while their columns are visited in turn.
_TILE = 256

_CODER = np.dtype([("column", "i8"), ("first", "i8"), ("levels", "i8"), ("missing", "i8")])


class Codebook(NamedTuple):
    """A coder per row of output, and the search trees that they point into."""

    coders: ek.Array
    edges: ek.Array


def build_codebook(
    columns: Sequence[int], edges: Sequence[ek.Floats], missing: Sequence[int], dtype: DTypeLike
) -> Codebook:
    """Coder `i` reads `columns[i]` of a matrix of `dtype` and gives NaN the code `missing[i]`."""
    coders = np.zeros(len(columns), _CODER)
    trees, first = [np.empty(0)], 0
    for index, sorted_edges in enumerate(edges):
        levels = _search_tree(sorted_edges)
        coders[index] = columns[index], first, len(levels), missing[index]
        trees += levels
        first += sum(map(len, levels))
    exact = np.concatenate(trees)
    table = aligned_zeros(exact.shape, dtype)
    with np.errstate(over="ignore"):
        table[:] = exact
    # Rounded down, an edge is below the same float32 values as it was before.
    np.nextafter(table, -np.inf, out=table, where=table > exact)
    return Codebook(coders, table)


def _search_tree(edges: ek.Floats) -> list[ek.Floats]:
    edges = edges[: np.searchsorted(edges, np.inf)]
    size = _FANOUT
    while size <= len(edges):
        size *= _FANOUT
    levels = [np.full(size, np.inf)]
    levels[0][: len(edges)] = edges
    while len(levels[0]) > _FANOUT:
        levels.insert(0, levels[0][_FANOUT - 1 :: _FANOUT])
    return levels


@inline
def edges_below(tree: Pointer, levels: int, value: float) -> int:
    code, size = 0, _FANOUT
    for _ in range(levels):
        code = code * _FANOUT + count_bits(bits(load(at(tree, code * _FANOUT), _FANOUT) < value))
        tree, size = at(tree, size), size * _FANOUT
    return code


@kernel
def encode(matrix: Strided, codebook: Codebook, codes: ek.Array, first_row: int) -> None:
    """Write the codes of the matrix's rows to `codes[:, first_row:]`, a row per coder."""
    for start in range(0, len(matrix), _TILE):
        for index in range(len(codebook.coders)):
            coder = codebook.coders[index]
            column, levels, missing = np.uint64(coder.column), coder.levels, coder.missing
            tree, out = at(codebook.edges, coder.first), at(codes, index * codes.shape[1])
            for row in range(start, min(start + _TILE, len(matrix))):
                value = matrix[np.uint64(row), column]
                # The usual depth is spelt out so that its loop unrolls.
                code = (
                    edges_below(tree, 2, value) if levels == 2 else edges_below(tree, levels, value)
                )
                out[first_row + row] = where(value == value, code, missing)
