"""The command line. A command is a function in a module of this package, listed in `COMMANDS`."""

import sys
import warnings
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

from ensemblekit.cli import (
    compare,
    evaluate,
    explain,
    export,
    fit,
    importing,
    inspect,
    plugins,
    predict,
    report,
    spec,
    tune,
    warmup,
)
from ensemblekit.cli.console import tell
from ensemblekit.errors import EnsembleKitError, EnsembleKitWarning
from ensemblekit.registry import own_version

COMMANDS: list[Callable[..., None]] = [
    fit.fit,
    predict.predict,
    evaluate.evaluate,
    compare.compare,
    tune.tune,
    report.report,
    inspect.inspect,
    explain.explain,
    explain.importance,
    explain.dependence,
    export.export,
    importing.import_,
    spec.spec,
    plugins.plugins,
    warmup.warmup,
]

app = typer.Typer(
    help="Fit, evaluate and apply ensembles described by TOML specs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for command in COMMANDS:
    # A summary that typer takes from the docstring itself is cut short, and not wrapped.
    summary = (command.__doc__ or "").partition("\n")[0]
    app.command(command.__name__.rstrip("_"), short_help=summary)(command)


def _print_version(asked: bool) -> None:
    if asked:
        print("ensemblekit", own_version())
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    tell(f"warning: {message}")


def main(arguments: Sequence[str] | None = None) -> None:
    """Run a command and exit. typer itself keeps Ctrl-C and a closed pipe quiet."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("default", EnsembleKitWarning)
            warnings.showwarning = _show_warning
            app(arguments, prog_name="ensemblekit")
    except (EnsembleKitError, OSError) as error:
        filename = getattr(error, "filename", None)
        cause = (
            f"{filename}: {error.strerror}" if isinstance(error, OSError) and filename else error
        )
        tell(f"error: {cause}")
        sys.exit(1)
