"""The `tune` command."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ensemblekit import selection
from ensemblekit.cli import options
from ensemblekit.cli.console import show, tell
from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.specs.toml import inline
from ensemblekit.support.layout import number
from ensemblekit.tables.sources import open_table


@options.with_fit_options
@options.with_selection_options
@options.with_text_options
def tune(
    data: options.DataPath,
    *,
    fitting: dict[str, Any],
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
    at_once: Annotated[
        int, typer.Option(help="Trials to propose together. More keep a larger cluster busy.")
    ] = 1,
    selecting: dict[str, Any],
    cluster: options.Cluster = None,
    text_format: TextFormat,
) -> None:
    """Search a spec's settings by cross-validation, and write the winner as a plain spec."""
    options.check_output(output, data, Path(spec))
    history = _history_path(history, output)
    options.check_output(history, data, Path(spec))
    keywords = fitting | selecting
    keywords |= {"trials": trials, "time_budget": time_budget, "at_once": at_once}
    keywords |= {"history": history, "on_trial": _tell_latest}
    try:
        with options.connected(cluster) as client:
            if client:
                from ensemblekit import dask

                tuning = dask.tune(client, spec, DataFile(data, text_format), **keywords)
            else:
                table = open_table(data, text_format, in_batches=False)
                tuning = selection.tune(spec, table, **keywords)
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
