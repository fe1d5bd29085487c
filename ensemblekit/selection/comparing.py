"""`ek.compare`: several specs, cross-validated on the same folds."""

import contextlib
import itertools
import operator
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import attrs
import numpy as np

from ensemblekit.arrays import Floats
from ensemblekit.context import Context, Progress
from ensemblekit.errors import EnsembleKitError, SpecError
from ensemblekit.fitting import stated_task, training_data
from ensemblekit.model import thread_count
from ensemblekit.protocols import Learner
from ensemblekit.selection.comparison import Comparison, Result
from ensemblekit.selection.folds import Problem, fold_of_rows
from ensemblekit.selection.scoring import Scorer, deciding_metric, is_general
from ensemblekit.specs import DataRoles, Source, Spec, read_spec
from ensemblekit.support.annotations import whole_number
from ensemblekit.tables.dataset import ColumnNames, Role
from ensemblekit.tables.sources import as_table
from ensemblekit.targets import Task
from ensemblekit.training.splitting import Split


def compare(
    specs: Source | Iterable[Source] | Mapping[str, Source],
    X: Any,
    y: Any = None,
    *,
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
    progress: Progress | None = None,
) -> Comparison:
    """Cross-validate a list of specs, or a dict of them by name, on the same folds.

    Classes keep their shares and each `group` stays whole. With `by_time`, a column or True for the
    rows' order, each fold is trained on the rows before it. `overrides` applies to every spec.
    The other arguments are those of `ek.fit`.
    """
    context = Context(seed=whole_number("seed", seed, 0), threads=thread_count(threads))
    named, table = read_specs(specs, overrides), as_table(X)
    roles: dict[Role, Any] = {"y": y, "sample_weight": sample_weight, "group": group}
    roles |= {"offset": offset, "exposure": exposure}
    shared = _shared_roles(named, {"target": y, "weight": sample_weight, "group": group})
    task = task or _agreed(named, "task", lambda it: stated_task(it.learner, it.data.task))
    entries, problems = {}, {}
    for name, (learner, own) in named.items():
        if (defaults := DataRoles(**own.to_table() | shared)) not in problems:
            data = training_data(table, roles, defaults, categorical=categorical, ignore=ignore)
            problems[defaults] = Problem.of(data, task, context)
        problem = problems[defaults]
        scorer = Scorer(learner.implied_loss(), metric, problem.schema.task)
        with _blaming(name):
            problem.check(learner)
        entries[name] = _Entry(learner, problem, scorer)
    if metric and not _share_a_loss(named) and not is_general(metric):
        raise SpecError(f"{metric} differs from loss to loss; choose one such as mae", "metric")
    splits = problem.splits(folds, by_time, seed)
    results = _cross_validate(entries, splits, attrs.evolve(context, progress=progress))
    return Comparison(
        results=results,
        metric=metric or _common_metric(results, _share_a_loss(named)),
        fold=fold_of_rows(splits),
        classes=problem.schema.classes,
        targets=problem.data.given["y"].names,
    )


class _Entry(NamedTuple):
    learner: Learner
    problem: Problem
    scorer: Scorer


class _Outcome(NamedTuple):
    """Of one spec on one fold."""

    scores: dict[str, float]
    fit_seconds: float
    answers: Floats


def _cross_validate(
    entries: Mapping[str, _Entry], splits: list[Split], context: Context
) -> dict[str, Result]:
    def run(item: tuple[str, int], context: Context) -> _Outcome:
        name, number = item
        learner, problem, scorer = entries[name]
        with _blaming(name):
            began = time.perf_counter()
            fold = problem.fold(splits[number], context)
            predictor = fold.fit(learner, context)
            seconds = time.perf_counter() - began
            answers = fold.predict(predictor, context)
            return _Outcome(scorer(fold.truth, answers), seconds, answers)

    items = list(itertools.product(entries, range(len(splits))))
    started = context.send(run)(items, attrs.evolve(context, progress=None))
    outcomes = iter([started[at]() for at in context.rounds(len(items))])
    return {
        name: _result(entry.learner, splits, [next(outcomes) for _ in splits])
        for name, entry in entries.items()
    }


def _result(learner: Learner, splits: list[Split], outcomes: list[_Outcome]) -> Result:
    scores, seconds, answers = zip(*outcomes, strict=True)
    predictions = np.full((len(splits[0].held), answers[0].shape[1]), np.nan)
    for split, of_fold in zip(splits, answers, strict=True):
        predictions[split.held] = of_fold
    names = dict.fromkeys(name for of_fold in scores for name in of_fold)
    return Result(
        learner=learner,
        scores={name: np.array([it.get(name, np.nan) for it in scores]) for name in names},
        fit_seconds=np.array(seconds),
        predictions=predictions,
    )


def read_specs(specs: Any, overrides: Mapping[str, Any] | None) -> dict[str, Spec]:
    """What `compare` was given, by the names that it reports."""
    if hasattr(specs, "shape"):
        raise SpecError('the specs come first: ek.compare(["xgb", "random_forest"], X, y)')
    is_mapping = isinstance(specs, Mapping)
    is_one = is_mapping and ("type" in specs or {*specs} - {"data", "search"} == {"model"})
    if is_one or isinstance(specs, str) or not isinstance(specs, Iterable):
        specs, is_mapping = [specs], False
    named: dict[str, Spec] = {}
    for at, (given, source) in enumerate(specs.items() if is_mapping else enumerate(specs), 1):
        is_named = is_mapping or isinstance(source, str | os.PathLike)
        name = str(given if is_mapping else source) if is_named else f"spec {at}"
        with _blaming(name):
            spec = read_spec(source, overrides)
        if not is_named:
            name = getattr(spec.learner, "type_name", type(spec.learner).__name__)
        while name in named:
            name += f" ({at})"
        named[name] = spec
    if not named:
        raise SpecError('is empty; list at least one, such as "xgb"', "specs")
    return named


def _shared_roles(specs: Mapping[str, Spec], given: Mapping[str, Any]) -> dict[str, Any]:
    """The roles that shape the folds and the scores. One spec's [data] sets them for all."""
    return {
        role: _agreed(specs, role, operator.attrgetter(f"data.{role}"))
        for role, value in given.items()
        if value is None
    }


def _agreed(specs: Mapping[str, Spec], role: str, read: Callable[[Spec], Any]) -> Any:
    stated = {value: name for name, spec in specs.items() if (value := read(spec)) is not None}
    if len(stated) > 1:
        sides = " but ".join(f"{value!r} in {name}" for value, name in stated.items())
        raise SpecError(f"is {sides}; specs that are compared must agree on it", role)
    return next(iter(stated), None)


def _share_a_loss(specs: Mapping[str, Spec]) -> bool:
    first, *others = (spec.learner.implied_loss() for spec in specs.values())
    return all(loss == first for loss in others)


def _common_metric(results: Mapping[str, Result], share_a_loss: bool) -> str | None:
    first, *others = results.values()
    names = (name for name in first.scores if all(name in it.scores for it in others))
    return deciding_metric(name for name in names if share_a_loss or is_general(name))


@contextlib.contextmanager
def _blaming(name: str) -> Iterator[None]:
    """Say which of the specs an error is about."""
    try:
        yield
    except EnsembleKitError as error:
        if name not in str(error).partition(" ")[0]:
            error.args = (f"{name}: {error}",)
        raise
