"""The `fit` command."""

import contextlib
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import progress_bar, show, show_scores, tell
from ensemblekit.errors import DataError, EnsembleKitError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.fitting import (
    fit_dataset,
    starting_point,
    stated_task,
    training_data,
)
from ensemblekit.model import Model
from ensemblekit.specs import DEFAULT_SPEC, Spec, parse_overrides, read_spec
from ensemblekit.support.annotations import whole_number
from ensemblekit.tables.checks import infer_task, weights_of
from ensemblekit.tables.dataset import Dataset, Role
from ensemblekit.tables.sources import open_table
from ensemblekit.tables.splits import hold_out
from ensemblekit.tables.table import Table
from ensemblekit.targets import Task

_CLASSES_SHOWN = 5
_FEWEST_FEATURES_TO_SHARE = 5
_SUSPECT_SHARE = 0.7
_SUSPECT_LEAD = 10  # times the next feature's share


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
    recipe = read_spec(source, parse_overrides(assignments or ()))
    size, held_out = "", None
    with options.connected(cluster) as client, progress_bar("fitting") as progress:
        keywords: dict[str, Any] = {"progress": progress, "checkpoint": checkpoint}
        if client:
            from ensemblekit import dask
            from ensemblekit.dask.sources import as_document

            keywords |= {
                "init_model": earlier,
                "eval_set": validation and DataFile(validation, text_format),
            }
            model = dask.fit(
                client, as_document(recipe), DataFile(data, text_format), **fitting | keywords
            )
        else:
            rows, held_out, task = _rows(
                open_table(data, text_format), recipe, earlier, holdout, fitting
            )
            keywords |= {
                "earlier": earlier,
                "eval_set": validation and open_table(validation, text_format),
            }
            keywords |= {"task": task, "seed": fitting["seed"], "threads": fitting["threads"]}
            model, size = (
                fit_dataset(recipe.learner, rows, **keywords),
                f"{rows.table.n_rows} rows and ",
            )
    if output:
        model.save(output)
    tell(
        f"fitted {spec or init_model or DEFAULT_SPEC} for {_job(model)} on {size}"
        f"{len(model.schema.columns)} features; {f'saved {output}' if output else '-o saves it'}"
    )
    _point_out_a_leak(model)
    if held_out:
        show(f"held-out score on {held_out.table.n_rows} rows")
        show_scores(model.evaluate(held_out.table))


def _rows(
    table: Table, spec: Spec, earlier: Model | None, holdout: float | None, fitting: dict[str, Any]
) -> tuple[Dataset, Dataset | None, Task | None]:
    """The rows to fit and any to hold out, and the task if it is known by now."""
    task = stated_task(spec.learner, fitting["task"] or spec.data.task)
    roles = {role: fitting[role] for role in get_args(Role)}
    columns = {name: fitting[name] for name in ("categorical", "ignore")}
    rows = training_data(table, roles, spec.data, earlier, **columns)
    if holdout is None:
        return rows, None, task
    task = task or (earlier.task if earlier else infer_task(rows, weights_of(rows)))
    rows, held_out = hold_out(rows, task, holdout, whole_number("seed", fitting["seed"], 0))
    # The split has used the groups, so a learner that does not is no reason to refuse them.
    return rows if spec.learner.uses("groups") else rows.without("group"), held_out, task


def _job(model: Model) -> str:
    classes = model.schema.classes
    if classes is None or model.schema.n_targets > 1:
        return model.task
    shown = ", ".join(map(str, classes[:_CLASSES_SHOWN]))
    more = f" and {len(classes) - _CLASSES_SHOWN} more" if classes[_CLASSES_SHOWN:] else ""
    return f"{model.task} ({shown}{more})"


def _point_out_a_leak(model: Model) -> None:
    with contextlib.suppress(EnsembleKitError):  # not every model rates its columns
        shares = model.feature_importances
        name, *others = sorted(shares, key=shares.__getitem__, reverse=True)
        is_one_of_many = len(shares) >= _FEWEST_FEATURES_TO_SHARE
        if is_one_of_many and shares[name] > max(_SUSPECT_SHARE, _SUSPECT_LEAD * shares[others[0]]):
            tell(
                f"{name!r} holds {shares[name]:.0%} of the importance; "
                "if it is known only once the target is, --ignore it"
            )
