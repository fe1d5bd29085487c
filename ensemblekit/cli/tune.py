"""The `tune` command."""

from pathlib import Path
from typing import Annotated

import typer

from ensemblekit import selection
from ensemblekit.cli import options
from ensemblekit.cli.console import show, tell
from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.specs import parse_overrides
from ensemblekit.specs.toml import inline
from ensemblekit.support.layout import number


@options.with_text_options
def tune(
    data: options.DataPath,
    target: options.Target = None,
    spec: Annotated[
        str, typer.Option(help="A file with a [search] table, or a shipped spec's name.")
    ] = "xgb",
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="For the winner. Omitted: print it."),
    ] = None,
    trials: Annotated[
        int | None, typer.Option(help="Stop at this many in all. With no time budget: 50.")
    ] = None,
    time_budget: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Stop after this long.")
    ] = None,
    history: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Keeps the trials, to resume. Omitted: beside -o."),
    ] = None,
    folds: options.Folds = 5,
    group: options.Group = None,
    by_time: options.ByTime = None,
    by_order: options.ByOrder = False,
    metric: options.DecidingMetric = None,
    assignments: options.Assignments = None,
    task: options.TaskName = None,
    weight: options.Weight = None,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    ignore: options.Ignore = None,
    categorical: options.Categorical = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    *,
    text_format: TextFormat,
) -> None:
    """Search a spec's settings by cross-validation, and write the winner as a plain spec."""
    options.check_output(output, data, Path(spec))
    history = _history_path(history, output)
    options.check_output(history, data, Path(spec))
    try:
        tuning = selection.tune(
            spec,
            DataFile(data, text_format).whole(),
            options.target_of(target),
            trials=trials,
            time_budget=time_budget,
            history=history,
            folds=folds,
            group=group,
            by_time=options.time_of(by_time, by_order),
            metric=metric,
            overrides=parse_overrides(assignments or ()),
            task=task,  # type: ignore[arg-type]
            sample_weight=weight,
            offset=offset,
            exposure=exposure,
            categorical=categorical or (),
            ignore=ignore or (),
            seed=seed,
            threads=threads,
            on_trial=_tell_latest,
        )
    except KeyboardInterrupt:
        if history:
            tell(f"interrupted; the same command resumes from {history}")
        raise
    if output:
        tuning.save(output)
    else:
        show(tuning.to_toml().rstrip())
    start, saved = tuning.trials[0], f"; saved {output}" if output else ""
    scores = f"{number(start.score)} untuned, {number(tuning.best.score)} at best"
    tell(f"{start.metric} in {len(tuning.trials)} trials: {scores}{saved}")


def _history_path(history: Path | None, output: Path | None) -> Path | None:
    if output is None or (output.exists() and not output.is_file()):  # as a pipe is
        return history
    if history and history.resolve() == output.resolve():
        raise DataError(f"{output} is both the output and the history; name two files")
    return history or output.with_suffix(".trials.json")


def _tell_latest(tuning: selection.Tuning) -> None:
    trial = tuning.trials[-1]
    outcome = f"{trial.metric} {number(trial.score)}" if trial.state == "complete" else trial.state
    mark = " (best)" if trial is tuning.best else ""
    settings = inline(trial.settings) if trial.settings else "the spec as it stands"
    tell(f"trial {len(tuning.trials)}: {outcome}{mark} with {settings}")
