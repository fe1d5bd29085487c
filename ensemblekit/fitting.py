"""From a user's data to a model: settle the roles, prepare the table, run the learner."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from ensemblekit.context import Callback, Context, Progress
from ensemblekit.errors import DataError, SpecError, suggest
from ensemblekit.features import Features
from ensemblekit.loading import load
from ensemblekit.model import Model, thread_count
from ensemblekit.protocols import Extra, Learner
from ensemblekit.share import WHOLE, Share
from ensemblekit.specs import DEFAULT_SPEC, DataRoles, Source, read_spec
from ensemblekit.support.annotations import conform_at, whole_number
from ensemblekit.tables.dataset import ROLE_NOUNS, ColumnNames, Dataset, Role
from ensemblekit.tables.inference import prepare
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.sources import as_table, open_table
from ensemblekit.targets import Labels, Task
from ensemblekit.training.checkpoint import Checkpoint, CheckpointFile
from ensemblekit.training.continuing import inherited_roles, prepare_like

type FilePath = str | os.PathLike[str]

_ROLES = tuple(ROLE_NOUNS)
_EXTRAS: dict[str, tuple[Extra, str]] = {
    "eval_set": ("validation", "use a booster with early stopping"),
    "offset": ("offset", "use a booster"),
    "exposure": ("exposure", "set a booster's loss to poisson, gamma or tweedie"),
    "group": ("groups", "use a loss or sampler that works on groups"),
}


def fit(
    learner: Source | None = None,
    X: Any = None,
    y: Any = None,
    *,
    task: Task | None = None,
    sample_weight: Any = None,
    seed: int = 0,
    threads: int | None = None,
    eval_set: Any = None,
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
    offset: Any = None,
    exposure: Any = None,
    group: Any = None,
    progress: Progress | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    init_model: Model | FilePath | None = None,
    checkpoint: FilePath | None = None,
) -> Model:
    """Fit a learner, a shipped spec's name, a spec file or a mapping shaped like [model].

    `X` is an array, a sparse matrix, a dataframe, a list of rows or a data file's path. `y`,
    `sample_weight`, `offset`, `exposure` and `group` each hold a value per row, or name a column
    of `X`, which is then no feature. What is left out comes from the spec's [data] table.

    `eval_set` is for early stopping: `(X, y)`, a table that holds the target, or
    `(X, y, {"sample_weight": ..., "offset": ...})`.

    `callbacks` get a `Round` after each round, and stop the fit by returning True. `init_model` is
    a booster, or its file, to add rounds to; it supplies the learner if that is left out.
    `checkpoint` is a file that keeps the fit's progress: after a kill, the same call resumes.
    """
    source, earlier = starting_point(learner, init_model)
    spec = read_spec(source)
    roles = dict(zip(_ROLES, (y, sample_weight, offset, exposure, group), strict=True))
    data = training_data(X, roles, spec.data, earlier, categorical=categorical, ignore=ignore)
    return fit_dataset(
        spec.learner,
        data,
        task=task or spec.data.task,
        seed=seed,
        threads=threads,
        eval_set=eval_set,
        progress=progress,
        callbacks=callbacks,
        earlier=earlier,
        checkpoint=checkpoint,
    )


def starting_point(
    learner: Source | None, init_model: Model | FilePath | None
) -> tuple[Source, Model | None]:
    """What to fit, and any model to add to. That model supplies a learner that is left out."""
    if hasattr(learner, "shape") or isinstance(learner, list):
        raise SpecError("the learner comes first: ek.fit(learner, X, y), or ek.fit(X=X, y=y)")
    earlier = init_model if isinstance(init_model, Model | None) else load(init_model)
    usual: Source = earlier.learner if earlier else DEFAULT_SPEC
    return usual if learner is None else learner, earlier


def training_data(
    X: Any,
    roles: Mapping[Role, Any],
    defaults: DataRoles,
    earlier: Model | None = None,
    *,
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
) -> Dataset:
    """`X` with the roles that were given, and the spec's or an earlier model's for the rest."""
    table = open_table(X) if isinstance(X, str | os.PathLike) else as_table(X)
    if earlier:
        defaults = inherited_roles(defaults, earlier.schema, table)
    given = {role: value for role, value in roles.items() if value is not None}
    from_spec = {role: getattr(defaults, noun) for role, noun in ROLE_NOUNS.items()}
    if "offset" in given or "exposure" in given:
        from_spec |= {"offset": None, "exposure": None}
    data = Dataset.of(table, from_spec | given, categorical=categorical, ignore=ignore)
    if "y" not in data.given:
        raise DataError("there is no target; give y (--target), or set target in the spec's [data]")
    listed = Dataset.of(
        table,
        {},
        categorical=() if data.categorical else defaults.categorical,
        ignore=() if data.ignore else defaults.ignore,
    )
    # Given y as values, the spec's target column would otherwise give the answer away.
    targets = (defaults.target,) if isinstance(defaults.target, str) else defaults.target or ()
    answers = () if data.names("y") else tuple(name for name in targets if name in table)
    return attrs.evolve(
        data,
        categorical=data.categorical + listed.categorical,
        ignore=data.ignore + listed.ignore + answers,
    )


def fit_dataset(
    learner: Learner,
    data: Dataset,
    *,
    task: Task | None = None,
    seed: int = 0,
    threads: int | None = None,
    eval_set: Any = None,
    progress: Progress | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    earlier: Model | None = None,
    checkpoint: FilePath | Checkpoint | None = None,
    share: Share = WHOLE,
    eval_share: Share = WHOLE,
) -> Model:
    """`fit`, once the roles are settled. The shares say which rows `data` and `eval_set` are."""
    context = Context(
        seed=whole_number("seed", seed, 0),
        threads=thread_count(threads),
        progress=progress,
        callbacks=checked_callbacks(callbacks),
        earlier=earlier.predictor if earlier else None,
    )
    _refuse_unheeded(learner, context, checkpoint)
    refuse_unused(learner, [*data.given, *([] if eval_set is None else ["eval_set"])])
    task = stated_task(learner, task)
    if earlier:
        schema, features, labels = prepare_like(earlier.schema, data.on(share), task, context)
    else:
        schema, features, labels = prepare(data, task, context, share)
    if eval_set is not None:
        validation = _validation(schema, eval_set, eval_share, context)
        labels = attrs.evolve(labels, validation=validation)
    if not isinstance(checkpoint, Checkpoint | None):
        checkpoint = CheckpointFile.of(checkpoint, learner, features, labels, context)
    predictor = learner.fit(
        features, labels, attrs.evolve(context, checkpoint=checkpoint) if checkpoint else context
    )
    return Model(learner=learner, schema=schema, predictor=predictor, threads=threads)


def stated_task(learner: Learner, task: Task | None) -> Task | None:
    """The task that the user or the learner's settings name, if either does."""
    implied = learner.implied_task()
    task = conform_at("task", task, Task | None)
    if task and implied and task != implied:
        raise SpecError(
            f"is {task}, but the model's settings are for {implied}; change one", "task"
        )
    return task or implied


