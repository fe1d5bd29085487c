"""The `spec` command."""

from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import show, show_table
from ensemblekit.specs import DEFAULT_SPEC, parse_overrides, read_spec, shipped_specs, to_toml


def spec(
    name: Annotated[str | None, typer.Argument(help="A shipped spec's name, or a file.")] = None,
    assignments: options.Assignments = None,
) -> None:
    """List the shipped specs, or print one with its defaults filled in."""
    if name or assignments:
        found = read_spec(name or DEFAULT_SPEC, parse_overrides(assignments or ()))
        show(to_toml(found.learner, found.data).rstrip())
    else:
        rows = [(name, _summary(path)) for name, path in shipped_specs().items()]
        show_table(["spec", "what it is"], rows)


def _summary(path: Path) -> str:
    """The first sentence of a spec's opening comment."""
    lines = path.read_text(encoding="utf-8").splitlines()
    comment = " ".join(line[2:] for line in takewhile(lambda line: line.startswith("# "), lines))
    default = " (the default)" if path.stem == DEFAULT_SPEC else ""
    return comment.partition(". ")[0].rstrip(".") + default
