"""Reading a saved part so that it does not change when a later release changes a default."""

import types
from collections.abc import Mapping, Sequence
from typing import Any, get_args, get_origin

from ensemblekit.parts import Part, refuse_deep_nesting
from ensemblekit.support.annotations import alternatives, annotations_of


def saved_part(spec: Mapping[str, Any]) -> Part:
    """The part as it was. A setting that the file omits was off, or did not exist yet."""
    refuse_deep_nesting(spec)
    return Part.from_spec(_completed(spec, Part))


def _completed(value: Any, annotation: Any) -> Any:
    choices = alternatives(annotation)
    if type(value) in choices:
        return value
    for choice in choices:
        origin, inner = get_origin(choice), get_args(choice)
        if isinstance(value, list) and origin in (tuple, list, Sequence):
            is_record = len(inner) == len(value) and ... not in inner
            kinds = inner if is_record else inner[:1] * len(value)
            return [*map(_completed, value, kinds, strict=True)]
        if isinstance(value, dict) and origin in (dict, Mapping):
            return {key: _completed(item, inner[1]) for key, item in value.items()}
        if isinstance(value, str | dict) and isinstance(choice, type) and issubclass(choice, Part):
            return _completed_table({"type": value} if isinstance(value, str) else value, choice)
    return value


def _completed_table(table: dict[str, Any], base: type[Part]) -> dict[str, Any]:
    cls = base.class_for(table.get("type"))
    kinds = {name: annotations_of(cls)[name] for name in cls.settings()}
    off = {name: None for name, kind in kinds.items() if types.NoneType in alternatives(kind)}
    return off | {name: _completed(value, kinds.get(name)) for name, value in table.items()}
