"""The trees to add up, from which each kernel's layout is made."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import numpy as np

import ensemblekit as ek


class TreeArrays(Protocol):
    @property
    def nodes(self) -> ek.Array: ...
    @property
    def category_sets(self) -> ek.Array: ...
    @property
    def leaf_values(self) -> ek.Floats: ...


class Forest(NamedTuple):
    """Trees with equally wide leaves. Their category sets are in one table."""

    trees: Sequence[TreeArrays]
    first_columns: ek.Array
    start: ek.Floats
    sets: ek.Array
    first_sets: list[int]

    @classmethod
    def of(
        cls, trees: Sequence[TreeArrays], first_columns: Sequence[int], start: ek.Floats
    ) -> Forest:
        counts, sizes = zip(*(tree.category_sets.shape for tree in trees), strict=True)
        sets, firsts = np.zeros((sum(counts), max(sizes)), np.uint8), [0]
        for tree, count, size in zip(trees, counts, sizes, strict=True):
            if count:
                sets[firsts[-1] : firsts[-1] + count, :size] = tree.category_sets
            firsts.append(firsts[-1] + count)
        columns = np.array(first_columns, np.int32)
        return cls(trees, columns, np.array(start, np.float64), sets, firsts[:-1])

    def leaf_values(self) -> ek.Floats:
        values = np.concatenate([tree.leaf_values for tree in self.trees])
        return np.ascontiguousarray(values, np.float64)


def narrowed(values: ek.Floats, columns: ek.Array) -> tuple[ek.Floats, ek.Array]:
    """Leaves, and the first column of each. If all add to just one, as votes do, only that."""
    if values.shape[1] == 1 or np.count_nonzero(values) > len(values):
        return values, columns
    leaves, places = np.divmod(np.flatnonzero(values), values.shape[1])
    if (leaves[1:] == leaves[:-1]).any():
        return values, columns
    narrow = np.zeros((len(values), 1))
    narrow[leaves, 0] = values[leaves, places]
    columns[leaves] += places.astype(np.int32)
    return narrow, columns
