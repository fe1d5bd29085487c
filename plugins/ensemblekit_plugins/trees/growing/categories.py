"""Splits on categories. Sorted by their mean target, levels can be scanned like numbers."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, at, count_bits
from ensemblekit_plugins.kernels.vectors import bits, load, repeat, store
from ensemblekit_plugins.trees.growing.state import Sapling

PADDING = 16

# Sorting levels of pure noise and cutting in the middle explains this share of their variance.
_EXPLAINED_BY_CHANCE = 2 / np.pi


@subroutine
def sort_levels(levels: Pointer, keys: Pointer, count: int, ordered: Pointer) -> None:
    """Write `levels` to `ordered` by rising float32 key, ties in their given order.

    Counting the smaller keys is quadratic, but has no branches and beats a comparison sort up to
    several hundred levels. `keys` needs room for `PADDING` more.
    """
    store(at(keys, count), repeat(np.float32(np.inf), PADDING))
    for place in range(count):
        ordered[place] = -1
    for index in range(count):
        place = 0
        for first in range(0, count, PADDING):
            place += count_bits(bits(load(at(keys, first), PADDING) < keys[index]))
        while ordered[place] >= 0:
            place += 1
        ordered[place] = levels[index]


@inline
def optimism(tree: Sapling, n_levels: int, noise: float) -> float:
    """How much of a split's score the sorting alone would bring, were the column pure noise.

    Without this handicap, a column of many levels wins over columns that tell more.
    """
    return float(
        tree.settings.category_penalty * _EXPLAINED_BY_CHANCE * max(0, n_levels - 2) * noise
    )


@subroutine
def record_sets(tree: Sapling, node: int, ordered: Pointer, n_left: int, count: int) -> None:
    n_bytes = tree.sets.shape[2]
    sets = at(tree.sets, node * 2 * n_bytes)
    for byte in range(2 * n_bytes):
        sets[byte] = 0
    for place in range(count):
        level = ordered[place]
        sets[(place >= n_left) * n_bytes + (level >> 3)] |= 1 << (level & 7)
