"""Small trees in terms of bytes, so that a vector can hold many rows or many trees.

A plane is a column, coded by up to 254 of its thresholds. A row is in one region of a tree, at
first region 0. Split `k` moves the rows of its region that go right to region `k + 1`.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.trees.encoding import Codebook, build_codebook
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE
from ensemblekit_plugins.trees.predicting.forest import Forest

MISSING = 255

_MAX_LEAVES = 256
_EDGES_PER_PLANE = MISSING - 1
_LEVEL_EDGES = np.arange(MISSING, dtype=np.float64) + 0.5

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
    """The `trees` of a forest that fits bytes, and the `columns` that their planes code."""

    def __init__(self, forest: Forest) -> None:
        nodes = np.frombuffer(b"".join([tree.nodes.tobytes() for tree in forest.trees]), NODE)
        firsts = np.cumsum([0, *(len(tree.nodes) // 2 for tree in forest.trees)])
        by_leaf, sets = forest.leaf_values(), forest.sets[:, : MISSING // 8 + 1].copy()
        splits, thresholds = np.zeros(firsts[-1], SPLIT), np.empty(firsts[-1])
        self.trees = ByteTrees(splits, firsts, sets, np.empty_like(by_leaf), forest.first_columns)
        self.start = forest.start
        self.columns: list[int] = []
        self._edges: list[ek.Floats] = []
        self._codebooks: dict[object, Codebook] = {}
        room = np.empty(2 * _MAX_LEAVES, np.uint8)
        _number_regions(nodes, np.array(forest.first_sets), by_leaf, self.trees, thresholds, room)
        self._assign_planes(splits, thresholds)

    def _assign_planes(self, splits: ek.Array, thresholds: ek.Floats) -> None:
        """Turn each split's column and threshold into a plane and a limit."""
        kinds = splits["plane"].astype(np.int64) * 2 + (splits["category_set"] != NO_SET)
        order = kinds.argsort()
        first_planes, ranks = np.empty((2, len(splits)), np.int64)
        for alike in filter(len, np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1)):
            column, is_category = divmod(int(kinds[alike[0]]), 2)
            first_planes[alike] = len(self._edges)
            if is_category:
                planes, ranks[alike] = [_LEVEL_EDGES], 0
            else:
                edges, ranks[alike] = np.unique(thresholds[alike], return_inverse=True)
                firsts = range(0, len(edges), _EDGES_PER_PLANE)
                planes = [edges[first : first + _EDGES_PER_PLANE] for first in firsts]
            self.columns += [column] * len(planes)
            self._edges += planes
        splits["plane"] = first_planes + ranks // _EDGES_PER_PLANE
        splits["limit"] = ranks % _EDGES_PER_PLANE + splits["missing_left"]

    def codebook(self, dtype: "np.dtype[np.floating]") -> Codebook:
        if dtype not in self._codebooks:
            missing = [MISSING] * len(self._edges)
            self._codebooks[dtype] = build_codebook(self.columns, self._edges, missing, dtype)
        return self._codebooks[dtype]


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
