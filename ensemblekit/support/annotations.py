"""Holding a value to a type annotation, strictly: 2.7 is no `int` and "false" is no `bool`."""

import contextlib
import functools
import math
import numbers
import reprlib
import types
import typing
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal, get_args, get_origin

import numpy as np

from ensemblekit.errors import SpecError

NONE = "none"
"""How a spec writes None, for which TOML has no word."""

_LISTS = (tuple, list, Sequence)
_PLAIN_NAMES = {int: "a whole number", float: "a finite number", bool: "true or false", str: "text"}


class _MismatchError(Exception):
    """The value is not of this type, though it may be of another in a union."""


annotations_of: Callable[[type], dict[str, Any]] = functools.cache(typing.get_type_hints)


def alternatives(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or else the annotation alone. Aliases give way to their values."""
    if (value := getattr(annotation, "__value__", None)) is not None:
        return alternatives(value[get_args(annotation)] if get_args(annotation) else value)
    if isinstance(annotation, types.UnionType):
        return tuple(it for member in get_args(annotation) for it in alternatives(member))
    return (annotation,)


def conform(value: Any, annotation: Any) -> Any:
    """`value` in the annotation's own form, such as a tuple for a list, or a `SpecError`."""
    choices = alternatives(annotation)
    if isinstance(value, str) and value == NONE and _can_be_off(choices):
        return None
    # The value's own type first, so that 1 stays a count in a `float | int`.
    for alternative in sorted(choices, key=lambda choice: choice is not type(value)):
        with contextlib.suppress(_MismatchError):
            return _conform_to(value, alternative)
    raise SpecError(f"expected {describe(annotation)}, but got {_shown(value)}")


def _can_be_off(choices: tuple[Any, ...]) -> bool:
    """Free text, such as a column's name, may be the word itself. A part's name may not."""
    is_free_text = str in choices and not any(hasattr(it, "from_spec") for it in choices)
    return types.NoneType in choices and not is_free_text


def _shown(value: Any) -> str:
    try:
        return reprlib.repr(value)
    except ValueError:  # Python's own limit on the digits of an integer
        return "a number with too many digits"


def _conform_to(value: Any, annotation: Any) -> Any:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if isinstance(value, np.generic):
        value = value.item()
    if annotation is Any:
        return value
    if origin is Literal:
        if any(type(value) is type(choice) and value == choice for choice in arguments):
            return value
    elif origin in _LISTS:
        if isinstance(value, list | tuple) or (isinstance(value, np.ndarray) and value.ndim):
            kinds = arguments if _is_record(annotation) else arguments[:1] * len(value)
            if len(kinds) == len(value):
                return tuple(conform_at(str(at), value[at], kind) for at, kind in enumerate(kinds))
    elif origin in (dict, Mapping):
        if isinstance(value, Mapping):
            keys, items = arguments
            return {conform(key, keys): conform_at(str(key), value[key], items) for key in value}
    elif annotation in (int, float):
        return _number(value, annotation)
    elif isinstance(value, origin or annotation):
        return value
    elif hasattr(annotation, "from_spec") and isinstance(value, str | Mapping):
        return annotation.from_spec(value)
    elif hasattr(annotation, "adapted") and (part := annotation.adapted(value)):
        return part
    raise _MismatchError


def _is_record(annotation: Any) -> bool:
    return get_origin(annotation) is tuple and ... not in get_args(annotation)


def _number(value: Any, kind: Any) -> Any:
    family = numbers.Integral if kind is int else numbers.Real
    limit = 2**63 if kind is int else math.inf
    if isinstance(value, family) and not isinstance(value, bool):
        with contextlib.suppress(OverflowError):
            if abs(number := kind(value)) < limit:
                return number
    raise _MismatchError


def conform_at(place: str, value: Any, annotation: Any) -> Any:
    """`conform`, naming `place` in an error."""
    try:
        return conform(value, annotation)
    except SpecError as error:
        raise error.under(place) from None


def whole_number(name: str, value: int, at_least: int, at_most: float = math.inf) -> int:
    """An argument, checked."""
    if (number := int(conform_at(name, value, int))) < at_least:
        raise SpecError(f"must be at least {at_least}, but is {number}", name)
    if number > at_most:
        raise SpecError(f"must be at most {at_most}, but is {number}", name)
    return number


def describe(annotation: Any) -> str:
    """An annotation in the words of an error message."""
    choices = [choice for choice in alternatives(annotation) if choice is not types.NoneType]
    return " or ".join(map(_describe_one, choices))


def _describe_one(annotation: Any) -> str:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(
            f'"{item}"' if isinstance(item, str) else str(item) for item in arguments
        )
    if _is_record(annotation):
        return f"a list of {' and then '.join(map(describe, arguments))}"
    if origin in _LISTS:
        return f"a list, each item {describe(arguments[0])}"
    if origin in (dict, Mapping):
        return f"a table, each value {describe(arguments[1])}"
    name = getattr(annotation, "kind", getattr(annotation, "__name__", annotation))
    return _PLAIN_NAMES.get(annotation, f"a {name}")
