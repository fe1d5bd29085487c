"""The sum of many trees, by whichever kernel suits the trees and the number of rows."""

import functools
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.predicting.layouts import (
    Forest,
    SweptTrees,
    TreeArrays,
    lay_out_walks,
)
from ensemblekit_plugins.trees.predicting.walking import walk

# Coding the rows and padding them to a vector pays from about here.
_ROWS_TO_SWEEP = 48
_TREES_TO_SWEEP = 8


class PackedTrees:
    """`start` plus each tree's leaf values, from that tree's first column on.

    Both kernels add the trees in order, so they agree to the last bit.
    """

    def __init__(
        self, trees: Sequence[TreeArrays], first_columns: Sequence[int], start: ek.Floats
    ) -> None:
        self._forest = Forest.of(trees, first_columns, start)
        self._width = len(start)
        self._can_sweep = len(trees) >= _TREES_TO_SWEEP and SweptTrees.suits(self._forest)

    def predict(self, features: ek.Features) -> ek.Floats:
        matrix = features.matrix
        if len(matrix) >= _ROWS_TO_SWEEP and self._can_sweep:
            return self._swept.predict(matrix)
        out = np.empty((len(matrix), self._width))
        walk(matrix, out, *self._walks)
        return out

    @functools.cached_property
    def _walks(self) -> tuple[ek.Array, ...]:
        return lay_out_walks(self._forest)

    @functools.cached_property
    def _swept(self) -> SweptTrees:
        return SweptTrees(self._forest)
