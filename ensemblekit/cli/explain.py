"""The `explain`, `importance` and `dependence` commands."""

import functools
import itertools
import json
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ensemblekit.cli import options
from ensemblekit.cli.batches import map_batches
from ensemblekit.cli.console import show, show_table, tell
from ensemblekit.files.reading import DataFile, FileBatch, TextFormat
from ensemblekit.loading import load
from ensemblekit.tables.sources import open_table

if TYPE_CHECKING:
    import polars as pl


@options.with_text_options
def explain(
    model_path: options.ModelPath,
    data: options.DataPath,
    output: options.TableOutput = None,
    top: Annotated[int, typer.Option(min=1, help="How many reasons to give for a row.")] = 3,
    label: Annotated[
        str | None,
        typer.Option("--class", help="The class to explain. Omitted: each row's predicted one."),
    ] = None,
    keep: options.Keep = None,
    samples: Annotated[
        int | None, typer.Option(min=1, help="Estimate by sampling, from this many rows each.")
    ] = None,
    seed: options.Seed = 0,
    offset: options.Offset = None,
    exposure: options.Exposure = None,
    threads: options.Threads = None,
    *,
    text_format: TextFormat,
) -> None:
    """Write each row's top reasons: the columns that moved its prediction the most."""
    from ensemblekit.files import reasons, writing

    options.check_output(output, model_path, data)
    model, tell_once = load(model_path, threads=threads), functools.cache(tell)

    def frame_of(batch: FileBatch) -> "pl.DataFrame":
        roles: dict[str, Any] = {"offset": offset, "exposure": exposure}
        found = model.explain(batch.table, samples=samples, seed=seed, **roles)
        raw = model.raw_predict(batch.table, **roles)
        frame = reasons.top_reasons(model, batch, raw, found, top, label, keep or ())
        how = "exact" if found.method == "exact" else "estimated by sampling"
        tell_once(f"Contributions to the {found.scale}, {how}.")
        return frame

    writing.write(map_batches(None, frame_of, DataFile(data, text_format), model), output)


@options.with_text_options
@options.with_row_options
def importance(
    model_path: options.ModelPath,
    data: options.DataPath,
    target: options.Target = None,
    metric: Annotated[
        str | None, typer.Option(help="Omitted: the loss's own, rmse or brier.")
    ] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Shuffles of each column.")] = 5,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    threads: options.Threads = None,
    *,
    roles: dict[str, Any],
    text_format: TextFormat,
) -> None:
    """Show how much worse a model scores when each column is shuffled."""
    found = load(model_path, threads=threads).permutation_importance(
        open_table(data, text_format, in_batches=False),
        options.target_of(target),
        metric=metric,
        n_repeats=repeats,
        seed=seed,
        **roles,
    )
    spreads = dict(zip(found.feature_names, found.std.tolist(), strict=True))
    rows = [(name, mean, spreads[name]) for name, mean in found.importances().items()]
    if as_json:
        features = {name: {"mean": mean, "std": std} for name, mean, std in rows}
        show(json.dumps({"metric": found.metric, "baseline": found.baseline, "features": features}))
    else:
        tell(f"With no column shuffled, {found.metric} is {found.baseline:.6g}.")
        show_table(["feature", f"{found.metric} worse by", "std"], rows)


@options.with_text_options
@options.with_row_options
def dependence(
    model_path: options.ModelPath,
    data: options.DataPath,
    columns: Annotated[list[str], typer.Argument(metavar="COLUMN [COLUMN]", help="To vary.")],
    grid: Annotated[int, typer.Option(min=2, help="The most values to try in a column.")] = 20,
    max_rows: Annotated[int, typer.Option(min=1, help="The most rows to average over.")] = 2000,
    seed: options.Seed = 0,
    as_json: options.AsJson = False,
    threads: options.Threads = None,
    *,
    roles: dict[str, Any],
    text_format: TextFormat,
) -> None:
    """Show the mean prediction as one column, or a pair, is set to each of its values."""
    found = load(model_path, threads=threads).partial_dependence(
        open_table(data, text_format, in_batches=False),
        columns,
        grid=grid,
        max_rows=max_rows,
        seed=seed,
        **roles,
    )
    grids = [[it if it == it else None for it in values.tolist()] for values in found.grids]
    if as_json:
        result: dict[str, Any] = {"grids": dict(zip(found.feature_names, grids, strict=True))}
        result |= {"scale": found.scale, "outputs": found.output_names}
        show(json.dumps(result | {"average": found.average.tolist()}, default=str))
        return
    means = found.average.reshape(-1, len(found.output_names)).tolist()
    show_table(
        [*found.feature_names, *(f"{found.scale} of {name}" for name in found.output_names)],
        [(*point, *mean) for point, mean in zip(itertools.product(*grids), means, strict=True)],
    )
