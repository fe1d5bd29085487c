"""The data. Every library gets the same float32 matrix, with categories as codes."""

import functools
import tomllib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

DATA = Path(__file__).parents[3] / "shared" / "data"
SYNTHETIC = {
    "tall": (1_000_000, 28),
    "wide": (100_000, 200),
    "medium": (100_000, 28),
    "small": (20_000, 28),
    "tiny": (1000, 10),
}
_FEWEST_ROWS = 500
_TEST_ROWS = 50_000


@dataclass(frozen=True)
class Workload:
    name: str
    X: np.ndarray
    y: np.ndarray
    test_X: np.ndarray
    test_y: np.ndarray
    n_classes: int  # zero for regression
    categories: tuple[int, ...] = ()
    queries: np.ndarray | None = None  # for ranking: each training row's, in rising order
    weights: np.ndarray | None = None

    @property
    def task(self):
        return {0: "regression", 2: "binary"}.get(self.n_classes, "multiclass")

    @property
    def query_sizes(self):
        return None if self.queries is None else np.unique(self.queries, return_counts=True)[1]

    def head(self, n_rows):
        by_row = {name: getattr(self, name) for name in ("X", "y", "queries", "weights")}
        return replace(self, **{name: it[:n_rows] for name, it in by_row.items() if it is not None})

    def as_numbers(self):
        """Without categories or gaps, which not every forest has a fast path for."""
        X, test_X = (np.nan_to_num(matrix, nan=-1) for matrix in (self.X, self.test_X))
        return replace(self, X=X, test_X=test_X, categories=())

    def loss(self, predict):
        """The test log loss, or the root mean squared error."""
        if not self.n_classes:
            return self.root_squared_error(predict)
        chances = self._answers(predict)[np.arange(len(self.test_y)), self.test_y]
        return float(-np.log(chances.clip(1e-7)).mean())

    def root_squared_error(self, predict):
        return float(np.sqrt(self.squared_errors(predict).mean()))

    def squared_errors(self, predict):
        """Per test row. On classes this is the Brier score, which suits a forest's votes."""
        truth = np.eye(self.n_classes)[self.test_y] if self.n_classes else self.test_y[:, None]
        return np.square(self._answers(predict) - truth).sum(axis=1)

    def _answers(self, predict):
        answers = np.asarray(predict(self.test_X), float).reshape(len(self.test_y), -1)
        is_one_of_two = self.n_classes == 2 and answers.shape[1] == 1
        return np.hstack([1 - answers, answers]) if is_one_of_two else answers


def scaled(n_rows, scale):
    return max(_FEWEST_ROWS, round(n_rows * scale))


def synthetic(name, n_rows, n_columns, n_classes=2):
    """A noisy score with linear, curved and interacting terms, cut into classes of equal size."""
    rng, total = np.random.default_rng(0), n_rows + _TEST_ROWS
    X = rng.standard_normal((total, n_columns), np.float32)
    slopes = rng.standard_normal(min(n_columns, 20), np.float32)
    score = X[:, : len(slopes)] @ slopes * 1.5 / len(slopes) ** 0.5 + rng.logistic(size=total)
    score += X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + np.abs(X[:, 3])
    y = np.digitize(score, np.quantile(score, np.arange(1, n_classes) / n_classes))
    return Workload(name, X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], n_classes)


@functools.cache
def data_sets():
    index = DATA / "datasets.toml"
    return tomllib.loads(index.read_text()) if index.exists() else {}


def load(name, scale):
    if name in SYNTHETIC:
        n_rows, n_columns = SYNTHETIC[name]
        return synthetic(name, scaled(n_rows, scale), n_columns)
    whole = _read(name, data_sets()[name])
    return whole.head(scaled(len(whole.y), scale))


def _read(name, about):
    import polars as pl

    table = pl.read_parquet(DATA / about["file"])
    y, n_classes = table[about["target"]].to_numpy(), 0
    if about["task"] in ("binary", "multiclass"):
        classes, y = np.unique(y, return_inverse=True)
        n_classes = len(classes)
    table = table.drop(about["target"], about.get("group", []))
    categories = tuple(place for place, kind in enumerate(table.dtypes) if kind == pl.String)
    coded = table.with_columns(pl.col(pl.String).rank("dense") - 1)
    X, y = coded.cast(pl.Float32).to_numpy(order="c"), y if n_classes else y.astype(float)
    train, test = np.split(np.random.default_rng(0).permutation(len(y)), [len(y) * 3 // 4])
    return Workload(name, X[train], y[train], X[test], y[test], n_classes, categories)
