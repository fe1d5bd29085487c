"""Finding the codes of a few rows' categories, by look-ups that were prepared in advance."""

import math
from typing import Any

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.features import Column
from ensemblekit.tables.levels import LevelIndex

_LARGEST_LISTED_LEVEL = 2**16


class Codes(dict[Any, float]):
    """A category's code for any cell. The usual cells are found without running any Python.

    It raises `TypeError` or `ValueError` for a cell that it leaves to the code for tables.
    """

    def __init__(self, column: Column) -> None:
        levels = column.levels or ()
        self._index = LevelIndex(levels)
        self.whole_numbers = self._index.whole_numbers()
        self.update(zip(levels, map(float, range(len(levels))), strict=True))
        if "true" not in self and "false" not in self:  # as keys, True and 1 are the same
            self.update(self.whole_numbers)

    def __missing__(self, cell: Any) -> float:
        if isinstance(cell, float):
            if cell != cell:
                return cell
            if float(f"{cell:.6g}") != cell:  # a float32 that was widened has a shorter name
                raise ValueError
        elif type(cell) is not str and hasattr(cell, "__len__"):
            raise TypeError
        code = self._index.code(cell)
        return math.nan if code < 0 else float(code)


class LevelTable:
    """The categories' levels that are small whole numbers. Each has a last entry for NaN."""

    def __init__(self, categories: dict[int, Codes]) -> None:
        listed = [
            {int(it): code for it, code in codes.whole_numbers.items() if _is_listed(it)}
            for codes in categories.values()
        ]
        sizes = np.array([max(codes, default=-1) + 2 for codes in listed])
        self._places, self._firsts = np.array([*categories]), sizes.cumsum() - sizes
        self._lasts = (sizes - 1).astype(np.float32)
        self._levels, self._codes = np.full((2, sizes.sum()), np.nan, np.float32)
        for first, codes in zip(self._firsts, listed, strict=True):
            entries = first + np.array([*codes], np.intp)
            self._levels[entries], self._codes[entries] = [*codes], [*codes.values()]

    def recode(self, X: Array) -> Array | None:
        """A copy with codes for the levels, or None if a cell is neither listed nor missing."""
        cells = X[:, self._places]
        entries = np.fmin(np.abs(cells), self._lasts).astype(np.intp) + self._firsts
        if np.count_nonzero(self._levels[entries] == cells) < np.count_nonzero(cells == cells):
            return None
        matrix = X.copy("K")
        matrix[:, self._places] = self._codes[entries]
        return matrix


def _is_listed(level: float) -> bool:
    return 0 <= level <= _LARGEST_LISTED_LEVEL
