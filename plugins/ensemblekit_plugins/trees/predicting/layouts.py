"""Trees rearranged for the kernels that walk and sweep them."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.trees.encoding import Codebook, build_codebook, encode
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE
from ensemblekit_plugins.trees.predicting import sweeping
from ensemblekit_plugins.trees.predicting.sweeping import MISSING, SWEEP, Sweeps, number_regions
from ensemblekit_plugins.trees.predicting.walking import FORK, pack_forks

_EDGES_PER_PLANE = MISSING - 1
_LEVEL_EDGES = np.arange(MISSING, dtype=np.float64) + 0.5


class TreeArrays(Protocol):
    @property
    def nodes(self) -> ek.Array: ...
    @property
    def category_sets(self) -> ek.Array: ...
    @property
    def leaf_values(self) -> ek.Floats: ...


def all_sets(trees: Sequence[TreeArrays]) -> tuple[ek.Array, list[int]]:
    """The trees' category sets in one table, and each tree's first row of it."""
    counts, sizes = zip(*(tree.category_sets.shape for tree in trees), strict=True)
    sets, firsts = np.zeros((sum(counts), max(sizes)), np.uint8), [0]
    for tree, count, size in zip(trees, counts, sizes, strict=True):
        sets[firsts[-1] : firsts[-1] + count, :size] = tree.category_sets
        firsts.append(firsts[-1] + count)
    return sets, firsts[:-1]


class Forest(NamedTuple):
    """Trees to add up, with their category sets in one table."""

    trees: Sequence[TreeArrays]
    first_columns: ek.Array
    start: ek.Floats
    sets: ek.Array
    first_sets: list[int]

    @classmethod
    def of(
        cls, trees: Sequence[TreeArrays], first_columns: Sequence[int], start: ek.Floats
    ) -> "Forest":
        sets, firsts = all_sets(trees)
        return cls(trees, np.array(first_columns, np.int32), np.array(start, float), sets, firsts)

    def leaf_values(self) -> ek.Floats:
        return np.ascontiguousarray(np.concatenate([tree.leaf_values for tree in self.trees]))


def lay_out_walks(forest: Forest) -> tuple[ek.Array, ...]:
    """The arguments of `walk` that describe the trees."""
    n_leaves = [len(tree.leaf_values) for tree in forest.trees]
    forks = np.empty(sum(n_leaves) - len(n_leaves), FORK)
    roots, room = np.empty(len(n_leaves), np.int32), np.empty(2 * max(n_leaves), np.int32)
    first_leaf = 0
    for index, tree in enumerate(forest.trees):
        firsts = first_leaf - index, first_leaf, forest.first_sets[index]
        roots[index] = pack_forks(tree.nodes, *firsts, forks, room)
        first_leaf += n_leaves[index]
    values, columns = forest.leaf_values(), np.repeat(forest.first_columns, n_leaves)
    if values.shape[1] > 1:
        values, columns = _narrowed(values, columns)
    return forks, forest.sets, roots, values, columns, forest.start


def _narrowed(values: ek.Floats, columns: ek.Array) -> tuple[ek.Floats, ek.Array]:
    """Leaves that each add to just one column, as votes do, need only that column."""
    leaves, places = np.divmod(np.flatnonzero(values), values.shape[1])
    if (leaves[1:] == leaves[:-1]).any():
        return values, columns
    narrow = np.zeros((len(values), 1))
    narrow[leaves, 0] = values[leaves, places]
    columns[leaves] += places.astype(np.int32)
    return narrow, columns


class SweptTrees:
    """Trees as sweeps over planes of byte codes. A plane is a column, by up to 254 thresholds."""

    @staticmethod
    def suits(forest: Forest) -> bool:
        """Whether a byte can number each tree's leaves, and each level that a set holds."""
        rare_levels = np.unpackbits(forest.sets[:, MISSING // 8 :], axis=1, bitorder="little")
        is_small = all(len(tree.leaf_values) <= sweeping.MAX_LEAVES for tree in forest.trees)
        return is_small and not rare_levels[:, MISSING % 8 :].any()

    def __init__(self, forest: Forest) -> None:
        self._start = forest.start
        self._columns: list[int] = []
        self._edges: list[ek.Floats] = []
        self._codebooks: dict[object, Codebook] = {}
        nodes = np.frombuffer(b"".join(tree.nodes.tobytes() for tree in forest.trees), NODE)
        sizes = np.array([len(tree.nodes) for tree in forest.trees])
        regions = np.empty(len(nodes), np.uint8)
        for tree, stop in zip(forest.trees, np.cumsum(sizes), strict=True):
            number_regions(tree.nodes, regions[stop - len(tree.nodes) : stop])
        is_leaf, owners = nodes["column"] == LEAF, np.repeat(np.arange(len(sizes)), sizes)
        first_splits = np.concatenate(([0], np.cumsum(sizes // 2)))
        first_leaves = first_splits[owners[is_leaf]] + owners[is_leaf]
        by_leaf = forest.leaf_values()
        values = np.empty_like(by_leaf)
        values[first_leaves + regions[is_leaf]] = by_leaf[first_leaves + nodes["child"][is_leaf]]
        splits = self._coded(nodes[~is_leaf], np.take(forest.first_sets, owners[~is_leaf]))
        splits["region"] = regions[~is_leaf]
        sets = np.ascontiguousarray(forest.sets[:, : MISSING // 8 + 1])
        self._sweeps = Sweeps(splits, first_splits, sets, values, forest.first_columns)

    def _coded(self, nodes: ek.Array, first_sets: ek.Integers) -> ek.Array:
        """The splits in terms of planes, which are set up along the way."""
        splits, is_category = np.zeros(len(nodes), SWEEP), nodes["category_set"] != NO_SET
        splits["category_set"] = np.where(is_category, nodes["category_set"] + first_sets, NO_SET)
        splits["missing_left"] = nodes["missing_left"]
        kinds = nodes["column"].astype(np.int64) * 2 + is_category
        order = np.argsort(kinds, kind="stable")
        for alike in filter(len, np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)):
            edges, ranks = np.unique(nodes["threshold"][alike], return_inverse=True)
            planes = np.split(edges, range(_EDGES_PER_PLANE, len(edges), _EDGES_PER_PLANE))
            if is_category[alike[0]]:
                planes, ranks = [_LEVEL_EDGES], np.zeros_like(ranks)
            splits["plane"][alike] = len(self._edges) + ranks // _EDGES_PER_PLANE
            splits["limit"][alike] = ranks % _EDGES_PER_PLANE + nodes["missing_left"][alike]
            self._columns += [int(nodes["column"][alike[0]])] * len(planes)
            self._edges += planes
        return splits

    def predict(self, matrix: ek.Array) -> ek.Floats:
        if matrix.dtype not in self._codebooks:
            missing = [MISSING] * len(self._edges)
            codebook = build_codebook(self._columns, self._edges, missing, matrix.dtype)
            self._codebooks[matrix.dtype] = codebook
        padded = -(-len(matrix) // sweeping.ROWS) * sweeping.ROWS
        # An odd number of cache lines apart, the planes do not evict one another.
        codes = aligned_zeros((len(self._edges), padded + 64), np.uint8)
        encode(matrix, self._codebooks[matrix.dtype], codes, 0)
        totals = np.repeat(self._start[:, None], padded, axis=1)
        sweeping.sweep(codes, self._sweeps, totals)
        return np.ascontiguousarray(totals[:, : len(matrix)].T)
