"""When to stop, for every ensemble that adds members round by round."""

import math
from typing import Any, ClassVar

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery.class_weights import ClassWeighted
from ensemblekit_plugins.machinery.members import Trained

DEFAULT_VALIDATION_FRACTION = 0.1


@attrs.define(eq=False)
class Monitor:
    """Validation rows, as a table of their own or as training rows held out, and their history."""

    labels: ek.Labels
    rows: ek.Features | ek.Integers
    patience: float
    metric: ek.metrics.AnyMetric | None
    history: list[float] = attrs.Factory(list)
    best_round: int = 0
    best: float | None = None
    """The value to beat. A fit that continues a model starts with that model's."""

    def answers(self, member: Trained, context: ek.Context) -> ek.Floats:
        if isinstance(self.rows, ek.Features):
            return member.predictor.predict_all(self.rows, context)
        return member.answers.take(member.leaves[self.rows], axis=0)

    def measure(self, predictions: ek.Floats) -> float:
        assert self.metric
        if math.isnan(value := float(self.metric.measure(self.labels, predictions))):
            raise ek.DataError(
                f"metric: it is undefined on these {self.labels.n_rows} validation rows; "
                "choose another metric, or validate on more varied rows"
            )
        return value

    def record(self, value: float) -> None:
        self.history.append(value)
        sign = -1 if self.metric and self.metric.higher_is_better else 1
        if self.best is None or sign * value < sign * self.best:
            self.best, self.best_round = value, len(self.history)

    @property
    def is_out_of_patience(self) -> bool:
        return len(self.history) - self.best_round >= self.patience

    def findings(self) -> dict[str, Any]:
        return {"best_round": self.best_round, "validation_history": np.array(self.history)}


@ek.part()
class Sequential(ClassWeighted):
    """An ensemble that grows in rounds. Given validation rows, it is cut at its best round."""

    reports_rounds: ClassVar[bool] = True

    n_estimators: int = ek.setting(default=100, at_least=1, doc="The most rounds to run.")
    early_stopping_rounds: int | None = ek.setting(
        default=None, at_least=1, doc="Stop after this many rounds without a better validation."
    )
    validation_fraction: float | None = ek.setting(
        default=None,
        at_least=0,
        below=1,
        doc="The share of rows to hold out. Omitted: 0.1 if early stopping or the loss needs some.",
    )
    by_time: str | bool = ek.setting(
        default=False, doc="Hold out the latest rows: by this column, or by row order if true."
    )
    metric: str | ek.Metric | None = ek.setting(
        default=None, doc="What picks the best round, such as auc or mae. Omitted: it is chosen."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        self._metric_for(self.implied_task())
        if self.early_stopping_rounds and not self.holds_out:
            raise ek.SpecError("leaves no rows to stop on; leave it out", "validation_fraction")
        if self.by_time and not self.holds_out:
            raise ek.SpecError(
                "has no rows to choose; set early_stopping_rounds or validation_fraction", "by_time"
            )

    def _metric_for(self, task: ek.Task | None) -> ek.metrics.AnyMetric | None:
        metric = ek.metrics.named(self.metric) if isinstance(self.metric, str) else self.metric
        if metric and metric.task and task not in (metric.task, None):
            raise ek.SpecError(
                f"{self.metric} is for {metric.task}, but the task is {task}; choose another",
                "metric",
            )
        outputs = loss.outputs() if (loss := self.implied_loss()) else ()
        is_order = len(outputs) == 1 and self.metric == "ndcg"  # which any one column can give
        if outputs and isinstance(metric, ek.metrics.Standard) and not is_order:
            raise ek.SpecError(
                f"cannot judge the predictions {', '.join(outputs)}; leave it out", "metric"
            )
        return metric

    @property
    def holds_out(self) -> bool:
        if self.validation_fraction is not None:
            return self.validation_fraction > 0
        loss = self.implied_loss()
        return bool(self.early_stopping_rounds or (loss and loss.needs_validation))

    def uses(self, extra: ek.Extra) -> bool:
        if extra == "groups":  # a metric of the user's own may read them
            is_own = isinstance(self._metric_for(None), ek.Metric)
            return self.holds_out or self.metric == "ndcg" or is_own
        return extra == "validation"

    def set_aside(
        self, features: ek.Features, labels: ek.Labels, context: ek.Context
    ) -> tuple[ek.Labels, Monitor | None]:
        """The labels to train on, and the monitor of the validation rows if there are any."""
        labels = self.with_class_weights(labels)
        metric, patience = self._metric_for(labels.task), self.early_stopping_rounds or math.inf
        if labels.validation:
            for name in ("validation_fraction", "by_time"):
                if getattr(self, name):
                    raise ek.SpecError("has no use beside a validation set; leave one out", name)
            table, answers = labels.validation
            offset = None if labels.offset is None else table.offset
            monitor = Monitor(attrs.evolve(answers, offset=offset), table, patience, metric)
            return attrs.evolve(labels, validation=None), monitor
        if not self.holds_out:
            if metric:
                raise ek.SpecError(
                    "has no rows to measure; set early_stopping_rounds or give a validation set",
                    "metric",
                )
            return labels, None
        fraction = self.validation_fraction or DEFAULT_VALIDATION_FRACTION
        times = ek.times_of(features, self.by_time)
        train, held = ek.hold_out(labels, fraction, context.child(-1).rng(), times)
        if not labels.share.combine(held.any(), np.logical_or):
            return labels, None
        rows = np.flatnonzero(held)
        return labels.sampled(train), Monitor(labels.take(rows), rows, patience, metric)

    def should_stop(
        self, done: int, monitor: Monitor | None, context: ek.Context, loss: float | None = None
    ) -> bool:
        """Tell every callback of a finished round. Any of them may stop the fit."""
        if context.callbacks:
            report = ek.Round(
                number=done,
                total=self.n_estimators,
                validation=monitor.history[-1] if monitor else None,
                best_round=monitor.best_round if monitor else None,
                training_loss=loss,
            )
            wishes = [callback(report) for callback in context.callbacks]
            if any(wish is True or wish is np.True_ for wish in wishes):
                return True
        return bool(monitor and monitor.is_out_of_patience)
