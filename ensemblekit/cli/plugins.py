"""The `plugins` command."""

import inspect
from typing import Annotated

import typer

from ensemblekit.cli.console import show, show_table, tell
from ensemblekit.errors import PluginError
from ensemblekit.parts import Part
from ensemblekit.registry import Entry, registry
from ensemblekit.specs.reference import reference_page, settings_of


def plugins(
    name: Annotated[str | None, typer.Argument(help="A part's name, such as tree.")] = None,
    markdown: Annotated[
        str | None,
        typer.Option(metavar="DISTRIBUTION", help="Write the reference for a package's parts."),
    ] = None,
) -> None:
    """List every registered part and who provides it, or explain one part's settings."""
    if markdown and name:
        raise PluginError("--markdown describes a whole package; leave out the part's name")
    if markdown:
        show(reference_page(markdown).rstrip())
    elif name:
        _explain(name, registry().find(name, Part))
    else:
        _list_parts()


def _list_parts() -> None:
    """A plugin that failed to load has already been reported, by a warning."""
    claims = registry().claims
    rows = [
        (entry.cls.kind, name, entry.provider, ", ".join(entry.cls.settings()))
        for name in claims
        for entry in claims[name]
        if issubclass(entry.cls, Part)
    ]
    show_table(["kind", "type", "provider", "settings"], sorted(rows))
    for name in claims:
        try:
            registry().find(name)
        except PluginError as clash:
            tell(f"warning: {clash}")


def _explain(name: str, entry: Entry) -> None:
    show(f"{name}: a {entry.cls.kind}, {entry}")
    if entry.cls.__doc__:
        show("\n" + inspect.cleandoc(entry.cls.__doc__))
    for key, default, takes, doc in settings_of(entry.cls):
        show(f"\n{key} = {default}" if default else f"\n{key} (required)")
        if doc:
            show(f"    {doc}")
        show(f"    Takes {takes}.")
