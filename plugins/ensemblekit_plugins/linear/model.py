"""A fitted linear model."""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel

NUMERIC = -1
AS_IF_INFINITE = 1e150  # sums of larger numbers could overflow
_EVERY_COLUMN = np.empty(0, np.int64)


class Cells(NamedTuple):
    """Rows in CSR form. For a dense matrix, `columns` is empty."""

    values: ek.Floats
    starts: ek.Integers
    columns: ek.Integers


def cells_of(matrix: Any) -> Cells:
    """The values are the matrix's own, if it is of writable float64 in C order."""
    if isinstance(matrix, np.ndarray):
        values, columns = matrix, _EVERY_COLUMN
        starts = np.arange(len(matrix) + 1) * matrix.shape[1]
    else:
        values, starts, columns = matrix.data, matrix.indptr, matrix.indices
    floats = np.require(values, np.float64, ["C", "W"]).ravel()
    return Cells(floats, starts.astype(np.int64), columns.astype(np.int64))


class Layout:
    """Where each column's weights are. A category has a row per level, and then one for missing."""

    def __init__(self, level_counts: ek.Integers) -> None:
        self.level_counts = level_counts
        self.numbers = np.flatnonzero(level_counts == NUMERIC)
        self.categories = np.flatnonzero(level_counts != NUMERIC)
        self.sizes = level_counts[self.categories]
        self.firsts = (self.sizes + 1).cumsum() - (self.sizes + 1)
        self.n_levels = int((self.sizes + 1).sum())

    @classmethod
    def of(cls, columns: Sequence[ek.Column]) -> Layout:
        return cls(np.array([NUMERIC if it.levels is None else len(it.levels) for it in columns]))


@ek.fitted("linear_model")
class LinearModel(ek.Predictor):
    """Weights have a column per score. An infinite number counts as the extreme seen in training.

    `summary` holds the numeric columns' means, spreads, lowest and highest values.
    """

    intercept: ek.Floats
    slopes: ek.Floats
    if_missing: ek.Floats
    level_weights: ek.Floats
    summary: ek.Floats
    level_counts: ek.Integers
    loss: ek.Loss

    @functools.cached_property
    def _layout(self) -> Layout:
        return Layout(self.level_counts)

    @functools.cached_property
    def _terms(self) -> _Terms:
        layout, (means, _, lows, highs) = self._layout, self.summary
        places = np.empty(len(self.level_counts), np.int64)
        places[layout.numbers], places[layout.categories] = range(len(means)), layout.firsts
        at_means = self.slopes * means[:, None]
        floats = self.slopes, self.if_missing + at_means, self.level_weights, lows, highs
        base = self.intercept - at_means.sum(axis=0)
        return _Terms(
            places, self.level_counts.astype(np.int64), base, *(it.copy() for it in floats)
        )

    def predict(self, features: ek.Features) -> ek.Floats:
        values = features.values if features.is_sparse else features.matrix
        scores = np.empty((features.n_rows, len(self.intercept)))
        _score(cells_of(values), self._terms, scores)
        return self.loss.inverse_link(scores)

    def importances(self, n_columns: int) -> ek.Floats:
        """The size of each column's weights: per standard deviation, or its levels' spread."""
        layout, sizes = self._layout, np.zeros(n_columns)
        effects = np.abs(self.slopes) * self.summary[1][:, None] + np.abs(self.if_missing) / 2
        sizes[layout.numbers] = effects.sum(axis=1)
        sizes[layout.categories] = [it.std(axis=0).sum() for it in self._by_category()]
        return sizes

    def _by_category(self) -> list[ek.Floats]:
        return np.split(self.level_weights, self._layout.firsts)[1:]

    def describe(self, columns: Sequence[ek.Column]) -> str:
        terms = [("intercept", self._terms.base)]
        numbers = (column for column in columns if column.levels is None)
        for column, slope, gap in zip(numbers, self.slopes, self.if_missing, strict=True):
            terms += [(column.name, slope), (f"{column.name} is missing", gap)]
        levels = (
            f"{column.name} is {level}"
            for column in columns
            if column.levels is not None
            for level in (*column.levels, "missing")
        )
        terms += zip(levels, self.level_weights, strict=True)
        terms = [(name, row) for name, row in terms if row.any()]
        return "\n".join(f"{name}: {', '.join(f'{it:.4g}' for it in row)}" for name, row in terms)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        layout, width = Layout.of(columns), self.intercept.size
        per_number = (len(layout.numbers), width)
        shapes = [(width,), per_number, per_number, (layout.n_levels, width), (4, per_number[0])]
        arrays = self.intercept, self.slopes, self.if_missing, self.level_weights, self.summary
        if not (
            np.array_equal(self.level_counts, layout.level_counts)
            and shapes == [array.shape for array in arrays]
            and all(np.isfinite(array).all() for array in arrays)
        ):
            raise ValueError("a linear model needs finite weights for each of the columns")


class _Terms(NamedTuple):
    places: ek.Integers  # each column's row among the slopes, or its first among the levels
    level_counts: ek.Integers
    base: ek.Floats  # the scores where every number is zero
    slopes: ek.Floats
    if_missing: ek.Floats
    level_weights: ek.Floats
    lows: ek.Floats
    highs: ek.Floats


@kernel
def _score(cells: Cells, terms: _Terms, scores: ek.Floats) -> None:
    """A zero adds nothing, so dense and sparse twins round alike."""
    values, starts, columns = cells
    for row in range(len(scores)):
        for output in range(scores.shape[1]):
            scores[row, output] = terms.base[output]
        for cell in range(starts[row], starts[row + 1]):
            column = columns[cell] if len(columns) else cell - starts[row]
            value, place, n_levels = values[cell], terms.places[column], terms.level_counts[column]
            for output in range(scores.shape[1]):
                if n_levels != NUMERIC:
                    level = int(value) if 0 <= value < n_levels else n_levels
                    scores[row, output] += terms.level_weights[place + level, output]
                elif np.isnan(value):
                    scores[row, output] += terms.if_missing[place, output]
                else:
                    if abs(value) > AS_IF_INFINITE:
                        value = terms.highs[place] if value > 0 else terms.lows[place]
                    scores[row, output] += value * terms.slopes[place, output]
