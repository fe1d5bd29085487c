"""Tables for the `features` suite. Each function takes the number of training rows."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from tests.benchmarks.workloads import Workload

COLUMNS = 24
_TEST_ROWS = 20_000
_VOCABULARY, _WORDS_PER_ROW = 20_000, 60


def _split(name, X, y, n_classes, **others):
    cut = len(y) - _TEST_ROWS
    return Workload(f"{name}, {cut:,}", X[:cut], y[:cut], X[cut:], y[cut:], n_classes, **others)


def _scored(n_rows, n_scores):
    """Correlated measures, skewed amounts, counts and flags, and noisy scores that they decide."""
    rng, total = np.random.default_rng(7), n_rows + _TEST_ROWS
    hidden = rng.standard_normal((total, COLUMNS)) + rng.standard_normal((total, 1)) / 2
    measures, amounts, counts, flags = np.split(hidden, [10, 16, 21], axis=1)
    X = np.hstack([measures, np.exp(amounts), np.floor(np.exp(counts + 1)), flags > 0.8])
    mixing = np.random.default_rng(8).standard_normal((2, COLUMNS, n_scores)) / COLUMNS**0.5
    scores = (
        2 * np.tanh(hidden) @ mixing[0] + 2 * (hidden * np.roll(hidden, 1, 1) > 0.5) @ mixing[1]
    )
    scores += hidden[:, :3].sum(axis=1, keepdims=True) / 2 + rng.gumbel(size=scores.shape) / 2
    return X.astype(np.float32), scores - np.median(scores, axis=0)


def customers(n_rows, n_classes=2):
    X, scores = _scored(n_rows, n_classes if n_classes > 2 else 1)
    y = {0: scores[:, 0], 2: (scores[:, 0] > 0) * 1}.get(n_classes, scores.argmax(axis=1))
    return _split("customers", X, y, n_classes)


def rare(n_rows):
    X, scores = _scored(n_rows, 1)
    return _split("rare", X, (scores[:, 0] > np.quantile(scores, 0.95)) * 1, 2)


def outputs(n_rows):
    return _split("outputs", *_scored(n_rows, 8), 0)


def tags(n_rows):
    X, scores = _scored(n_rows, 8)
    return _split("tags", X, (scores > 1) * 1, 2)


def weighted(n_rows):
    return replace(customers(n_rows), weights=np.random.default_rng(0).uniform(0.5, 3, n_rows))


def grouped(n_rows):
    return replace(customers(n_rows), queries=np.arange(n_rows) // 10)


def _drawn(n_rows, n_levels, per_row):
    """Codes whose frequencies follow Zipf's law, and a class that their effects decide."""
    rng, shape = np.random.default_rng(9), (n_rows + _TEST_ROWS, per_row)
    codes = (np.asarray(n_levels + 1) ** rng.random(shape)).astype(int) - 1
    effects = np.random.default_rng(10).standard_normal(np.max(n_levels) * per_row)
    own = np.arange(per_row) * np.max(n_levels) * np.ndim(n_levels)  # words share their effects
    scores = effects[codes + own].sum(axis=1) * 3 / per_row**0.5 + rng.logistic(size=len(codes))
    return codes, (scores > np.median(scores)) * 1


def _counted(columns, width):
    rows = np.repeat(np.arange(len(columns), dtype=np.int32), columns.shape[1])
    cells = np.ones(columns.size, np.float32), (rows, columns.ravel().astype(np.int32))
    return sparse.csr_matrix(cells, (len(columns), width))


def many_levels(n_rows):
    codes, y = _drawn(n_rows, np.array([5000, 2000, 500, 100, 30, 10, 5, 3]), 8)
    return _split("levels", codes.astype(np.float32), y, 2, categories=tuple(range(8)))


def one_hot(n_rows):
    sizes = np.tile([100, 30, 10, 5], 4)
    codes, y = _drawn(n_rows, sizes, len(sizes))
    return _split("one-hot", _counted(codes + sizes.cumsum() - sizes, sizes.sum()), y, 2)


def words(n_rows):
    codes, y = _drawn(n_rows, _VOCABULARY, _WORDS_PER_ROW)
    return _split("words", _counted(codes, _VOCABULARY), y, 2)
