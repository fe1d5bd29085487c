"""Running trials on folds that are encoded and binned once.

Trials are proposed in waves and judged one by one. A cluster starts on all of a wave's folds at
once, but what it does ahead of the judging never counts, so the trials are those of one process.
"""

import contextlib
import itertools
import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import Any

import attrs

from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError, SpecError
from ensemblekit.protocols import Learner
from ensemblekit.selection.folds import KeptFolds
from ensemblekit.selection.history import Trial
from ensemblekit.selection.scoring import Scorer, deciding_metric, higher_is_better
from ensemblekit.selection.space import Space
from ensemblekit.training.checkpoint import fingerprint

type Settings = dict[str, Any]
type Measured = tuple[dict[str, float], float]
"""A trial's scores on one fold, and the seconds that they took."""


@attrs.frozen(eq=False)
class Search:
    """Every trial is scored as the starting spec is, even one that changes the loss."""

    space: Space
    folds: KeptFolds
    scorer: Scorer
    at_once: int

    def digest(self, context: Context) -> str:
        """What tells this search from one whose trials would score differently."""
        folds = [self.folds.get(number, context) for number in range(len(self.folds))]
        rows = [fingerprint(it.held, it.truth) for it in folds]
        settings = self.space, self.scorer.metric, context.seed
        return fingerprint(folds[0].training.features, folds[0].training.labels, *rows, *settings)

    def run(
        self, earlier: Sequence[Trial], most: float, deadline: float, context: Context
    ) -> Iterator[Trial]:
        """The trials that follow the `earlier` ones. The first of all is the spec as it stands."""
        from ensemblekit.selection.study import Study

        send, trials = context.send(self._measure), [*earlier]

        def start(wave: list[Settings], context: Context) -> Iterator[list[Callable[[], Measured]]]:
            folds = range(len(self.folds))
            results = send([*itertools.product(wave, folds)], context)[::-1]
            return ([results.pop() for _ in folds] for _ in wave)

        if not trials:  # it is let finish, so that there is always a winner
            (results,) = start([{}], context)
            trials.append(self._judged({}, results, self.scorer.metric, lambda _: False))
            yield trials[0]
        metric = trials[0].metric
        study = Study(self.space, len(self.folds), higher_is_better(metric), context.seed)
        timed = context.until(lambda: time.monotonic() >= deadline)
        with contextlib.suppress(CancelledError):
            for wave in study.waves(trials, self.at_once, most):
                timed.stop_if_cancelled()
                started = start(wave, timed)
                for settings in wave:
                    try:
                        trial = self._judged(settings, next(started), metric, study.is_behind)
                    except EnsembleKitError as error:
                        trial = Trial(settings=settings, state="refused", problem=str(error))
                    study.record(trial)
                    yield trial
        context.stop_if_cancelled()

    def _measure(self, item: tuple[Settings, int], context: Context) -> Measured:
        context.stop_if_cancelled()
        (settings, number), began = item, time.perf_counter()
        learner = self.space.build(settings)
        self._check(learner)
        own = context.until(lambda: False)  # so that a refusal cancels no other trial
        with self.folds.using(number, own) as fold:
            answers = fold.predict(fold.fit(learner, own), own)
        return self.scorer(fold.truth, answers), time.perf_counter() - began

    def _judged(
        self,
        settings: Settings,
        results: Sequence[Callable[[], Measured]],
        metric: str | None,
        is_behind: Callable[[Sequence[float]], bool],
    ) -> Trial:
        scores: list[float] = []
        seconds = 0.0
        for result in results:
            measured, taken = result()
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
            seconds += taken
            if len(scores) < len(results) and is_behind(scores):
                break
        return Trial(
            settings=settings,
            state="complete" if len(scores) == len(results) else "pruned",
            metric=str(metric),
            scores=tuple(scores),
            seconds=seconds,
        )

    def _check(self, learner: Learner) -> None:
        self.folds.problem.check(learner)
        ours, theirs = (
            it.outputs() if it else () for it in (self.scorer.loss, learner.implied_loss())
        )
        if ours != theirs:
            raise SpecError("predicts other columns than the spec does; use compare", "loss")
