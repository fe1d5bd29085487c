"""Changing settings by their dotted names, as `--set learner.max_depth=4` does."""

import types
from collections.abc import Iterable, Mapping
from typing import Any, get_args, get_origin

from ensemblekit.errors import SpecError
from ensemblekit.parts import MAX_SPEC_DEPTH, Part, too_deep, values_of
from ensemblekit.specs.toml import parse_toml
from ensemblekit.support.annotations import NONE, alternatives, annotations_of

_WORDS = {NONE: None, "null": None, "true": True, "false": False}


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Read `name=value` pairs. A value is TOML, or else a bare word that stands for itself."""
    overrides = {}
    for assignment in assignments:
        name, equals, text = (piece.strip() for piece in assignment.partition("="))
        if not (name and equals and text):
            raise SpecError(f"{assignment!r} is not name=value, as in learner.max_depth=4")
        try:
            overrides[name] = _parse_value(text)
        except SpecError as error:
            raise error.under(name) from None
    return overrides


def _parse_value(text: str) -> Any:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    try:
        return parse_toml("value = " + " ".join(text.splitlines()))["value"]
    except SpecError:
        if text[0] in "[{\"'":
            raise
    try:
        return float(text) if "." in text else text  # TOML has no .5
    except ValueError:
        return text


def overridden(spec: Any, base: type[Part], overrides: Mapping[str, Any]) -> Any:
    """A copy of `spec`, which stands for a `base`, with the overrides applied."""
    # Outer parts and types first, so that the order in which they were given does not matter.
    for name in sorted(overrides, key=lambda name: (name.count("."), not name.endswith("type"))):
        path = name.split(".")
        if len(path) > MAX_SPEC_DEPTH:
            raise too_deep()
        spec = _with(spec, base, path, overrides[name])
    return spec


def _with(held: Any, annotation: Any, path: list[str], value: Any) -> Any:
    """`held`, which is meant to fit `annotation`, with `value` at `path` inside it."""
    if not path:
        return value
    if isinstance(held, list | tuple):
        return _with_item(list(held), annotation, path, value)
    choices = alternatives(annotation)
    if any(get_origin(choice) in (dict, Mapping) for choice in choices):
        return _with_entry(held, ".".join(path), value)  # a column's name may hold dots
    for choice in choices:
        if isinstance(choice, type) and issubclass(choice, Part):
            return _with_setting(held, choice, path, value)
    raise SpecError(f"has no settings of its own, so {'.'.join(path)} cannot be set in it")


def _with_item(items: list[Any], annotation: Any, path: list[str], value: Any) -> list[Any]:
    place, *rest = path
    if place not in map(str, range(len(items))):
        raise SpecError(f"is not in this list, whose {len(items)} items count from 0", place)
    if value is None and not rest:
        del items[int(place)]
        return items
    kinds = (get_args(kind)[0] for kind in alternatives(annotation) if get_origin(kind) is tuple)
    items[int(place)] = _below(place, items[int(place)], next(kinds, Any), rest, value)
    return items


def _with_entry(held: Any, key: str, value: Any) -> dict[str, Any]:
    entries = {**(held if isinstance(held, Mapping) else {}), key: value}
    return {name: entry for name, entry in entries.items() if entry is not None}


def _with_setting(held: Any, base: type[Part], path: list[str], value: Any) -> dict[str, Any]:
    name, *rest = path
    table = _as_table(held)
    if path == ["type"]:
        return {**table, "type": value}
    cls = base if base.settings() and "type" not in table else base.class_for(table.get("type"))
    if name not in cls.settings():
        cls.refuse_unknown({key: table.get(key) for key in (name, *table)})
    annotation = annotations_of(cls)[name]
    if value is None and not rest and types.NoneType not in alternatives(annotation):
        table.pop(name, None)
        return table
    inner = table[name] if name in table else cls.default_of(name)
    return {**table, name: _below(name, inner, annotation, rest, value)}


def _as_table(held: Any) -> dict[str, Any]:
    if isinstance(held, Part):
        return {"type": type(held), **values_of(held)}
    if isinstance(held, Mapping):
        return dict(held)
    return {"type": held} if isinstance(held, str) and held != NONE else {}


def _below(place: str, held: Any, annotation: Any, path: list[str], value: Any) -> Any:
    try:
        return _with(held, annotation, path, value)
    except SpecError as error:
        raise error.under(place) from None
