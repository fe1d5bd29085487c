"""The sum of many trees, by whichever kernel suits the trees and the number of rows."""

import functools
from collections.abc import Sequence
from typing import Protocol

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.trees.encoding import Codebook, build_codebook, encode
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE
from ensemblekit_plugins.trees.predicting import sweeping
from ensemblekit_plugins.trees.predicting.sweeping import MISSING, SWEEP, Sweeps, number_regions
from ensemblekit_plugins.trees.predicting.walking import FORK, pack_forks, walk

# Coding the rows and padding them to a vector pays from about here.
_ROWS_TO_SWEEP = 48
_TREES_TO_SWEEP = 8
_EDGES_PER_PLANE = MISSING - 1


class TreeArrays(Protocol):
    @property
    def nodes(self) -> ek.Array: ...
    @property
    def category_sets(self) -> ek.Array: ...
    @property
    def leaf_values(self) -> ek.Floats: ...


class PackedTrees:
    """`start` plus each tree's leaf values, from that tree's first column on."""

    def __init__(
        self, trees: Sequence[TreeArrays], first_columns: Sequence[int], start: ek.Floats
    ) -> None:
        self._trees, self._first_columns = trees, first_columns
        self._start = np.array(start, np.float64)
        self._sets, self._first_sets = all_sets(trees)
        self._can_sweep = (
            len(trees) >= _TREES_TO_SWEEP
            and max(len(tree.leaf_values) for tree in trees) <= sweeping.MAX_LEAVES
            and not self._sets[:, MISSING // 8 :][:, :1].__rshift__(7).any()
            and not self._sets[:, MISSING // 8 + 1 :].any()
        )

    def predict(self, features: ek.Features) -> ek.Floats:
        matrix = features.matrix
        if len(matrix) >= _ROWS_TO_SWEEP and self._can_sweep:
            return self._swept.predict(matrix, self._start)
        out = np.empty((len(matrix), len(self._start)))
        walk(matrix, *self._walked, out)
        return out

    @functools.cached_property
    def _walked(self) -> tuple[ek.Array, ...]:
        n_leaves = [len(tree.leaf_values) for tree in self._trees]
        forks, roots = (
            np.empty(sum(n_leaves) - len(n_leaves), FORK),
            np.empty(len(n_leaves), np.int32),
        )
        room, first_leaf = np.empty(2 * max(n_leaves), np.int32), 0
        for index, tree in enumerate(self._trees):
            firsts = first_leaf - index, first_leaf, self._first_sets[index]
            roots[index] = pack_forks(tree.nodes, *firsts, forks, room)
            first_leaf += n_leaves[index]
        values = np.concatenate([tree.leaf_values for tree in self._trees])
        columns = np.repeat(np.array(self._first_columns, np.int32), n_leaves)
        return forks, self._sets, roots, *_narrowed(values, columns), self._start

    @functools.cached_property
    def _swept(self) -> "_Swept":
        return _Swept(self._trees, self._first_columns, self._sets, self._first_sets)


def all_sets(trees: Sequence[TreeArrays]) -> tuple[ek.Array, list[int]]:
    """The trees' category sets in one table, and each tree's first row of it."""
    shapes = [tree.category_sets.shape for tree in trees]
    sets = np.zeros((sum(rows for rows, _ in shapes), max(size for _, size in shapes)), np.uint8)
    firsts, first = [], 0
    for tree, (n_sets, n_bytes) in zip(trees, shapes, strict=True):
        sets[first : first + n_sets, :n_bytes] = tree.category_sets
        firsts.append(first)
        first += n_sets
    return sets, firsts


def _narrowed(values: ek.Floats, columns: ek.Array) -> tuple[ek.Floats, ek.Array]:
    """Leaves that each add to just one column, as votes do, need only that column."""
    if values.shape[1] == 1 or np.count_nonzero(values, axis=1).max() > 1:
        return np.ascontiguousarray(values), columns
    return values.sum(axis=1, keepdims=True), columns + (values != 0).argmax(axis=1).astype(
        np.int32
    )


class _Swept:
    """Trees as sweeps over planes of byte codes. A plane is a column, by up to 254 thresholds."""

    def __init__(
        self,
        trees: Sequence[TreeArrays],
        first_columns: Sequence[int],
        sets: ek.Array,
        first_sets: Sequence[int],
    ) -> None:
        nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in trees), NODE)
        regions = np.empty(len(nodes), np.uint8)
        sizes = np.array([len(tree.nodes) for tree in trees])
        for tree, stop in zip(trees, np.cumsum(sizes), strict=True):
            number_regions(tree.nodes, regions[stop - len(tree.nodes) : stop])
        is_leaf, owners = nodes["column"] == LEAF, np.repeat(np.arange(len(trees)), sizes)
        first_splits = np.concatenate(([0], np.cumsum(sizes // 2)))
        first_leaves = (first_splits[:-1] + np.arange(len(trees)))[owners[is_leaf]]
        leaf_values = np.concatenate([tree.leaf_values for tree in trees])
        values = np.empty(leaf_values.shape)
        values[first_leaves + regions[is_leaf]] = leaf_values[
            first_leaves + nodes["child"][is_leaf]
        ]
        splits = self._code_splits(nodes[~is_leaf], np.array(first_sets)[owners[~is_leaf]])
        splits["region"] = regions[~is_leaf]
        sets = np.ascontiguousarray(sets[:, : MISSING // 8 + 1])
        self._sweeps = Sweeps(splits, first_splits, sets, values, np.array(first_columns))
        self._codebooks: dict[object, Codebook] = {}

    def _code_splits(self, nodes: ek.Array, first_sets: ek.Integers) -> ek.Array:
        splits, is_category = np.zeros(len(nodes), SWEEP), nodes["category_set"] != NO_SET
        splits["category_set"] = np.where(is_category, nodes["category_set"] + first_sets, NO_SET)
        splits["missing_left"] = nodes["missing_left"]
        self._planes: list[tuple[int, ek.Floats]] = []
        kinds = nodes["column"].astype(np.int64) * 2 + is_category
        order = np.argsort(kinds, kind="stable")
        for alike in (
            np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1) if len(order) else ()
        ):
            column = int(nodes["column"][alike[0]])
            if is_category[alike[0]]:
                splits["plane"][alike] = len(self._planes)
                self._planes.append((column, np.arange(MISSING) + 0.5))
                continue
            edges, ranks = np.unique(nodes["threshold"][alike], return_inverse=True)
            splits["plane"][alike] = len(self._planes) + ranks // _EDGES_PER_PLANE
            splits["limit"][alike] = ranks % _EDGES_PER_PLANE + nodes["missing_left"][alike]
            starts = range(0, len(edges), _EDGES_PER_PLANE)
            self._planes += [(column, edges[start:][:_EDGES_PER_PLANE]) for start in starts]
        return splits

    def predict(self, matrix: ek.Array, start: ek.Floats) -> ek.Floats:
        if matrix.dtype not in self._codebooks:
            columns, edges = (
                [plane[0] for plane in self._planes],
                [plane[1] for plane in self._planes],
            )
            missing = [MISSING] * len(edges)
            self._codebooks[matrix.dtype] = build_codebook(columns, edges, missing, matrix.dtype)
        padded = -(-len(matrix) // sweeping.ROWS) * sweeping.ROWS
        # An odd number of cache lines apart, the planes do not evict one another.
        codes = aligned_zeros((len(self._planes), padded + 64), np.uint8)
        encode(matrix, self._codebooks[matrix.dtype], codes, 0)
        totals = np.repeat(start[:, None], padded, axis=1)
        sweeping.sweep(codes, self._sweeps, totals)
        return np.ascontiguousarray(totals[:, : len(matrix)].T)
