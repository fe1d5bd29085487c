"""XGBoost's `eval_metric` names, and its record of each evaluation set's scores."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal

import numpy as np
from sklearn.metrics import average_precision_score

from ensemblekit import metrics
from ensemblekit.arrays import Floats
from ensemblekit.model import Model
from ensemblekit.parts import part
from ensemblekit.targets import Labels

type ClassMetric = Literal["logloss", "mlogloss", "error", "merror", "auc", "aucpr"]
type NumberMetric = Literal["rmse", "mae", "mape", "rmsle"]
type History = dict[str, list[float]]


@part()
class _AveragePrecision(metrics.Metric):
    higher_is_better: ClassVar[bool] = True

    def measure(self, labels: Labels, predictions: Floats) -> float:
        return float(
            average_precision_score(
                labels.y, _ranked_by(labels, predictions), sample_weight=labels.weights
            )
        )


def _ranked_by(labels: Labels, predictions: Floats) -> Floats:
    return predictions[:, 1] if labels.y.ndim == 1 and labels.n_classes == 2 else predictions


@part()
class _RelativeError(metrics.Metric):
    def measure(self, labels: Labels, predictions: Floats) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            errors = np.abs(predictions / labels.as_matrix() - 1)
        return float(np.average(errors.mean(axis=1), weights=labels.weights))


@part()
class _LogError(metrics.Metric):
    def measure(self, labels: Labels, predictions: Floats) -> float:
        errors = np.square(np.log1p(predictions.clip(-1 + 1e-6)) - np.log1p(labels.as_matrix()))
        return float(np.sqrt(np.average(errors.mean(axis=1), weights=labels.weights)))


_METRICS: dict[str, str | metrics.Metric] = {
    "logloss": "log_loss",
    "mlogloss": "log_loss",
    "error": "accuracy",
    "merror": "accuracy",
    "aucpr": _AveragePrecision(),
    "mape": _RelativeError(),
    "rmsle": _LogError(),
}


def metric_for(name: str) -> str | metrics.Metric:
    """A booster's `metric` setting."""
    return _METRICS.get(name, name)


def history(model: Model, X: Any, y: Any, sample_weight: Any, names: Sequence[str]) -> History:
    """Each metric's score after each round."""
    data = model.schema.dataset(X, {"y": y, "sample_weight": sample_weight}, source="eval_set")
    labels = model.schema.labels(data, None)
    if not names and model.outputs and (loss := model.learner.implied_loss()):  # quantiles
        rounds = (it.reshape(labels.n_rows, -1) for it in model.staged_predict(data.table))
        return {"quantile": [next(iter(loss.report(labels, it).values())) for it in rounds]}
    usual = {None: "rmse", 2: "logloss"}.get(labels.n_classes, "mlogloss")
    found: History = {name: [] for name in names or [usual]}
    stages = model.staged_predict_proba if labels.n_classes else model.staged_predict
    for stage in stages(data.table):
        for name, scores in found.items():
            setting = metric_for(name)
            metric = metrics.named(setting) if isinstance(setting, str) else setting
            score = metric.measure(labels, stage.reshape(labels.n_rows, -1))
            scores.append(1 - score if name.endswith("error") else score)
    return found


def print_histories(results: dict[str, History], every: int) -> None:
    titles = [f"{name}-{metric}" for name in results for metric in results[name]]
    rounds = zip(*(scores for held in results.values() for scores in held.values()), strict=True)
    for index, scores in list(enumerate(rounds))[::every]:
        print(f"[{index}]", *map("{}:{:.5f}".format, titles, scores, strict=True), sep="\t")
