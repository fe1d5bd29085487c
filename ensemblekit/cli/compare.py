"""The `compare` command."""

import json
from pathlib import Path
from typing import Annotated

import typer

from ensemblekit import selection
from ensemblekit.cli import options
from ensemblekit.cli.console import progress_bar, show, show_table, tell
from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile, TextFormat
from ensemblekit.specs import parse_overrides


@options.with_text_options
def compare(
    data: options.DataPath,
    specs: Annotated[
        list[str], typer.Argument(metavar="SPEC...", help="Shipped specs' names, or files.")
    ],
    target: options.Target = None,
    folds: options.Folds = 5,
    group: options.Group = None,
    by_time: options.ByTime = None,
    by_order: options.ByOrder = False,
    metric: options.DecidingMetric = None,
    as_json: options.AsJson = False,
    predictions: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the out-of-fold predictions.")
    ] = None,
    keep: options.Keep = None,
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
    """Cross-validate specs on the same folds, and print each metric's mean and spread."""
    from ensemblekit.files import writing

    options.check_output(predictions, data, *map(Path, specs))
    if keep and not predictions:
        raise DataError("--keep has no file to copy to; add --predictions FILE")
    batch = DataFile(data, text_format).read()
    kept = writing.kept_columns(batch, keep or ())
    with progress_bar("fitting") as progress:
        comparison = selection.compare(
            specs,
            batch.table,
            options.target_of(target),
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
            progress=progress,
        )
    if as_json:
        show(json.dumps(comparison.to_dict()))
    else:
        show_table((), comparison.rows())
        best = f"; best by {comparison.metric}: {comparison.best}" if comparison.best else ""
        tell(f"means and standard deviations over {folds} folds{best}")
    if predictions:
        writing.write([writing.beside(kept, comparison.out_of_fold().to_dict())], predictions)
