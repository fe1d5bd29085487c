"""`attrs.evolve` for parts and fitted models, which type checkers do not see as attrs classes."""

from typing import Any, cast

import attrs


def changed[T](original: T, **changes: Any) -> T:
    return cast(T, attrs.evolve(cast(Any, original), **changes))
