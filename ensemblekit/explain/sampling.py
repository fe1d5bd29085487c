"""Shapley values of any predictor, estimated from its predictions alone.

A walk starts at a background row and takes on the explained row's cells, one column at a time in a
random order. Each column is credited with the change that it makes, so the credits add up exactly.
Every order is also walked backwards, which leaves no error from interactions of two columns. All
rows take the same walks, so a row's values do not depend on the rows explained with it.
"""

import functools

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.features import Features
from ensemblekit.predictors import Explainer, Predictor


def draw_background(rows: Features, count: int, rng: np.random.Generator) -> Array:
    """`count` of the rows. None is drawn again until all have been."""
    return rows.take(np.resize(rng.permutation(rows.n_rows), count)).matrix


def sampling_explainer(
    predictor: Predictor, background: Array, rng: np.random.Generator
) -> Explainer:
    count, n_columns = background.shape
    orders = rng.permuted(np.tile(np.arange(n_columns), (count, 1)), axis=1)
    starts, orders = np.vstack([background] * 2), np.vstack([orders, orders[:, ::-1]])
    return Explainer(functools.partial(_walk, predictor, starts, orders))


def _walk(predictor: Predictor, starts: Array, orders: Integers, features: Features) -> Floats:
    goals = features.matrix
    (n_rows, n_columns), n_walks = goals.shape, len(starts)
    walks = np.arange(n_walks)
    cells = np.tile(starts.astype(np.result_type(starts, goals)), (n_rows, 1, 1))
    offset = None if features.offset is None else features.offset.repeat(n_walks, axis=0)
    hybrids = Features(cells.reshape(-1, n_columns), features.columns, offset)
    answers = np.array(predictor.predict(hybrids), np.float64).reshape(n_rows, n_walks, -1)
    credits = np.zeros((n_rows, n_columns + 1, answers.shape[2]))
    credits[:, -1] = answers.sum(axis=1)
    for columns in orders.T:
        old, new = starts[walks, columns], goals[:, columns]
        cells[:, walks, columns] = new
        # Where the cell stays the same, as most do in sparse data, so does the prediction.
        row, walk = np.nonzero((old != new) & ~(np.isnan(old) & np.isnan(new)))
        if len(row):
            changed = slice(None) if len(row) == new.size else row * n_walks + walk
            fresh = predictor.predict(hybrids.take(changed))
            np.add.at(credits, (row, columns[walk]), fresh - answers[row, walk])
            answers[row, walk] = fresh
    return credits / n_walks
