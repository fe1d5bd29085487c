"""The levels of a category or of a target's classes, and finding a cell among them by value."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from ensemblekit.arrays import Array, Integers
from ensemblekit.tables.values import Values, level_of

_SMALL_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,6}")
_ZERO_PADDED = re.compile(r"0\d")


def level_weights(distinct: Sequence[Any], totals: Array) -> dict[str, float]:
    """The total weight of each level that has any, from those of the distinct cells."""
    levels: dict[str, float] = {}
    for cell, total in zip(distinct, totals.tolist(), strict=True):
        if total > 0 and (level := level_of(cell)) is not None:
            levels[level] = levels.get(level, 0) + total
    return levels


def by_frequency(distinct: Sequence[Any], totals: Array) -> tuple[str, ...]:
    """The levels from the heaviest to the lightest, ties in the order of their names."""
    levels = level_weights(distinct, totals)
    return tuple(sorted(sorted(levels), key=levels.__getitem__, reverse=True))


class LevelIndex:
    """The code of each level, however a later table spells it."""

    def __init__(self, levels: Sequence[str]) -> None:
        self._codes = {level: code for code, level in enumerate(levels)}
        self._codes_by_number: dict[float | None, int] | None = None
        self._is_padded = any(map(_ZERO_PADDED.match, levels))

    def code(self, cell: Any) -> int:
        """-1 for a cell that is missing or was never seen."""
        if type(cell) is str and (code := self._codes.get(cell)) is not None:
            return code
        if (level := level_of(cell)) is None:
            return -1
        if (code := self._codes.get(level)) is not None:
            return code
        # Where zeros in front matter, only a reader that made the cell a number can have lost them.
        if (self._is_padded and isinstance(cell, str)) or (number := level_number(level)) is None:
            return -1
        if self._codes_by_number is None:
            self._codes_by_number = {level_number(name): at for name, at in self._codes.items()}
        return self._codes_by_number.get(number, -1)

    def whole_numbers(self) -> dict[float, float]:
        """The code of each level that is a small whole number."""
        found = (float(level) for level in self._codes if _SMALL_WHOLE.fullmatch(level))
        return {number: float(self.code(number)) for number in found}

    def codes(self, values: Values) -> Integers:
        codes, distinct = values.coded()
        return np.array([*map(self.code, distinct), -1], dtype=np.int32).take(codes)

    def numbers(self, values: Values) -> Array:
        """The codes as a feature holds them: floats, with NaN for -1."""
        codes, distinct = values.coded()
        found = np.array([*map(self.code, distinct), -1])
        dtype = np.float32 if len(self._codes) <= 2**24 else np.float64
        return np.where(found < 0, np.nan, found).astype(dtype).take(codes)


def level_number(level: str) -> float | None:
    try:
        number = float({"true": 1, "false": 0}.get(level, level))
    except ValueError:
        return None
    return number if math.fabs(number) < 2**53 else None  # longer ids would collide as floats