def refuse_unused(learner: Learner, arguments: list[str]) -> None:
    for argument in arguments:
        if argument in _EXTRAS and not learner.uses(_EXTRAS[argument][0]):
            name, remedy = type(learner).__name__, _EXTRAS[argument][1]
            raise SpecError(f"this {name} would ignore it; leave it out, or {remedy}", argument)


def checked_callbacks(given: Callback | Iterable[Callback] | None) -> tuple[Callback, ...]:
    listed = tuple(given) if isinstance(given, Iterable) else () if given is None else (given,)
    if not all(map(callable, listed)):
        raise SpecError("must be functions that take a Round", "callbacks")
    return listed


def _refuse_unheeded(learner: Learner, context: Context, checkpoint: object) -> None:
    for argument, is_given, is_heeded in (
        ("callbacks", context.callbacks, learner.reports_rounds),
        ("init_model", context.earlier, learner.can_resume),
        ("checkpoint", checkpoint, learner.can_resume),
    ):
        if is_given and not is_heeded:
            name = type(learner).__name__
            raise SpecError(f"this {name} would ignore it; use a booster, such as xgb", argument)


def eval_roles(eval_set: Any) -> tuple[Any, dict[Any, Any]]:
    """The table of an `eval_set` in any of its forms, and what was given for each role."""
    if isinstance(eval_set, list) and eval_set and isinstance(eval_set[0], tuple):
        if len(eval_set) > 1:
            raise DataError(f"eval_set holds {len(eval_set)} sets; give only the one to stop on")
        eval_set = eval_set[0]
    parts = eval_set if isinstance(eval_set, tuple) else (eval_set,)
    X, y, others = (*parts, None, None, None)[:3]
    if len(parts) > 3 or not isinstance(others, Mapping | None):
        raise DataError('eval_set must be a table, (X, y) or (X, y, {"sample_weight": ...})')
    for role in others or ():
        if role not in _ROLES:
            raise DataError(f"eval_set: {role!r} is no role; {suggest(str(role), _ROLES)}")
    return X, {"y": y, **(others or {})}


def _validation(
    schema: Schema, eval_set: Any, share: Share, context: Context
) -> tuple[Features, Labels]:
    X, given = eval_roles(eval_set)
    data = schema.dataset(X, given, ("y", "sample_weight", "group"), "eval_set").on(share)
    if "group" in schema.roles and "group" not in data.given:
        raise DataError('eval_set lacks the groups; give it as (X, y, {"group": ...})')
    features = schema.features(data, context)
    if data.table.batches:  # each round predicts them
        features = features.take(slice(None))
    return features, schema.labels(data, features.offset)
