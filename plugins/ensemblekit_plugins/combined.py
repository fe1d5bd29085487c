"""An ensemble whose members are different learners, each fitted to all the rows."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.combiners import Mean
from ensemblekit_plugins.machinery.committee import Committee
from ensemblekit_plugins.machinery.compatibility import is_monotone, task_of


@ek.part("combined")
class Combined(ek.Learner):
    """Fits several different learners, and combines their answers."""

    spreads_members: ClassVar[bool] = True

    learners: tuple[ek.Learner, ...] = ek.setting(doc="One member each.")
    combiner: ek.Combiner = ek.setting(default=Mean(), doc='"stack" learns how to combine them.')
    weights: tuple[float, ...] | None = ek.setting(
        default=None, above=0, doc="Each member's say. Omitted: equal."
    )

    def __attrs_post_init__(self) -> None:
        if not self.learners:
            raise ek.SpecError("is empty; list the members", "learners")
        if self.weights is not None and isinstance(self.combiner, ek.LearnedCombiner):
            raise ek.SpecError("are what this combiner learns; leave them out", "weights")
        if self.weights is not None and len(self.weights) != len(self.learners):
            raise ek.SpecError(f"must hold {len(self.learners)} numbers, one a learner", "weights")
        self.implied_task()
        if self._top() and any(map(is_monotone, self.learners)):
            raise ek.SpecError(
                "could undo the members' monotone_constraints; leave it out, for a weighted mean",
                "combiner.learner",
            )
        outputs = {loss.outputs() if loss else () for loss in self._losses()}
        if len(outputs) > 1 and not isinstance(self.combiner, ek.LearnedCombiner):
            raise ek.SpecError("predict different things; give them the same loss", "learners")

    def _top(self) -> ek.Learner | None:
        """The combiner's own learner, which has the last word on what is predicted."""
        return next((it for it in self.combiner.parts() if isinstance(it, ek.Learner)), None)

    def _losses(self) -> list[ek.Loss | None]:
        return [learner.implied_loss() for learner in self.learners]

    def implied_loss(self) -> ek.Loss | None:
        """A learned combiner estimates the target, whatever its members predict."""
        if top := self._top():
            return top.implied_loss()
        first, *others = self._losses()
        if isinstance(self.combiner, ek.LearnedCombiner) and first and first.outputs():
            return None
        return first if first and (first.outputs() or others == [first] * len(others)) else None

    def implied_task(self) -> ek.Task | None:
        tasks = {task_of(it, self.combiner) for it in (*self.learners, self._top())} - {None}
        if len(tasks) > 1:
            raise ek.SpecError("some are for classes and some for numbers; choose", "learners")
        return tasks.pop() if tasks else None

    def uses(self, extra: ek.Extra) -> bool:
        heeded = [learner.uses(extra) for learner in self.learners]
        if extra in ("groups", "validation"):
            return any(heeded) or self.combiner.uses(extra)
        return extra != "penalty" and all(heeded)  # an offset is part of every member's answer

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels = target.as_labels()
        self.combiner.check(labels)
        members: Sequence[ek.Predictor] = context.spread_members(
            lambda place, context: self.learners[place].fit(features, labels, context),
            len(self.learners),
        )
        if isinstance(self.combiner, ek.LearnedCombiner):
            return self.combiner.fit(self.learners, members, features, labels, context)
        weights = np.array(self.weights or [1.0] * len(members))
        return Committee.of(members, weights, self.combiner, features, labels)


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Combined]
