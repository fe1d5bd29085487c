"""`ek.tune`: search a spec's settings by cross-validation."""

import math
import os
import time
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitWarning, SpecError
from ensemblekit.fitting import stated_task, training_data
from ensemblekit.model import thread_count
from ensemblekit.protocols import Learner
from ensemblekit.selection.folds import KeptFolds, Problem
from ensemblekit.selection.history import History, Trial
from ensemblekit.selection.scoring import Scorer, higher_is_better
from ensemblekit.selection.searching import Search
from ensemblekit.selection.space import Space
from ensemblekit.specs import DataRoles, Source, read_search, to_toml
from ensemblekit.support import extras
from ensemblekit.support.annotations import conform_at, whole_number
from ensemblekit.support.atomic import atomic_write
from ensemblekit.support.layout import number
from ensemblekit.tables.dataset import ColumnNames, Dataset, Role
from ensemblekit.tables.sources import as_table
from ensemblekit.targets import Task

DEFAULT_TRIALS = 50


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Tuning:
    """The winning `learner`, its trial as `best`, and all `trials`, the untuned spec's first."""

    learner: Learner
    data: DataRoles
    best: Trial
    trials: list[Trial]

    def __repr__(self) -> str:
        start = self.trials[0]
        scores = f"{number(start.score)} untuned, {number(self.best.score)} at best"
        return f"<Tuning of {len(self.trials)} trials: {start.metric} {scores}>"

    def to_toml(self) -> str:
        """The winner as a plain spec, with the roles of the columns that it was tuned on."""
        return to_toml(self.learner, self.data)

    def save(self, path: str | os.PathLike[str]) -> None:
        with atomic_write(path) as file:
            file.write(self.to_toml().encode())


def tune(
    spec: Source,
    X: Any,
    y: Any = None,
    *,
    search: Mapping[str, Any] | None = None,
    trials: int | None = None,
    time_budget: float | None = None,
    history: str | os.PathLike[str] | History | None = None,
    at_once: int = 1,
    folds: int = 5,
    group: Any = None,
    by_time: str | bool = False,
    metric: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    task: Task | None = None,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
    seed: int = 0,
    threads: int | None = None,
    on_trial: Callable[[Tuning], object] | None = None,
) -> Tuning:
    """Search the ranges of `search`, or of the spec's [search] table, or else the usual ones.

    It stops at `trials` in all or after `time_budget` seconds; given neither, at 50 trials.
    `history` is a file that keeps the trials: the same call then resumes. `on_trial` gets the
    outcome so far after each trial. `at_once` trials are proposed together, which keeps a larger
    cluster busy. The other arguments are those of `ek.compare`.
    """
    space, defaults = read_space(spec, search, overrides)
    most, deadline = _limits(trials, time_budget)
    context = Context(seed=whole_number("seed", seed, 0), threads=thread_count(threads))
    roles: dict[Role, Any] = {"y": y, "sample_weight": sample_weight, "group": group}
    roles |= {"offset": offset, "exposure": exposure}
    data = training_data(as_table(X), roles, defaults, categorical=categorical, ignore=ignore)
    problem = Problem.of(data, stated_task(space.learner, task or defaults.task), context)
    scorer = Scorer(space.learner.implied_loss(), metric, problem.schema.task)
    kept_folds = KeptFolds(problem, problem.splits(folds, by_time, seed))
    job = Search(space, kept_folds, scorer, whole_number("at_once", at_once, 1))
    kept = history if isinstance(history, History | None) else History.in_file(history)
    digest = job.digest(context) if kept else ""
    done = kept.load(digest) if kept else []
    for trial in job.run(done, most, deadline, context):
        done.append(trial)
        if kept:
            kept.save(digest, done)
        if on_trial:
            on_trial(_outcome(job, data, done))
    if refused := [trial.problem for trial in done if trial.state == "refused"]:
        message = f"{len(refused)} of {len(done)} trials were refused, first by {refused[0]}"
        warnings.warn(message, EnsembleKitWarning, stacklevel=2)
    return _outcome(job, data, done)


def read_space(
    spec: Source, search: Mapping[str, Any] | None, overrides: Mapping[str, Any] | None
) -> tuple[Space, DataRoles]:
    extras.require("tune", "optuna")
    if hasattr(spec, "shape"):
        raise SpecError('the spec comes first: ek.tune("xgb", X, y)')
    (learner, defaults), own_search = read_search(spec, overrides)
    return Space.of(learner, own_search if search is None else search, overrides or ()), defaults


def _limits(trials: int | None, time_budget: float | None) -> tuple[float, float]:
    seconds = conform_at("time_budget", time_budget, float | None)
    if seconds is not None and seconds <= 0:
        raise SpecError(f"must be above 0 seconds, but is {seconds}", "time_budget")
    usual = math.inf if seconds else DEFAULT_TRIALS
    most = usual if trials is None else whole_number("trials", trials, 1)
    return most, time.monotonic() + (seconds or math.inf)


def _outcome(job: Search, data: Dataset, trials: list[Trial]) -> Tuning:
    sign = -1 if higher_is_better(trials[0].metric) else 1
    best = min((it for it in trials if it.state == "complete"), key=lambda it: sign * it.score)
    learner = job.space.build(best.settings)
    roles = _roles(data if learner.uses("groups") else data.without("group"), job.scorer.task)
    return Tuning(learner=learner, data=roles, best=best, trials=[*trials])


def _roles(data: Dataset, task: Task) -> DataRoles:
    def named(role: Role) -> Any:
        names = data.names(role)
        return names[0] if len(names) == 1 else names or None

    return DataRoles(
        target=named("y"),
        task=task,
        weight=named("sample_weight"),
        offset=named("offset"),
        exposure=named("exposure"),
        group=named("group"),
        ignore=data.ignore,
        categorical=data.categorical,
    )
