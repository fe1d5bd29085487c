"""The arguments and options that the data commands share."""

import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from ensemblekit.cli.console import show_table
from ensemblekit.errors import DataError
from ensemblekit.files.reading import TextFormat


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
Folds = Annotated[int, typer.Option(help="How many parts to hold out in turn.")]
ByTime = Annotated[str | None, column_option("Train each fold on the rows that are earlier in it.")]
ByOrder = Annotated[bool, typer.Option("--by-order", help="As --by-time, by the rows' order.")]
DecidingMetric = Annotated[
    str | None, typer.Option(help="What decides. Omitted: the loss's own, log_loss or rmse.")
]

_TEXT_OPTIONS = {
    "encoding": Annotated[str | None, typer.Option(help="Such as utf-8, cp1252 or gb18030.")],
    "separator": Annotated[str | None, typer.Option(help="One character, or tab.")],
    "decimal": Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")],
    "date_order": Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="Of 01/02/03.")],
    "header": Annotated[bool | None, typer.Option(help="Whether a line names the columns.")],
    "skip_lines": Annotated[int | None, typer.Option(help="Lines above the table.")],
}


def with_text_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace a command's `text_format` parameter with an option for each of its settings."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: it for name in _TEXT_OPTIONS if (it := arguments.pop(name)) is not None}
        if given.get("separator") in ("tab", "\\t"):
            given["separator"] = "\t"
        command(**arguments, text_format=TextFormat(**given))

    own = [it for it in inspect.signature(command).parameters.values() if it.name != "text_format"]
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _TEXT_OPTIONS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    run.__annotations__ = {it.name: it.annotation for it in (*own, *added)}
    return run


def target_of(names: list[str] | None) -> str | tuple[str, ...] | None:
    return (names[0] if len(names) == 1 else tuple(names)) if names else None


def time_of(by_time: str | None, by_order: bool) -> str | bool:
    if by_time is not None and by_order:
        raise DataError("--by-time and --by-order were both given; keep one")
    return by_order if by_time is None else by_time


def check_output(output: Path | None, *inputs: Path | None) -> None:
    """Refuse, before any work is done, an output that cannot or must not be written."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        raise DataError(f"{output}: cannot be written; name a file in a folder that exists")
    for path in inputs:
        if path and path.is_file() and output.exists() and output.samefile(path):
            raise DataError(f"{output} is an input, and would be overwritten; choose another name")


def show_scores(scores: Mapping[str, float]) -> None:
    show_table(
        (),
        [
            (name, f"{value:.4f}" if 0.01 <= abs(value) < 1e6 else value)
            for name, value in scores.items()
        ],
    )
