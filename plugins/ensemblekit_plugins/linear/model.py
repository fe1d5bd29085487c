"""A fitted linear model."""

import functools
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek

NUMERIC = -1


class Layout:
    """Where each column's weights are. A category has a row per level, and then one for missing."""

    def __init__(self, level_counts: ek.Integers) -> None:
        self.level_counts = level_counts
        self.numbers = np.flatnonzero(level_counts == NUMERIC)
        self.categories = np.flatnonzero(level_counts != NUMERIC)
        self._sizes = level_counts[self.categories]
        self.firsts = (self._sizes + 1).cumsum() - (self._sizes + 1)
        self.n_levels = int((self._sizes + 1).sum())

    @classmethod
    def of(cls, columns: Sequence[ek.Column]) -> "Layout":
        return cls(np.array([NUMERIC if it.levels is None else len(it.levels) for it in columns]))

    def level_rows(self, features: ek.Features) -> ek.Integers:
        """(rows, categories) places among the levels' weights."""
        codes = ek.Features(features.values[:, self.categories], ()).matrix
        return np.asarray(np.fmin(codes, self._sizes).astype(np.intp) + self.firsts)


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

    def predict(self, features: ek.Features) -> ek.Floats:
        layout, (means, _, lows, highs) = self._layout, self.summary
        numbers = features.matrix.take(layout.numbers, axis=1)
        scores = np.tile(self.intercept, (len(numbers), 1))
        if not np.isfinite(numbers).all():
            missing = np.isnan(numbers)
            scores += _product(missing, self.if_missing)
            numbers = np.where(np.isinf(numbers), numbers.clip(lows, highs), numbers)
            numbers = np.where(missing, means, numbers)
        scores += _product(numbers - means, self.slopes)
        if layout.n_levels:
            for rows in layout.level_rows(features).T:
                scores += self.level_weights[rows]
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
        terms = [("intercept", self.intercept - self.summary[0] @ self.slopes)]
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


def _product(rows: ek.Array, weights: ek.Floats) -> ek.Floats:
    """Not BLAS, whose rounding of a row depends on the rows around it."""
    return np.asarray(np.einsum("rc,kc->rk", np.ascontiguousarray(rows), weights.T.copy()))
