"""The `fit` command."""

import contextlib
from pathlib import Path
from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import progress_bar, show, tell
from ensemblekit.errors import EnsembleKitError
from ensemblekit.files.reading import TextFormat
from ensemblekit.fitting import checked_seed, fit_dataset, stated_task, training_data, usual_learner
from ensemblekit.loading import load
from ensemblekit.model import Model
from ensemblekit.specs import DEFAULT_SPEC, parse_overrides, read_spec
from ensemblekit.tables.checks import infer_task, weights_of
from ensemblekit.tables.dataset import Role
from ensemblekit.tables.parquet import parquet_files
from ensemblekit.tables.sources import open_table
from ensemblekit.tables.splits import hold_out

_CLASSES_SHOWN = 5
_FEWEST_FEATURES_TO_SHARE = 5
_SUSPECT_SHARE = 0.7
_SUSPECT_LEAD = 10  # times the next feature's share


@options.with_text_options
def fit(
    data: options.DataPath,
    target: options.Target = None,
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
    task: options.TaskName = None,
    weight: options.Weight = None,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    group: options.Group = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    *,
    text_format: TextFormat,
) -> None:
    """Fit a spec to a data file."""
    for written in (output, checkpoint):
        options.check_output(
            written, *parquet_files(data), validation, Path(spec) if spec else None
        )
    earlier = load(init_model) if init_model else None
    learner, defaults = read_spec(
        spec or usual_learner(earlier), parse_overrides(assignments or ())
    )
    chosen_task = stated_task(learner, task or defaults.task)  # type: ignore[arg-type]
    roles: dict[Role, object] = {"y": options.target_of(target), "sample_weight": weight}
    roles |= {"offset": offset, "exposure": exposure, "group": group}
    table = open_table(data, text_format)
    rows = training_data(
        table, roles, defaults, earlier, categorical=categorical or (), ignore=ignore or ()
    )
    held_out = None
    if holdout is not None:
        chosen_task = chosen_task or (
            earlier.task if earlier else infer_task(rows, weights_of(rows))
        )
        rows, held_out = hold_out(rows, chosen_task, holdout, checked_seed(seed))
        if not learner.uses("groups"):  # the split has used them
            rows = rows.without("group")
    with progress_bar("fitting") as progress:
        model = fit_dataset(
            learner,
            rows,
            task=chosen_task,
            seed=seed,
            threads=threads,
            eval_set=validation and open_table(validation, text_format),
            progress=progress,
            earlier=earlier,
            checkpoint=checkpoint,
        )
    if output:
        model.save(output)
    size = f"{rows.table.n_rows} rows and {len(model.schema.columns)} features"
    tell(
        f"fitted {spec or init_model or DEFAULT_SPEC} for {_job(model)} on {size}; "
        + (f"saved {output}" if output else "-o saves it")
    )
    _point_out_a_leak(model)
    if held_out:
        show(f"held-out score on {held_out.table.n_rows} rows")
        options.show_scores(model.evaluate(held_out.table))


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
