"""Predicting for a table as if some of its columns held other values."""

from collections.abc import Mapping

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.features import Features
from ensemblekit.predictors import Predictor

_BLOCK_CELLS = 2**19


def column_of(features: Features, at: int) -> Array:
    return Features(features.values[:, [at]], features.columns[at : at + 1]).matrix[:, 0]


def predict_altered(predictor: Predictor, features: Features, new: Mapping[int, Array]) -> Floats:
    """`new` has a value per row for each column to replace. Only a block is copied at a time."""
    dtype = np.result_type(features.values.dtype, *new.values())
    size, answers = max(64, _BLOCK_CELLS // len(features.columns)), []
    for first in range(0, features.n_rows, size):
        block = features.take(rows := slice(first, first + size))
        block.values = block.matrix.astype(dtype)
        for at, values in new.items():
            block.values[:, at] = values[rows]
        answers.append(predictor.predict(block))
    return np.concatenate(answers)
