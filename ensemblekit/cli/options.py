"""The arguments and options that the data commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from ensemblekit.errors import DataError
from ensemblekit.files.reading import TextFormat
from ensemblekit.specs import parse_overrides
from ensemblekit.tables.parquet import parquet_files


def column_option(help_text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=help_text)


ModelPath = Annotated[Path, typer.Argument(metavar="MODEL", help="A model file.")]
DataPath = Annotated[Path, typer.Argument(metavar="DATA", help="A CSV or Parquet file.")]
Target = Annotated[list[str] | None, column_option("The column to predict. Repeat for several.")]
Weight = Annotated[str | None, column_option("How much each row counts.")]
Offset = Annotated[str | None, column_option("Added to a booster's scores.")]
Exposure = Annotated[str | None, column_option("Its logarithm is the offset.")]
TableOutput = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="CSV, or Parquet if so named.")
]
Threads = Annotated[int | None, typer.Option(min=1, help="Omitted: every core.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Group = Annotated[str | None, column_option("Rows that belong together.")]
Ignore = Annotated[list[str] | None, column_option("Leave it out. Repeatable.")]
Categorical = Annotated[list[str] | None, column_option("Treat as text. Repeatable.")]
Keep = Annotated[list[str] | None, column_option("Copy it to the output, as an id. Repeatable.")]
Seed = Annotated[int, typer.Option(help="Of every random choice.")]
TaskName = Annotated[
    str | None, typer.Option(metavar="classification|regression", help="Omitted: inferred.")
]
Assignments = Annotated[
    list[str] | None, typer.Option("--set", metavar="NAME=VALUE", help="Change a setting.")
]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="A Dask scheduler, whose workers read DATA and do the work."
    ),
]

type Command = Callable[..., None]


def option_group(name: str, read: Callable[..., Any]) -> Callable[[Command], Command]:
    """A decorator that replaces a command's parameter `name` with the parameters of `read`.

    The command then gets what `read` makes of those options.
    """
    added = inspect.signature(read).parameters

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            given = {option: arguments.pop(option) for option in added}
            command(**arguments, **{name: read(**given)})

        own = inspect.signature(command).parameters.values()
        every = [it for kept in own for it in (added.values() if kept.name == name else [kept])]
        run.__signature__ = inspect.Signature(every)  # type: ignore[attr-defined]
        run.__annotations__ = {it.name: it.annotation for it in every}
        return run

    return decorate


def _text_format(
    *,
    encoding: Annotated[str | None, typer.Option(help="Such as utf-8, cp1252 or gb18030.")] = None,
    separator: Annotated[str | None, typer.Option(help="One character, or tab.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="dmy|mdy|ymd", help="Of 01/02/03.")
    ] = None,
    header: Annotated[bool | None, typer.Option(help="Whether a line names the columns.")] = None,
    skip_lines: Annotated[int, typer.Option(help="Lines above the table.", show_default=False)] = 0,
) -> TextFormat:
    return TextFormat(
        encoding=encoding,
        separator="\t" if separator in ("tab", "\\t") else separator,
        decimal=decimal,  # type: ignore[arg-type]
        date_order=date_order,  # type: ignore[arg-type]
        header=header,
        skip_lines=skip_lines,
    )


def _fit_keywords(
    *,
    target: Target = None,
    task: TaskName = None,
    weight: Weight = None,
    offset: Offset = None,
    exposure: Exposure = None,
    group: Group = None,
    ignore: Ignore = None,
    categorical: Categorical = None,
    seed: Seed = 0,
    threads: Threads = None,
) -> dict[str, Any]:
    """As `ek.fit`, `ek.compare` and `ek.tune` name them."""
    roles = {"y": target_of(target), "sample_weight": weight, "group": group}
    columns = {"ignore": ignore or (), "categorical": categorical or ()}
    others = {"offset": offset, "exposure": exposure, "task": task}
    return {**roles, **columns, **others, "seed": seed, "threads": threads}


def _row_keywords(
    *, weight: Weight = None, offset: Offset = None, exposure: Exposure = None
) -> dict[str, Any]:
    """As a model's methods name them."""
    return {"sample_weight": weight, "offset": offset, "exposure": exposure}


def _selection_keywords(
    *,
    folds: Annotated[int, typer.Option(help="How many parts to hold out in turn.")] = 5,
    by_time: Annotated[
        str | None, column_option("Train each fold on the rows that are earlier in it.")
    ] = None,
    by_order: Annotated[
        bool, typer.Option("--by-order", help="As --by-time, by the rows' order.")
    ] = False,
    metric: Annotated[
        str | None, typer.Option(help="What decides. Omitted: the loss's own, log_loss or rmse.")
    ] = None,
    assignments: Assignments = None,
) -> dict[str, Any]:
    """As `ek.compare` and `ek.tune` name them."""
    if by_time is not None and by_order:
        raise DataError("--by-time and --by-order were both given; keep one")
    return {
        "folds": folds,
        "by_time": by_order if by_time is None else by_time,
        "metric": metric,
        "overrides": parse_overrides(assignments or ()),
    }


with_text_options = option_group("text_format", _text_format)
with_fit_options = option_group("fitting", _fit_keywords)
with_row_options = option_group("roles", _row_keywords)
with_selection_options = option_group("selecting", _selection_keywords)


def target_of(names: list[str] | None) -> str | tuple[str, ...] | None:
    return (names[0] if len(names) == 1 else tuple(names)) if names else None


def connected(address: str | None) -> AbstractContextManager[Any]:
    """A client of the cluster at `address`, or None without one."""
    if address is None:
        return nullcontext()
    from ensemblekit.dask.workers import connect

    return cast(AbstractContextManager[Any], connect(address))


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise DataError(f"{output}: cannot be written; name a file in a folder that exists")
    if output.exists() and any(map(output.samefile, _files_here(inputs))):
        raise DataError(f"{output} is an input, and would be overwritten; choose another name")


def _files_here(inputs: Iterable[Path | None]) -> Iterator[Path]:
    for path in filter(None, inputs):
        with suppress(DataError):  # a pattern may match only on a cluster's workers
            yield from filter(Path.is_file, parquet_files(path))
