"""`attrs.evolve` for parts and fitted models, which type checkers do not see as attrs classes."""

from typing import Any, TypeVar, cast

import attrs

T = TypeVar("T")


def changed(original: T, **changes: Any) -> T:
    return cast(T, attrs.evolve(cast(Any, original), **changes))
