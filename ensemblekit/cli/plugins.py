"""The `plugins` command."""

import inspect
from typing import Annotated

import attrs
import typer

from ensemblekit.annotations import annotations_of, describe
from ensemblekit.cli.console import show, show_table, tell
from ensemblekit.errors import PluginError
from ensemblekit.parts import Part, describe_bounds
from ensemblekit.registry import Entry, registry
from ensemblekit.specs.toml import inline


def plugins(
    name: Annotated[str | None, typer.Argument(help="A part's name, such as tree.")] = None,
) -> None:
    """List every registered part and who provides it, or explain one part's settings."""
    if name:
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
    for key, field in entry.cls.settings().items():
        default = inline(entry.cls.default_of(key))
        allowed = (describe(annotations_of(entry.cls)[key]), describe_bounds(field))
        show(f"\n{key} (required)" if field.default is attrs.NOTHING else f"\n{key} = {default}")
        if doc := field.metadata.get("doc"):
            show(f"    {doc}")
        show(f"    Takes {', '.join(filter(None, allowed))}.")
