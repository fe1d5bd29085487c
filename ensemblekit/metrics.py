"""Named measures of how well (rows, width) predictions match labels. All heed the weights."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import ClassVar

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import SpecError, suggest
from ensemblekit.parts import Part
from ensemblekit.registry import registry
from ensemblekit.targets import Labels, Task

__all__ = [
    "AnyMetric",
    "Standard",
    "accuracy",
    "auc",
    "log_loss",
    "mae",
    "named",
    "ndcg",
    "r2",
    "rmse",
    "score",
]

_LEAST_PROBABILITY = 1e-15


class Metric(Part, ABC):
    """A measure of your own. Once registered, its name works wherever a standard one's does."""

    kind: ClassVar[str] = "metric"
    task: ClassVar[Task | None] = None
    higher_is_better: ClassVar[bool] = False

    @abstractmethod
    def measure(self, labels: Labels, predictions: Floats) -> float:
        """NaN where the labels leave it undefined, as one class does for `auc`."""


@attrs.frozen
class Standard:
    """A metric that needs no plugin."""

    measure: Callable[[Labels, Floats], float]
    task: Task
    higher_is_better: bool = False


type AnyMetric = Metric | Standard


def _mean(labels: Labels, values: Array) -> float:
    per_row = values.mean(axis=1) if values.ndim == 2 else values
    return float(np.average(per_row, weights=labels.weights))


def accuracy(labels: Labels, predictions: Floats) -> float:
    chosen = predictions > 0.5 if labels.y.ndim == 2 else predictions.argmax(axis=1)
    return _mean(labels, chosen == labels.y)


def log_loss(labels: Labels, predictions: Floats) -> float:
    if labels.y.ndim == 2:
        of_truth = np.where(labels.y > 0, predictions, 1 - predictions)
    else:
        of_truth = predictions[np.arange(labels.n_rows), labels.y]
    return _mean(labels, -np.log(np.maximum(of_truth, _LEAST_PROBABILITY)))


def auc(labels: Labels, predictions: Floats) -> float:
    """For two classes: the chance that a row of the second outranks one of the first."""
    if labels.y.ndim == 2 or labels.n_classes != 2:
        return np.nan
    _, rank = np.unique(predictions[:, 1], return_inverse=True)
    first, second = (np.bincount(rank, labels.row_weights() * (labels.y == c)) for c in (0, 1))
    pairs = first.sum() * second.sum()
    return float((second * (first.cumsum() - first / 2)).sum() / pairs) if pairs else np.nan


def rmse(labels: Labels, predictions: Floats) -> float:
    return float(np.sqrt(_mean(labels, np.square(predictions - labels.as_matrix()))))


def mae(labels: Labels, predictions: Floats) -> float:
    return _mean(labels, np.abs(predictions - labels.as_matrix()))


def r2(labels: Labels, predictions: Floats) -> float:
    y = labels.as_matrix()
    if not np.ptp(y[labels.row_weights() > 0], axis=0).any():
        return np.nan
    spread = rmse(labels, np.average(y, axis=0, weights=labels.weights))
    return 1 - (rmse(labels, predictions) / spread) ** 2


def ndcg(labels: Labels, predictions: Floats, at: int = 10) -> float:
    """How well each group's first `at` rows are chosen and ordered, with gains of 2^y - 1.

    Tied rows share their ranks. A group weighs its rows' mean, and scores 1 if none is relevant.
    """
    if labels.groups is None or labels.y.ndim == 2:
        return np.nan
    rows = np.flatnonzero(labels.row_weights())
    _, group, sizes = np.unique(labels.groups[rows], return_inverse=True, return_counts=True)
    gains, in_order = np.exp2(labels.y[rows]) - 1, np.sort(group)
    ranks = np.arange(len(rows)) - (sizes.cumsum() - sizes)[in_order]
    discounts = (ranks < at) / np.log2(ranks + 2)

    def dcg(scores: Floats) -> Floats:
        order = np.lexsort((-scores, group))
        tie = np.cumsum((ranks == 0) | (np.diff(scores[order], prepend=0) != 0)) - 1
        shared = np.bincount(tie, discounts) / np.bincount(tie)
        return np.asarray(np.bincount(in_order, gains[order] * shared[tie]), np.float64)

    best = dcg(gains)
    shares = np.divide(dcg(predictions[rows, 0]), best, out=np.ones(len(best)), where=best > 0)
    weights = np.bincount(group, labels.row_weights()[rows]) / sizes
    return float(np.average(shares, weights=weights))


METRICS = {
    "accuracy": Standard(accuracy, "classification", higher_is_better=True),
    "log_loss": Standard(log_loss, "classification"),
    "auc": Standard(auc, "classification", higher_is_better=True),
    "rmse": Standard(rmse, "regression"),
    "mae": Standard(mae, "regression"),
    "r2": Standard(r2, "regression", higher_is_better=True),
    "ndcg": Standard(ndcg, "regression", higher_is_better=True),
}


def named(name: str) -> AnyMetric:
    if name in METRICS:
        return METRICS[name]
    if name not in (own := registry().names(Metric)):
        raise SpecError(f"{name!r} is no known metric; {suggest(name, [*METRICS, *own])}", "metric")
    return Metric.from_spec(name)


def score(labels: Labels, predictions: Floats) -> dict[str, float]:
    """The standard metrics of the labels' task, without those that are undefined for them."""
    suited = {name: metric for name, metric in METRICS.items() if metric.task == labels.task}
    suited.pop("ndcg", None)  # groups alone do not make a task a ranking
    values = {name: metric.measure(labels, predictions) for name, metric in suited.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}
