"""The training rows as a linear model's terms, in blocks that stay in the cache.

The terms are the intercept, the standardized numbers, a flag for each number that is ever missing,
and then each category's levels. A missing number counts as the column's mean.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.linear.block import Block
from ensemblekit_plugins.linear.model import Layout, LinearModel
from ensemblekit_plugins.linear.standardizing import standardize
from ensemblekit_plugins.machinery.minimizing import Scaling

_MOST_TERMS_TO_INVERT = 1000
_MOST_FLAGS = 250
_BLOCK_ROWS = 2**13
_MOST_BLOCK_ROWS = 2**16
_SUMS_AT_ONCE = 32


class Design:
    """Built once per fit, from the features alone, and shared by every member and fold."""

    def __init__(self, features: ek.TrainingFeatures) -> None:
        counts = np.ones(features.n_rows) if features.repeats is None else features.repeats
        self._layout, self._is_sparse = Layout.of(features.columns), features.is_sparse
        numbers = _own_copy(features, self._layout.numbers)
        self._gappy, gaps = _gaps_in(numbers)
        self._summary, self._units = standardize(numbers, counts)
        means = self._summary[0]
        self._first_gap = 1 + len(means)
        self._first_level = self._first_gap + len(gaps)
        self.n_terms = self._first_level + self._layout.n_levels
        codes = ek.Features(features.values[:, self._layout.categories], ()).matrix
        levels = np.fmin(codes, self._layout.sizes).astype(np.intp) + self._layout.firsts
        # Each block costs a pass over the terms, so it should have as many rows as those.
        size = max(_BLOCK_ROWS, min(self.n_terms, _MOST_BLOCK_ROWS))
        self.rows = [slice(first, first + size) for first in range(0, features.n_rows, size)]
        self._blocks = [
            Block(
                numbers=numbers if len(self.rows) == 1 else numbers[rows],
                centers=means / self._units * self._is_sparse,
                gaps=[
                    it[slice(*it.searchsorted([rows.start, rows.stop]))] - rows.start for it in gaps
                ],
                levels=np.ascontiguousarray(levels[rows].T) + self._first_level,
                n_terms=self.n_terms,
            )
            for rows in self.rows
        ]

    def summed(self, term: Callable[[Block, int], ek.Floats], context: ek.Context) -> ek.Floats:
        """`term(block, its number)` over the blocks, added in their order on any threads."""
        total: Any = 0.0
        for first in range(0, len(self.rows), _SUMS_AT_ONCE):
            some = range(len(self.rows))[first : first + _SUMS_AT_ONCE]
            total = sum(context.map(lambda at: term(self._blocks[at], at), some), total)
        return np.asarray(total)

    def inverse_curvature(
        self, curvatures: ek.Floats, penalties: ek.Floats, context: ek.Context
    ) -> Scaling:
        """Exact among the weightiest terms, however correlated, and diagonal for the rest."""
        parts = [curvatures[rows] for rows in self.rows]
        # A flag is its own square.
        diagonal = self.summed(lambda it, at: it.transposed_times(parts[at][:, None]), context)
        diagonal[1 : self._first_gap, 0] = diagonal[0] * np.square(self._summary[1] / self._units)
        diagonal += penalties[:, None]
        n_flags = min(_MOST_FLAGS, _MOST_TERMS_TO_INVERT - self._first_gap)
        if self._is_sparse or n_flags < 0:
            return lambda gradient: gradient / diagonal
        flags = (-diagonal[self._first_gap :, 0]).argsort(kind="stable")[:n_flags]
        terms = np.append(np.arange(self._first_gap), flags + self._first_gap)
        ridge = np.diag(penalties[terms] + 1e-10 * diagonal[0])  # so that it is never singular
        gram = self.summed(lambda it, at: it.gram(terms, parts[at]), context)
        inverse = np.linalg.inv(gram + ridge)

        def scale(gradient: ek.Floats) -> ek.Floats:
            scaled = gradient / diagonal
            scaled[terms] = inverse @ gradient[terms]
            return scaled

        return scale

    def model(self, weights: ek.Floats, start: ek.Floats, loss: ek.Loss) -> LinearModel:
        """The model of these weights, in the features' own units."""
        if_missing = np.zeros_like(weights[1 : self._first_gap])
        if_missing[self._gappy] = weights[self._first_gap : self._first_level]
        return LinearModel(
            intercept=start + weights[0],
            slopes=weights[1 : self._first_gap] / self._units[:, None],
            if_missing=if_missing,
            level_weights=weights[self._first_level :],
            summary=self._summary,
            level_counts=self._layout.level_counts,
            loss=loss,
        )


def _own_copy(features: ek.Features, columns: ek.Integers) -> Any:
    some = features.values[:, slice(None) if len(columns) == len(features.columns) else columns]
    return some.astype(np.float64) if features.is_sparse else some.astype(np.float64, order="C")


def _gaps_in(numbers: Any) -> tuple[ek.Integers, list[ek.Integers]]:
    """The columns that are missing in some rows but not in all, and those rows."""
    is_missing = numbers != numbers  # unlike isnan, this also takes a sparse matrix
    if not is_missing.shape[1] or not is_missing.max():
        return np.zeros(0, int), []
    rows, columns = is_missing.nonzero()
    counts = np.bincount(columns)
    by_column = np.split(rows[columns.argsort(kind="stable")], counts.cumsum())
    gappy = np.flatnonzero((counts > 0) & (counts < numbers.shape[0]))
    return gappy, [by_column[column] for column in gappy]
