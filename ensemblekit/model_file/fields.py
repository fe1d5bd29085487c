"""Holding the fields of a fitted object to their annotations."""

import functools
import reprlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import attrs
import numpy as np

from ensemblekit.errors import ModelFileError
from ensemblekit.support.annotations import alternatives, annotations_of

type Check = Callable[[Any], bool]


def _stored_fields(cls: Any) -> dict[str, tuple[str, Check]]:
    """For each field that the constructor takes, its argument's name and its check."""
    fields = [field for field in attrs.fields(cls) if field.init]
    hints = annotations_of(cls)
    return {field.name: (field.alias, _check_for(hints.get(field.name, Any))) for field in fields}


stored_fields: Callable[[type], dict[str, tuple[str, Check]]] = functools.cache(_stored_fields)


def checked_arguments(cls: type, values: Mapping[str, Any]) -> dict[str, Any]:
    """The constructor's arguments for these values of its fields."""
    fields, arguments = stored_fields(cls), {}
    for name, value in values.items():
        if name not in fields:
            raise ModelFileError(f"{cls.__name__} has no field {name!r}")
        alias, fits = fields[name]
        if not fits(value):
            found = f"{value.dtype} array" if isinstance(value, np.ndarray) else reprlib.repr(value)
            raise ModelFileError(
                f"{cls.__name__}.{name} is annotated {annotations_of(cls)[name]}, but holds {found}"
            )
        arguments[alias] = value
    return arguments


def _check_for(annotation: Any) -> Check:
    if len(choices := alternatives(annotation)) > 1:
        checks = [_check_for(choice) for choice in choices]
        return lambda value: any(check(value) for check in checks)
    annotation = choices[0]
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return lambda value: isinstance(value, str | int | None) and value in arguments
    if origin is np.ndarray:
        return _array_check(*get_args(arguments[1]))
    if origin in (dict, Mapping):
        key, item = map(_check_for, arguments)
        return lambda value: (
            isinstance(value, Mapping) and all(map(key, value)) and all(map(item, value.values()))
        )
    if origin in (tuple, list, Sequence):
        return _sequence_check(origin, arguments)
    kind = origin or annotation
    if kind is Any or not isinstance(kind, type):
        return lambda _: True
    kinds = (float, int) if kind is float else kind
    return lambda value: isinstance(value.item() if isinstance(value, np.generic) else value, kinds)


def _array_check(scalar: Any = Any) -> Check:
    kinds = tuple(get_origin(kind) or kind for kind in alternatives(scalar))
    if not all(isinstance(kind, type) and kind is not Any for kind in kinds):
        kinds = (np.generic,)
    return lambda value: isinstance(value, np.ndarray) and issubclass(value.dtype.type, kinds)


def _sequence_check(origin: Any, arguments: tuple[Any, ...]) -> Check:
    checks = [_check_for(argument) for argument in arguments if argument is not ...]
    if origin is tuple and ... not in arguments:
        return lambda value: (
            isinstance(value, tuple)
            and len(value) == len(checks)
            and all(check(item) for check, item in zip(checks, value, strict=True))
        )
    return lambda value: isinstance(value, origin) and all(map(checks[0], value))
