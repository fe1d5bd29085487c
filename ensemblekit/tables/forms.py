"""Making one column of pieces that were each typed alone, such as batches or processes' shares."""

import functools
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ensemblekit.arrays import Integers
from ensemblekit.tables.values import Kind, Values, is_missing


class Form(NamedTuple):
    """How a column is held. Without a `dtype` it is coded. One that is not filled has only gaps."""

    kind: Kind
    dtype: np.dtype[Any] | None
    is_filled: bool

    @classmethod
    def of(cls, values: Values) -> Form:
        if values.distinct is not None and values.is_text:
            return cls(values.kind, None, not all(map(is_missing, values.distinct)))
        numbers = values.numbers()
        is_empty = np.isnan(numbers[:1]).all() and np.isnan(numbers).all()
        return cls(values.kind, numbers.dtype if values.distinct is None else None, not is_empty)

    def join(self, other: Form) -> Form:
        """The form of both pieces together. A piece that has only gaps fits in with any other."""
        if self.is_filled != other.is_filled:
            kind, dtype, _ = self if self.is_filled else other
            return Form(kind, None if dtype is None else np.result_type(dtype, np.float32), True)
        kinds = {self.kind, other.kind}
        kind = self.kind if len(kinds) == 1 else "number" if kinds == _COUNTABLE else "text"
        if kind == "text" or self.dtype is None or other.dtype is None:
            return Form(kind, None, self.is_filled)
        return Form(kind, np.result_type(self.dtype, other.dtype), self.is_filled)

    def imposed_on(self, values: Values) -> Values:
        if self.dtype is None:
            return Values(self.kind, *values.coded())
        numbers = values.data if values.distinct is None else np.full(len(values.data), np.nan)
        return Values(self.kind, numbers.astype(self.dtype, copy=False))


_COUNTABLE = {"number", "boolean"}


def end_to_end(pieces: Iterable[Values]) -> Values:
    """One column. Cells keep the order in which they first appear."""
    places: dict[Any, int] = {}
    forms, kept = [], []
    for piece in pieces:  # recoded at once, so that no piece's cells or wide codes are kept
        forms.append(Form.of(piece))
        kept.append(piece if piece.distinct is None else recoded(piece, places))
    form = functools.reduce(Form.join, forms)
    if form.dtype is None:
        codes = [recoded(it, places) if isinstance(it, Values) else it for it in kept]
        return Values(form.kind, np.concatenate(codes), list(places))
    plain = [it if isinstance(it, Values) else Values("text", it, []) for it in kept]
    return Values(form.kind, np.concatenate([form.imposed_on(it).data for it in plain]))


def recoded(values: Values, places: dict[Any, int]) -> Integers:
    """Each row's place among `places`, which gains the cells that it lacks."""
    codes, distinct = values.coded()
    found = [places.setdefault(cell, len(places)) for cell in distinct]
    return np.array([*found, -1], code_type(len(places))).take(codes)


def code_type(count: int) -> np.dtype[Any]:
    """The narrowest type for -1 and this many codes, with room to add one."""
    return np.min_scalar_type(-count - 2)
