"""Early stopping, for every ensemble that adds members round by round."""

import math
from typing import Any

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.members import Trained

DEFAULT_VALIDATION_FRACTION = 0.1


@attrs.define(eq=False)
class Monitor:
    """Validation rows, as a table of their own or as training rows held out, and their history."""

    labels: ek.Labels
    rows: ek.Features | ek.Integers
    patience: float
    history: list[float] = attrs.Factory(list)
    best_round: int = 0
    _best: float = math.inf

    def answers(self, member: Trained, context: ek.Context) -> ek.Floats:
        if isinstance(self.rows, ek.Features):
            return member.predictor.predict_all(self.rows, context)
        return member.answers.take(member.leaves[self.rows], axis=0)

    def record(self, value: float, higher_is_better: bool = False) -> None:
        self.history.append(value)
        badness = -value if higher_is_better else value
        if badness < self._best or not self.best_round:
            self._best, self.best_round = badness, len(self.history)

    def record_metric(self, name: str, predictions: ek.Floats) -> None:
        metric = ek.metrics.named(name)
        value = metric.measure(self.labels, predictions)
        if math.isnan(value):
            raise ek.DataError(
                f"metric: {name} is undefined on these {self.labels.n_rows} validation rows; "
                "choose another metric, or validate on more varied rows"
            )
        self.record(value, metric.higher_is_better)

    @property
    def is_out_of_patience(self) -> bool:
        return len(self.history) - self.best_round >= self.patience

    def findings(self) -> dict[str, Any]:
        return {"best_round": self.best_round, "validation_history": np.array(self.history)}


@ek.part()
class Sequential(ek.Learner):
    """An ensemble that grows in rounds. Given validation rows, it is cut at its best round."""

    n_estimators: int = ek.setting(default=100, at_least=1, doc="The most rounds to run.")
    early_stopping_rounds: int | None = ek.setting(
        default=None, at_least=1, doc="Stop after this many rounds without a better validation."
    )
    validation_fraction: float | None = ek.setting(
        default=None,
        above=0,
        below=1,
        doc="The share of rows to hold out. Omitted: 0.1 if stopping early with no validation set.",
    )
    metric: str | None = ek.setting(
        default=None, doc="What picks the best round, such as auc or mae. Omitted: it is chosen."
    )

    def __attrs_post_init__(self) -> None:
        self._check_metric(self.implied_task())

    def _check_metric(self, task: ek.Task | None) -> None:
        if self.metric and task not in (suited := ek.metrics.named(self.metric).task, None):
            raise ek.SpecError(
                f"{self.metric} is for {suited}, but the task is {task}; choose another", "metric"
            )

    @property
    def holds_out(self) -> bool:
        return bool(self.early_stopping_rounds or self.validation_fraction)

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "validation" or (extra == "groups" and self.holds_out)

    def set_aside(self, labels: ek.Labels, context: ek.Context) -> tuple[ek.Labels, Monitor | None]:
        """The labels to train on, and the monitor of the validation rows if there are any."""
        self._check_metric(labels.task)
        patience = self.early_stopping_rounds or math.inf
        if labels.validation:
            if self.validation_fraction:
                raise ek.SpecError(
                    "has no use beside a validation set; leave one out", "validation_fraction"
                )
            features, answers = labels.validation
            offset = None if labels.offset is None else features.offset
            monitor = Monitor(attrs.evolve(answers, offset=offset), features, patience)
            return attrs.evolve(labels, validation=None), monitor
        if not self.holds_out:
            if self.metric:
                raise ek.SpecError(
                    "has no rows to measure; set early_stopping_rounds or give a validation set",
                    "metric",
                )
            return labels, None
        fraction = self.validation_fraction or DEFAULT_VALIDATION_FRACTION
        held = ek.hold_out(labels, fraction, context.child(-1).rng()).held
        if not held.any():
            return labels, None
        rows = np.flatnonzero(held)
        return labels.sampled(~held), Monitor(labels.take(rows), rows, patience)
