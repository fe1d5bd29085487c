"""Running trials on folds that are encoded and binned once."""

import contextlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import attrs

from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError, SpecError
from ensemblekit.fitting import stated_task
from ensemblekit.protocols import Learner
from ensemblekit.selection.folds import Fold, Problem
from ensemblekit.selection.history import History, Trial
from ensemblekit.selection.scoring import Scorer, deciding_metric, higher_is_better
from ensemblekit.selection.space import Space
from ensemblekit.training.checkpoint import fingerprint


class _OutOfTimeError(Exception):
    pass


@attrs.frozen(eq=False)
class Search:
    """Every trial is scored as the starting spec is, even one that changes the loss."""

    space: Space
    problem: Problem
    folds: list[Fold]
    scorer: Scorer
    context: Context

    def digest(self) -> str:
        """What tells this search from one whose trials would score differently."""
        first, *_ = self.folds
        rows = [fingerprint(it.held, it.truth) for it in self.folds]
        settings = self.space, self.scorer.metric, self.context.seed
        return fingerprint(first.training.features, first.training.labels, *rows, *settings)

    def run(self, history: History, most: float, deadline: float) -> Iterator[Trial]:
        """Each new trial, once it is in the history. The first is the spec as it stands."""
        from ensemblekit.selection.study import Study

        if not history.trials:  # it is let finish, so that there is always a winner
            history.add(self._trial({}, self.scorer.metric, self.context, lambda _: False))
            yield history.trials[0]
        metric = history.trials[0].metric
        study = Study(self.space, len(self.folds), higher_is_better(metric), self.context.seed)
        for trial in history.trials:
            study.record(trial)

        def watch_clock(*_: int) -> None:
            if time.monotonic() >= deadline:
                raise _OutOfTimeError

        context = attrs.evolve(self.context, progress=watch_clock)
        with contextlib.suppress(_OutOfTimeError):
            while len(history.trials) < most and (settings := study.propose()) is not None:
                try:
                    trial = self._trial(settings, metric, context, study.is_behind)
                except EnsembleKitError as error:
                    trial = Trial(settings=settings, state="refused", problem=str(error))
                study.record(trial)
                history.add(trial)
                yield trial
                watch_clock()

    def _trial(
        self,
        settings: dict[str, Any],
        metric: str | None,
        context: Context,
        is_behind: Callable[[Sequence[float]], bool],
    ) -> Trial:
        began, learner = time.perf_counter(), self.space.build(settings)
        self._check(learner)
        scores: list[float] = []
        for fold in self.folds:
            if context.progress:
                context.progress(len(scores), len(self.folds))
            measured = self.scorer(fold.truth, fold.predict(fold.fit(learner, context), context))
            metric = metric or deciding_metric(measured)
            if metric is None:
                raise SpecError("this model's loss reports none; name one of your own", "metric")
            if not math.isfinite(score := measured.get(metric, math.nan)):
                raise SpecError(
                    f"{metric} is undefined on fold {len(scores) + 1}; "
                    "choose another, or use fewer folds",
                    "metric",
                )
            scores.append(score)
            if len(scores) < len(self.folds) and is_behind(scores):
                break
        return Trial(
            settings=settings,
            state="complete" if len(scores) == len(self.folds) else "pruned",
            metric=str(metric),
            scores=tuple(scores),
            seconds=time.perf_counter() - began,
        )

    def _check(self, learner: Learner) -> None:
        stated_task(learner, self.problem.schema.task)
        self.problem.check(learner)
        ours, theirs = (
            it.outputs() if it else () for it in (self.scorer.loss, learner.implied_loss())
        )
        if ours != theirs:
            raise SpecError("predicts other columns than the spec does; use compare", "loss")
