"""The training rows as a linear model's terms. Categories and sparse columns are never expanded.

The terms are the intercept, the standardized numbers, a flag for each number that is ever missing,
and then each category's levels. A missing number counts as the column's mean.
"""

from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.linear.model import AS_IF_INFINITE, Layout, LinearModel
from ensemblekit_plugins.machinery.minimizing import Scaling

_MOST_TERMS_TO_INVERT = 1000
_MOST_FLAGS = 250
_BLOCK_ROWS = 2**11


class Design:
    """Built once per fit, from the features alone, and shared by every member and fold."""

    def __init__(self, features: ek.TrainingFeatures) -> None:
        counts = np.ones(features.n_rows) if features.repeats is None else features.repeats
        self._layout, self._is_sparse = Layout.of(features.columns), features.is_sparse
        self._total = float(counts.sum())
        numbers = features.values[:, self._layout.numbers].astype(np.float64)
        self._numbers: Any = numbers.tocsc() if self._is_sparse else np.asfortranarray(numbers)
        self._means, self._spreads, self._lows, self._highs = np.zeros((4, numbers.shape[1]))
        gaps = [self._standardize(column, counts) for column in range(numbers.shape[1])]
        self._gappy = np.flatnonzero([0 < len(rows) < features.n_rows for rows in gaps])
        self._gaps = [gaps[column] for column in self._gappy]
        self._units = np.where(self._spreads > 0, self._spreads, np.inf)
        # Sparse columns keep their zeros, so they are centred in each product instead.
        self._centers = self._means / self._units * self._is_sparse
        codes = ek.Features(features.values[:, self._layout.categories], ()).matrix
        levels = np.fmin(codes, self._layout.sizes).astype(np.intp) + self._layout.firsts
        self._levels = levels.T.copy()
        self._first_gap = 1 + numbers.shape[1]
        self._first_level = self._first_gap + len(self._gaps)
        self.n_terms = self._first_level + self._layout.n_levels

    def _standardize(self, column: int, counts: ek.Floats) -> ek.Integers:
        """Scale one column in place, and return the rows where it is missing."""
        if self._is_sparse:
            stored = slice(*self._numbers.indptr[column : column + 2])
            values, rows = self._numbers.data[stored], self._numbers.indices[stored]
        else:
            values, rows = self._numbers[:, column], np.arange(len(counts))
        known = (np.abs(values) <= AS_IF_INFINITE) & (counts[rows] > 0)
        seen, weights = values[known], counts[rows[known]]
        if self._is_sparse and (n_zeros := self._total - counts[rows].sum()) > 1e-12 * self._total:
            seen, weights = np.append(seen, 0.0), np.append(weights, n_zeros)
        missing = np.isnan(values)
        if len(seen):
            low, high = self._lows[column], self._highs[column] = seen.min(), seen.max()
            mean = self._means[column] = (seen * weights).sum() / weights.sum()
            if low < high:  # in units of the range, so that squares cannot overflow
                variance = (np.square((seen - mean) / (high - low)) * weights).sum() / weights.sum()
                self._spreads[column] = np.sqrt(variance) * (high - low)
        values[missing] = self._means[column]
        values.clip(self._lows[column], self._highs[column], out=values)
        values -= 0.0 if self._is_sparse else self._means[column]
        values /= self._spreads[column] or np.inf
        return np.asarray(rows[missing])

    def times(self, weights: ek.Floats) -> ek.Floats:
        """(terms, k) weights to (rows, k) scores."""
        slopes = weights[1 : self._first_gap]
        scores: ek.Floats = self._numbers @ slopes + (weights[0] - self._centers @ slopes)
        for rows, weight in zip(self._gaps, weights[self._first_gap :], strict=False):
            scores[rows] += weight
        for levels in self._levels:
            scores += weights[self._first_level :].take(levels, axis=0)
        return scores

    def transposed_times(self, per_row: ek.Floats) -> ek.Floats:
        """(rows, k) values to each term's (terms, k) sum of them."""
        sums = np.zeros((self.n_terms, per_row.shape[1]))
        sums[0] = per_row.sum(axis=0)
        sums[1 : self._first_gap] = self._numbers.T @ per_row - np.outer(self._centers, sums[0])
        for term, rows in enumerate(self._gaps, self._first_gap):
            sums[term] = per_row[rows].sum(axis=0)
        for values, totals in zip(per_row.T, sums[self._first_level :].T, strict=True):
            for levels in self._levels:
                totals += np.bincount(levels, values, len(totals))
        return sums

    def inverse_curvature(self, curvatures: ek.Floats, penalties: ek.Floats) -> Scaling:
        """Exact among the weightiest terms, however correlated, and diagonal for the rest."""
        diagonal = self.transposed_times(curvatures[:, None])  # a flag is its own square
        diagonal[: self._first_gap] = diagonal[0]
        diagonal += penalties[:, None]
        n_flags = _MOST_TERMS_TO_INVERT - self._first_gap
        if self._is_sparse or n_flags < 0:
            return lambda gradient: gradient / diagonal
        flags = (-diagonal[self._first_gap :, 0]).argsort(kind="stable")[
            : min(n_flags, _MOST_FLAGS)
        ]
        terms = np.append(np.arange(self._first_gap), flags + self._first_gap)
        ridge = np.diag(penalties[terms] + 1e-10 * diagonal[0])  # so that it is never singular
        inverse = np.linalg.inv(self._gram(terms, curvatures) + ridge)

        def scale(gradient: ek.Floats) -> ek.Floats:
            scaled = gradient / diagonal
            scaled[terms] = inverse @ gradient[terms]
            return scaled

        return scale

    def _gram(self, terms: ek.Integers, curvatures: ek.Floats) -> ek.Floats:
        """The weighted products of these terms, which start with the intercept and the numbers."""
        places = np.full(self.n_terms, len(terms))  # other flags go to a spare column
        places[terms] = np.arange(len(terms))
        gram = np.zeros((len(terms) + 1, len(terms) + 1))
        for first in range(0, len(curvatures), _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            block = np.zeros((len(curvatures[rows]), len(gram)))
            block[:, 0], block[:, 1 : self._first_gap] = 1.0, self._numbers[rows]
            for term, gaps in enumerate(self._gaps, self._first_gap):
                inside = slice(*gaps.searchsorted([rows.start, rows.stop]))
                block[gaps[inside] - first, places[term]] = 1.0
            block[np.arange(len(block)), places[self._levels[:, rows] + self._first_level]] = 1.0
            block *= np.sqrt(curvatures[rows, None])
            gram += block.T @ block
        return gram[:-1, :-1]

    def model(self, weights: ek.Floats, start: ek.Floats, loss: ek.Loss) -> LinearModel:
        """The model of these weights, in the features' own units."""
        if_missing = np.zeros_like(weights[1 : self._first_gap])
        if_missing[self._gappy] = weights[self._first_gap : self._first_level]
        return LinearModel(
            intercept=start + weights[0],
            slopes=weights[1 : self._first_gap] / self._units[:, None],
            if_missing=if_missing,
            level_weights=weights[self._first_level :],
            summary=np.array([self._means, self._spreads, self._lows, self._highs]),
            level_counts=self._layout.level_counts,
            loss=loss,
        )
