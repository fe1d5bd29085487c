"""Named measures of how well (rows, width) predictions match labels. All heed the weights."""

from collections.abc import Callable

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import SpecError, suggest
from ensemblekit.targets import Labels, Task

_LEAST_PROBABILITY = 1e-15


@attrs.frozen
class Metric:
    """`measure` gives NaN where the labels leave it undefined, as one class does for `auc`."""

    measure: Callable[[Labels, Floats], float]
    task: Task
    higher_is_better: bool = False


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


METRICS = {
    "accuracy": Metric(accuracy, "classification", higher_is_better=True),
    "log_loss": Metric(log_loss, "classification"),
    "auc": Metric(auc, "classification", higher_is_better=True),
    "rmse": Metric(rmse, "regression"),
    "mae": Metric(mae, "regression"),
    "r2": Metric(r2, "regression", higher_is_better=True),
}


def named(name: str) -> Metric:
    if name not in METRICS:
        raise SpecError(f"{name!r} is no known metric; {suggest(name, METRICS)}", "metric")
    return METRICS[name]


def score(labels: Labels, predictions: Floats) -> dict[str, float]:
    """The standard metrics of the labels' task, without those that are undefined for them."""
    suited = {name: metric for name, metric in METRICS.items() if metric.task == labels.task}
    values = {name: metric.measure(labels, predictions) for name, metric in suited.items()}
    return {name: value for name, value in values.items() if not np.isnan(value)}
