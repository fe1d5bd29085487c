"""What the wrapping learners and their models share."""

from collections.abc import Sequence
from typing import Any, ClassVar

import ensemblekit as ek
from ensemblekit_plugins.machinery.compatibility import require_estimates, task_of
from ensemblekit_plugins.xgb import XGB


@ek.part()
class Wrapper(ek.Learner):
    """Keeps rows from its learner to check it on, so it heeds the groups."""

    task: ClassVar[ek.Task]

    learner: ek.Learner = ek.setting(default=XGB(), doc="What makes the predictions.")

    def __attrs_post_init__(self) -> None:
        self._require(task_of(self.learner))
        require_estimates(self.learner)

    def _require(self, task: ek.Task | None) -> None:
        if task not in (None, self.task):
            raise ek.SpecError(
                f"{self.type_name} is for {self.task}, not {task}; "
                "use calibrated for classes and conformal for numbers"
            )

    def labels_of(self, target: ek.Target) -> ek.Labels:
        labels = target.as_labels()
        self._require(labels.task)
        return labels

    def implied_task(self) -> ek.Task:
        return self.task

    def implied_loss(self) -> ek.Loss | None:
        return self.learner.implied_loss()

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "groups" or (extra != "penalty" and self.learner.uses(extra))


@ek.fitted("wrapped_model")
class Wrapped(ek.Predictor):
    model: ek.Predictor

    def inner(self) -> Sequence[ek.Predictor]:
        return (self.model,)

    def facts(self) -> dict[str, Any]:
        return self.model.facts()

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return f"{type(self).__name__} of {self.model.describe(columns)}"
