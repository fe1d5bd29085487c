"""Small trees in terms of bytes, so that a vector can hold many rows or many trees.

A plane is a column, coded by its levels or by up to 254 of its thresholds. A row is in one
region of a tree, at first 0. Split `k` moves the rows of its region that go right to `k + 1`.
"""

import functools
from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, inline, kernel
from ensemblekit_plugins.kernels.primitives import Pointer, as_int, at
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.encoding import Codebook, build_codebook, edges_below
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE
from ensemblekit_plugins.trees.predicting.forest import Forest

MISSING = 255

_MAX_LEAVES = 256
_EDGES_PER_PLANE = MISSING - 1
_TILE = 256

SPLIT = np.dtype(
    [
        ("plane", "u4"),
        ("category_set", "i4"),
        ("region", "u1"),
        ("limit", "u1"),  # codes above this go right
        ("missing_left", "u1"),  # added to the codes first, which wraps MISSING round to zero
    ],
    align=True,
)


class ByteTrees(NamedTuple):
    splits: ek.Array
    first_splits: ek.Array  # per tree, and one more; its regions start at this plus its number
    sets: ek.Array
    values: ek.Floats  # per region
    columns: ek.Array


def fits_bytes(forest: Forest) -> bool:
    """Whether a byte can number each tree's leaves, and each level that a set holds."""
    rare_levels = np.unpackbits(forest.sets[:, MISSING // 8 :], axis=1, bitorder="little")
    is_small = all(len(tree.leaf_values) <= _MAX_LEAVES for tree in forest.trees)
    return is_small and not rare_levels[:, MISSING % 8 :].any()


class Planes:
    """The `trees` of a forest that fits bytes. Their planes code the rising `columns`."""

    def __init__(self, forest: Forest) -> None:
        nodes = np.frombuffer(b"".join([tree.nodes.tobytes() for tree in forest.trees]), NODE)
        firsts = np.cumsum([0, *(len(tree.nodes) // 2 for tree in forest.trees)])
        by_leaf, sets = forest.leaf_values(), forest.sets[:, : MISSING // 8 + 1].copy()
        splits, thresholds = np.zeros(firsts[-1], SPLIT), np.empty(firsts[-1])
        self.trees = ByteTrees(splits, firsts, sets, np.empty_like(by_leaf), forest.first_columns)
        self.start = forest.start
        self._codebooks: dict[object, Codebook] = {}
        room = np.empty(2 * _MAX_LEAVES, np.uint8)
        _number_regions(nodes, np.array(forest.first_sets), by_leaf, self.trees, thresholds, room)
        self._assign_planes(splits, thresholds)

    def _assign_planes(self, splits: ek.Array, thresholds: ek.Floats) -> None:
        """Turn each split's column and threshold into a plane and a limit."""
        is_category = splits["category_set"] != NO_SET
        kinds = splits["plane"] * 2 + is_category
        kinds = kinds.astype(np.min_scalar_type(kinds.max(initial=0)))  # so they sort by radix
        order = thresholds.argsort()
        order = order[kinds[order].argsort(stable=True)]
        kinds, edges, is_category = kinds[order], thresholds[order], is_category[order]
        is_new_kind, is_new_edge = np.ones((2, len(order)), np.bool_)
        is_new_kind[1:] = kinds[1:] != kinds[:-1]
        is_new_edge[1:] = is_new_kind[1:] | (edges[1:] != edges[:-1]) & ~is_category[1:]
        numbers = is_new_edge.cumsum() - 1  # of the distinct edges; `ranks` count within a plane
        ranks = (numbers - np.maximum.accumulate(numbers * is_new_kind)) % _EDGES_PER_PLANE
        is_new_plane = is_new_edge & (ranks == 0)
        splits["plane"][order] = is_new_plane.cumsum() - 1
        splits["limit"][order] = ranks + splits["missing_left"][order]
        self.columns: list[int] = (kinds[is_new_plane] // 2).tolist()
        self._edges = np.split(edges[is_new_edge], numbers[is_new_plane])[1:]
        self._has_levels = is_category[is_new_plane]

    def codebook(self, dtype: np.dtype[np.floating]) -> Codebook:
        """For `code_of`. A category's coder has no search tree."""
        if dtype not in self._codebooks:
            book = build_codebook(self.columns, self._edges, [MISSING] * len(self._edges), dtype)
            book.coders["levels"][self._has_levels] = 0
            self._codebooks[dtype] = book
        return self._codebooks[dtype]

    @functools.cached_property
    def firsts(self) -> ek.Array:
        """Each column's first plane, up to two columns past the last that has any."""
        return np.searchsorted(self.columns, np.arange(max(self.columns, default=0) + 3))

    @functools.cached_property
    def zero_codes(self) -> ek.Array:
        """(planes, 1)."""
        codes, zeros = np.empty((len(self.columns), 1), np.uint8), np.zeros((1, len(self.firsts)))
        code_rows(zeros, self.codebook(zeros.dtype), codes)
        return codes


@inline
def code_of(value: float, edges: Pointer, depth: int) -> int:
    """As in a walk, a level loses any fraction, and a negative one is missing."""
    if depth == 0:
        return as_int(where((value > -1) & (value < MISSING), np.float64(value), MISSING))
    # A plane's search tree is one or two deep. As constants, those unroll.
    code = edges_below(edges, 2, value) if depth == 2 else edges_below(edges, 1, value)
    return as_int(where(value == value, code, MISSING))


@kernel
def code_rows(matrix: Strided, book: Codebook, codes: ek.Array) -> None:
    """Fill `codes`, (planes, rows), by tiles of rows that stay in the cache."""
    for first in range(0, len(matrix), _TILE):
        for plane in range(len(book.coders)):
            coder, out = book.coders[plane], at(codes, plane * codes.shape[1])
            column, depth = np.uint64(coder.column), coder.levels
            edges = at(book.edges, coder.first)
            for row in range(first, min(first + _TILE, len(matrix))):
                out[row] = code_of(matrix[np.uint64(row), column], edges, depth)


@kernel
def _number_regions(
    nodes: ek.Array,
    first_sets: ek.Array,
    by_leaf: ek.Floats,
    trees: ByteTrees,
    thresholds: ek.Floats,
    regions: ek.Array,
) -> None:
    """Fill `trees`, with the splits in the order of their nodes and each one's column as plane."""
    for tree in range(len(first_sets)):
        first = trees.first_splits[tree]
        regions[0] = count = 0
        for index in range(2 * (trees.first_splits[tree + 1] - first) + 1):
            node = nodes[2 * first + tree + index]
            if node.column == LEAF:
                region, leaf = first + tree + regions[index], first + tree + node.child
                for output in range(by_leaf.shape[1]):
                    trees.values[region, output] = by_leaf[leaf, output]
                continue
            split, thresholds[first + count] = trees.splits[first + count], node.threshold
            split.plane, split.region = node.column, regions[index]
            split.missing_left, split.category_set = node.missing_left, node.category_set
            if node.category_set != NO_SET:
                split.category_set += first_sets[tree]
            count += 1
            regions[node.child], regions[node.child + 1] = regions[index], count
