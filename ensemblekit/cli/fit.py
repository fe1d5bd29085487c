"""The `fit` command."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, NamedTuple, get_args

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import progress_bar, show, show_scores, tell
from ensemblekit.context import Progress
from ensemblekit.errors import DataError, EnsembleKitError
from ensemblekit.explain.leaks import suspected_leak
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.fitting import fit_dataset, starting_point, stated_task, training_data
from ensemblekit.model import Model
from ensemblekit.specs import DEFAULT_SPEC, Spec, parse_overrides, read_spec
from ensemblekit.support.annotations import whole_number
from ensemblekit.support.layout import listed
from ensemblekit.tables.checks import infer_task, weights_of
from ensemblekit.tables.dataset import Dataset, Role
from ensemblekit.tables.sources import open_table
from ensemblekit.tables.splits import hold_out
from ensemblekit.tables.table import Table
from ensemblekit.targets import Task


@options.with_fit_options
@options.with_text_options
def fit(
    data: options.DataPath,
    *,
    fitting: dict[str, Any],
    spec: Annotated[
        str | None,
        typer.Option(help="A shipped spec's name, or a file.", show_default=DEFAULT_SPEC),
    ] = None,
    assignments: options.Assignments = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="MODEL", help="Where to save it.")
    ] = None,
    holdout: Annotated[
        float | None, typer.Option(metavar="FRACTION", help="Keep rows out and score on them.")
    ] = None,
    validation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Rows for early stopping.")
    ] = None,
    init_model: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="A booster to add rounds to.")
    ] = None,
    checkpoint: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Keeps progress; rerun to resume from it.")
    ] = None,
    cluster: options.Cluster = None,
    text_format: TextFormat,
) -> None:
    """Fit a spec to a data file."""
    for written in (output, checkpoint):
        options.check_output(written, data, validation, Path(spec) if spec else None)
    if cluster and holdout is not None:
        raise DataError("--holdout needs the rows here; with --cluster, score a file by evaluate")
    source, earlier = starting_point(spec, init_model)
    job = _Job(
        spec=read_spec(source, parse_overrides(assignments or ())),
        earlier=earlier,
        data=DataFile(data, text_format),
        validation=None if validation is None else DataFile(validation, text_format),
        checkpoint=checkpoint,
        fitting=fitting,
    )
    with options.connected(cluster) as client, progress_bar("fitting") as progress:
        model, n_rows, held_out = (
            _fit_on_cluster(client, job, progress) if client else _fit_here(job, holdout, progress)
        )
    if output:
        model.save(output)
    outcome = f"saved {output}" if output else "-o saves it"
    tell(f"fitted {spec or init_model or DEFAULT_SPEC} for {_purpose(model, n_rows)}; {outcome}")
    _point_out_a_leak(model)
    if held_out:
        show(f"held-out score on {held_out.table.n_rows} rows")
        show_scores(model.evaluate(held_out.table))


class _Job(NamedTuple):
    spec: Spec
    earlier: Model | None
    data: DataFile
    validation: DataFile | None
    checkpoint: Path | None
    fitting: dict[str, Any]


class _Result(NamedTuple):
    """Only a fit in this process counts its rows, or holds any out."""

    model: Model
    n_rows: int | None = None
    held_out: Dataset | None = None


def _fit_on_cluster(client: Any, job: _Job, progress: Progress) -> _Result:
    from ensemblekit import dask
    from ensemblekit.dask.sources import as_document

    model = dask.fit(
        client,
        as_document(job.spec),
        job.data,
        eval_set=job.validation,
        progress=progress,
        init_model=job.earlier,
        checkpoint=job.checkpoint,
        **job.fitting,
    )
    return _Result(model)


def _fit_here(job: _Job, holdout: float | None, progress: Progress) -> _Result:
    rows, held_out, task = _rows(job, holdout)
    model = fit_dataset(
        job.spec.learner,
        rows,
        task=task,
        seed=job.fitting["seed"],
        threads=job.fitting["threads"],
        eval_set=None if job.validation is None else _table_of(job.validation),
        progress=progress,
        earlier=job.earlier,
        checkpoint=job.checkpoint,
    )
    return _Result(model, rows.table.n_rows, held_out)


def _table_of(file: DataFile) -> Table:
    return open_table(file.path, file.format)


def _rows(job: _Job, holdout: float | None) -> tuple[Dataset, Dataset | None, Task | None]:
    """The rows to fit and any to hold out, and the task if it is known by now."""
    table, spec, earlier, fitting = _table_of(job.data), job.spec, job.earlier, job.fitting
    task = stated_task(spec.learner, fitting["task"] or spec.data.task)
    roles = {role: fitting[role] for role in get_args(Role.__value__)}
    columns = {name: fitting[name] for name in ("categorical", "ignore")}
    rows = training_data(table, roles, spec.data, earlier, **columns)
    if holdout is None:
        return rows, None, task
    task = task or (earlier.task if earlier else infer_task(rows, weights_of(rows)))
    rows, held_out = hold_out(rows, task, holdout, whole_number("seed", fitting["seed"], 0))
    # The split has used the groups, so a learner that does not is no reason to refuse them.
    return rows if spec.learner.uses("groups") else rows.without("group"), held_out, task


def _purpose(model: Model, n_rows: int | None) -> str:
    """The task, any classes, and the size of the data."""
    schema, task = model.schema, str(model.task)
    if schema.classes is not None and schema.n_targets == 1:
        task += f" ({listed([*map(str, schema.classes)])})"
    rows = "" if n_rows is None else f"{n_rows} rows and "
    return f"{task} on {rows}{len(schema.columns)} features"


def _point_out_a_leak(model: Model) -> None:
    with contextlib.suppress(EnsembleKitError):  # not every model rates its columns
        shares = model.feature_importances
        if (name := suspected_leak(shares)) is not None:
            tell(
                f"{name!r} holds {shares[name]:.0%} of the importance; "
                "if it is known only once the target is, --ignore it"
            )
