"""The reference for parts and their settings, written from the classes themselves."""

import inspect
from typing import NamedTuple

import attrs

from ensemblekit.errors import PluginError, suggest
from ensemblekit.parts import Part, describe_bounds
from ensemblekit.registry import registry
from ensemblekit.specs.toml import inline
from ensemblekit.support.annotations import annotations_of, describe


class Setting(NamedTuple):
    """A setting in words. `default` is as a spec would write it, or None if it is required."""

    name: str
    default: str | None
    takes: str
    doc: str


def settings_of(cls: type[Part]) -> list[Setting]:
    return [
        Setting(
            name,
            None if field.default is attrs.NOTHING else inline(cls.default_of(name)),
            ", ".join(filter(None, (describe(annotations_of(cls)[name]), describe_bounds(field)))),
            field.metadata.get("doc", ""),
        )
        for name, field in cls.settings().items()
    ]


def reference_page(distribution: str) -> str:
    """Markdown for every part that an installed distribution provides."""
    entries = [entry for claims in registry().claims.values() for entry in claims]
    parts = [
        it.cls for it in entries if it.distribution == distribution and issubclass(it.cls, Part)
    ]
    if not parts:
        known = sorted({entry.distribution for entry in entries if entry.distribution})
        raise PluginError(f"{distribution!r} provides no parts; {suggest(distribution, known)}")
    lines = ["# Reference", "", f"Written by `ensemblekit plugins --markdown {distribution}`."]
    for kind in sorted({cls.kind for cls in parts}):
        lines += ["", f"## Each {kind}"]
        for cls in sorted(parts, key=lambda cls: cls.type_name):
            lines += _section(cls) if cls.kind == kind else []
    return "\n".join(lines) + "\n"


def _section(cls: type[Part]) -> list[str]:
    lines = ["", f"### `{cls.type_name}`", "", f"In Python, `{cls.__name__}`."]
    if cls.__doc__:
        lines += [inspect.cleandoc(cls.__doc__)]
    if settings := settings_of(cls):
        lines += ["", "| Setting | Default | Takes | Meaning |", "|---|---|---|---|"]
    for name, default, takes, doc in settings:
        cells = (
            f"`{name}`",
            f"`{_brief(cls, name) or default}`" if default else "required",
            takes,
            doc,
        )
        lines += ["| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"]
    return lines


def _brief(cls: type[Part], name: str) -> str | None:
    """A default that is itself a part, without the settings that it leaves at their defaults."""
    if not isinstance(part := cls.default_of(name), Part):
        return None
    held = {key: getattr(part, key) for key in part.settings()}
    changed = {key: value for key, value in held.items() if value != part.default_of(key)}
    return inline({"type": part.type_name, **changed} if changed else part.type_name)
