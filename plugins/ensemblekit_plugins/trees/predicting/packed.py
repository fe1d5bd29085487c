"""The sum of many trees, by whichever kernel suits the trees and the rows."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy import empty, ndarray  # looking these up in `np` would be a twentieth of one row's time

import ensemblekit as ek
from ensemblekit_plugins.trees.predicting.abreast import (
    can_shuffle_bytes,
    lay_out_abreast,
    sweep_abreast,
)
from ensemblekit_plugins.trees.predicting.forest import Forest, TreeArrays
from ensemblekit_plugins.trees.predicting.planes import Planes, fits_bytes
from ensemblekit_plugins.trees.predicting.shortcuts import SparseTrees
from ensemblekit_plugins.trees.predicting.sweeping import sweep, sweep_sparse
from ensemblekit_plugins.trees.predicting.walking import lay_out_paths, walk

_TREES_TO_SWEEP = 8
_TREES_ABREAST = 24
# Coding the rows and padding them to a vector pays from about here.
_ROWS_TO_SWEEP = 48
_SPARSE_ROWS_TO_SWEEP = 36
_MOST_ROWS_ABREAST = 100
# Sparse rows with this few columns for each stored value are walked sooner as dense ones.
_COLUMNS_PER_VALUE = 16
_DENSE_CELLS = 2**20

_entry_points: dict[tuple[object, object], Callable[..., None]] = {}


class PackedTrees:
    """`start` plus each tree's leaf values, from that tree's first column on.

    Every kernel adds the trees in order, so they agree to the last bit.
    """

    def __init__(
        self, trees: Sequence[TreeArrays], first_columns: Sequence[int], start: ek.Floats
    ) -> None:
        self._forest, self._width = Forest.of(trees, first_columns, start), len(start)
        self._can_sweep = can_sweep = len(trees) >= _TREES_TO_SWEEP and fits_bytes(self._forest)
        self._goes_abreast = can_sweep and len(trees) >= _TREES_ABREAST and can_shuffle_bytes()
        few = _MOST_ROWS_ABREAST if self._goes_abreast else _ROWS_TO_SWEEP
        self._rows_to_sweep = few if can_sweep else math.inf
        self._by_dtype: dict[object, Callable[[ek.Array, ek.Floats], None]] = {}

    def predict(self, features: ek.Features) -> ek.Floats:
        matrix = features.values
        n_rows, _ = matrix.shape
        if not isinstance(matrix, ndarray):
            if features.is_sparse:
                return self._predict_sparse(matrix)
            matrix = features.matrix
        if n_rows >= self._rows_to_sweep:
            return sweep(self._planes, matrix)
        out = empty((n_rows, self._width))
        (self._by_dtype.get(matrix.dtype) or self._bind(matrix, out))(matrix, out)
        return out

    def _predict_sparse(self, matrix: Any) -> ek.Floats:
        n_rows, n_columns = matrix.shape
        if self._can_sweep and n_rows >= _SPARSE_ROWS_TO_SWEEP:
            return sweep_sparse(self._planes, matrix)
        if n_rows * n_columns > _COLUMNS_PER_VALUE * matrix.nnz:
            return self._sparse.predict(matrix)
        if n_rows <= (size := max(256, _DENSE_CELLS // n_columns)):
            return self.predict(ek.Features(matrix.toarray(), ()))
        blocks = (matrix[first : first + size] for first in range(0, n_rows, size))
        return np.concatenate([*map(self._predict_sparse, blocks)])

    def _bind(self, matrix: ek.Array, out: ek.Floats) -> Callable[[ek.Array, ek.Floats], None]:
        """A kernel's machine code itself, as numba takes longer to choose it than one row does.

        Nothing checks its arguments, but only the matrix's dtype ever differs.
        """
        kernel, layout = self._row_by_row
        if (key := (kernel, matrix.dtype)) not in _entry_points:
            kinds = tuple(map(kernel.typeof_pyval, (layout, matrix, out)))
            _entry_points[key] = kernel.compile(kinds)
        self._by_dtype[matrix.dtype] = bound = functools.partial(_entry_points[key], layout)
        return bound

    @functools.cached_property
    def _row_by_row(self) -> tuple[Any, object]:
        if self._goes_abreast and (trees := lay_out_abreast(self._planes)):
            return sweep_abreast, trees
        return walk, lay_out_paths(self._forest)

    @functools.cached_property
    def _planes(self) -> Planes:
        return Planes(self._forest)

    @functools.cached_property
    def _sparse(self) -> SparseTrees:
        return SparseTrees(self._forest)
