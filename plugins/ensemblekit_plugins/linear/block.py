"""Some rows of a linear model's terms. Categories and sparse columns are never expanded."""

import functools
from typing import Any

import attrs
import numpy as np

import ensemblekit as ek


@attrs.frozen(kw_only=True, eq=False)
class Block:
    """The terms are the intercept, the numbers, and then flags, which are zero or one."""

    numbers: Any
    centers: ek.Floats
    """Sparse numbers keep their zeros, so they are centred in each product instead."""
    gaps: list[ek.Integers]
    """The rows of each flag for a missing number."""
    levels: ek.Integers
    """(categories, rows): the term of each row's level."""
    n_terms: int

    @property
    def _first_gap(self) -> int:
        return 1 + len(self.centers)

    @property
    def _is_dense(self) -> bool:
        return isinstance(self.numbers, np.ndarray)

    @functools.cached_property
    def _transposed(self) -> Any:
        """SciPy takes as long to transpose a small matrix as to multiply by it."""
        return self.numbers.T

    def times(self, weights: ek.Floats) -> ek.Floats:
        """(terms, k) weights to (rows, k) scores, in the order by column that losses prefer."""
        slopes = weights[1 : self._first_gap]
        scores: ek.Floats = (
            (slopes.T @ self._transposed).T if self._is_dense else self.numbers @ slopes
        )
        scores += weights[0] - self.centers @ slopes
        for term, rows in enumerate(self.gaps, self._first_gap):
            scores[rows] += weights[term]
        for levels in self.levels:
            scores += weights.take(levels, axis=0)
        return scores

    def transposed_times(self, per_row: ek.Floats) -> ek.Floats:
        """(rows, k) values to each term's (terms, k) sum of them."""
        sums = np.zeros((self.n_terms, per_row.shape[1]))
        sums[0] = per_row.sum(axis=0)
        products = (per_row.T @ self.numbers).T if self._is_dense else self._transposed @ per_row
        sums[1 : self._first_gap] = products - self.centers[:, None] * sums[0]
        for term, rows in enumerate(self.gaps, self._first_gap):
            sums[term] = per_row[rows].sum(axis=0)
        for levels in self.levels:
            for values, totals in zip(per_row.T, sums.T, strict=True):
                totals += np.bincount(levels, values, self.n_terms)
        return sums

    def gram(self, terms: ek.Integers, curvatures: ek.Floats) -> ek.Floats:
        """The weighted products of these terms, which start with the intercept and the numbers."""
        places = np.full(self.n_terms, len(terms))  # other flags go to a spare column
        places[terms] = np.arange(len(terms))
        dense = np.zeros((len(curvatures), len(terms) + 1))
        dense[:, 0], dense[:, 1 : self._first_gap] = 1.0, self.numbers
        for term, rows in enumerate(self.gaps, self._first_gap):
            dense[rows, places[term]] = 1.0
        dense[np.arange(len(dense)), places[self.levels]] = 1.0
        dense *= np.sqrt(curvatures[:, None])
        return np.asarray(dense.T @ dense)[:-1, :-1]
