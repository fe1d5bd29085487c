"""Encoding one row's cells in plain Python, which for one row is far quicker than arrays.

An encoder raises `TypeError` or `ValueError` for a cell that it leaves to the code for tables.
"""

import datetime as dt
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from ensemblekit.tables.levels import LevelIndex
from ensemblekit.tables.values import number_of


def cell_encoder(kind: str, index: LevelIndex | None) -> Callable[[Any], float]:
    if index is None:
        return {"date": _date, "empty": _nothing}.get(kind, _number)

    def category(cell: Any) -> float:
        if type(cell) is not str and hasattr(cell, "__len__"):
            raise TypeError
        code = index.code(cell)
        return math.nan if code < 0 else float(code)

    return category


def _number(cell: Any) -> float:
    if type(cell) is float:
        return cell
    if isinstance(cell, (int, np.floating, np.integer, np.bool_)) or (
        isinstance(cell, str) and "_" not in cell
    ):
        return float(cell)
    return _nothing(cell)


def _date(cell: Any) -> float:
    if isinstance(cell, str) and cell[4:5] == cell[7:8] == "-":
        cell = dt.datetime.fromisoformat(cell)
    return number_of(cell) if isinstance(cell, dt.date) else _nothing(cell)


def _nothing(cell: Any) -> float:
    if cell is not None:
        raise TypeError
    return math.nan
