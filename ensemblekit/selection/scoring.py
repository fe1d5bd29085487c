"""Measuring held-out predictions, and choosing the metric that decides."""

from collections.abc import Iterable

import attrs

from ensemblekit import metrics
from ensemblekit.arrays import Floats
from ensemblekit.errors import SpecError, suggest
from ensemblekit.loss import Loss
from ensemblekit.registry import registry
from ensemblekit.support.annotations import conform_at
from ensemblekit.targets import Labels, Task


@attrs.frozen
class Scorer:
    """What `Model.evaluate` reports under `loss`, and `metric` too if that is not among them."""

    loss: Loss | None
    metric: str | None
    task: Task

    def __attrs_post_init__(self) -> None:
        if conform_at("metric", self.metric, str | None) is None:
            return
        # Any other name may be the loss's own, which only its first report shows.
        found = _registered(self.metric) if self.loss else metrics.named(str(self.metric))
        if found and found.task not in (None, self.task):
            problem = f"{self.metric} is for {found.task}, but the task is {self.task}"
            raise SpecError(f"{problem}; choose another", "metric")

    def __call__(self, labels: Labels, predictions: Floats) -> dict[str, float]:
        scores = (self.loss.report if self.loss else metrics.score)(labels, predictions)
        if self.metric is None or self.metric in scores:
            return scores
        found, outputs = _registered(self.metric), self.loss.outputs() if self.loss else ()
        if found is None or (len(outputs) > 1 and isinstance(found, metrics.Standard)):
            remedy = suggest(self.metric, scores)
            raise SpecError(f"{self.metric!r} is no metric of this model; {remedy}", "metric")
        return {**scores, self.metric: float(found.measure(labels, predictions))}


def deciding_metric(names: Iterable[str]) -> str | None:
    """A loss lists its own measure first. Accuracy moves in steps, too coarse to choose by."""
    return next((name for name in names if name != "accuracy"), None)


def is_general(name: str) -> bool:
    """Whether a metric means the same under any loss, as a deviance does not."""
    return _registered(name.partition("@")[0]) is not None


def higher_is_better(name: str) -> bool:
    found = _registered(name.partition("@")[0])  # as in ndcg@10
    return bool(found and found.higher_is_better)


def _registered(name: str | None) -> metrics.AnyMetric | None:
    is_known = name in metrics.METRICS or name in registry().names(metrics.Metric)
    return metrics.named(name) if name and is_known else None
