"""The rows that one process holds, when several processes fit one model together.

Each runs the same code on its own run of rows. Whatever depends on all rows goes through its
`Share`, which gives all of them the same answer: the very one that a single process would get.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, ClassVar, cast

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats, Integers


@attrs.frozen(eq=False)
class Share:
    """A run of rows, from `first_row` of `n_rows_in_all`. The default is a whole table.

    Every process must call the methods in the same order, from one thread.
    """

    ALIGNMENT: ClassVar[int] = 512
    """What `first_row` is a multiple of, so that a sum over such a chunk is never divided."""

    first_row: int = 0
    n_rows_in_all: int | None = None
    _exchange: Callable[[Any, Callable[[Any, Any], Any]], Any] | None = None

    @property
    def is_whole(self) -> bool:
        return self._exchange is None

    def count(self, n_own: int) -> int:
        """How many rows the whole table has, of which this process has `n_own`."""
        return n_own if self.n_rows_in_all is None else self.n_rows_in_all

    def combine[T](self, value: T, join: Callable[[T, T], T]) -> T:
        """All processes' values, joined in row order. `join` must be associative and importable."""
        return value if self._exchange is None else cast(T, self._exchange(value, join))

    def concatenate(self, array: Array) -> Array:
        """All processes' arrays, end to end. It is for samples, as each process gets the whole."""
        return self.combine(array, _end_to_end)

    def before(self, counts: Array) -> tuple[Array, Array]:
        """The sum of the earlier processes' counts, and the sum of all."""
        each = self.concatenate(np.append(counts, self.first_row)[None])
        return each[each[:, -1] < self.first_row, :-1].sum(axis=0), each[:, :-1].sum(axis=0)

    def tickets(self, n_own: int, rng: np.random.Generator) -> Integers:
        """A random uint32 for each row, which depends on its place in the whole table."""
        bits: Any = rng.bit_generator
        skipped, needed = self.first_row // 2, (n_own + 1) // 2  # raw bits serve two rows a draw
        drawn = bits.advance(skipped).random_raw(needed)
        bits.advance((self.count(n_own) + 1) // 2 - skipped - needed)
        return cast(Integers, drawn.view(np.uint32)[:n_own])

    def average(self, values: Floats, weights: Floats | None) -> float:
        if weights is None:
            return float(self.sums(values)[0] / self.combine(len(values), operator.add))
        return float(self.sums(values * weights)[0] / self.sums(weights)[0])

    def sums(self, values: Floats, of_row: Integers | None = None, count: int = 1) -> Floats:
        """The (count,) sums of all processes' values, by `of_row`. No order of adding shows."""
        largest = np.maximum(values.max(initial=0.0), -values.min(initial=0.0))
        coarse, fine = self.grids(np.array([largest]), len(values))[0]

        def total(part: Floats) -> Any:
            return [part.sum()] if of_row is None else np.bincount(of_row, part, count)

        part = values + coarse
        part -= coarse
        own = [total(part)]
        if coarse:
            np.subtract(values, part, out=part)
            part += fine
            part -= fine
            own.append(total(part))
        return np.asarray(self.combine(np.array(own, np.float64), np.add).sum(axis=0))

    def summable(self, weights: Floats) -> Floats:
        """The weights, rounded so that any sum of all processes' is exact, but never to zero."""
        coarse = self.grids(np.array([weights.max(initial=0.0)]), len(weights))[0, 0]
        rounded: Floats = weights + coarse
        rounded -= coarse
        np.maximum(rounded, np.spacing(coarse), out=rounded, where=weights > 0)
        return rounded

    def grids(self, largest: Floats, n_values: int) -> Floats:
        """A coarse and a fine number for each of `largest`, the greatest size in a set of values.

        Adding the coarse one to a value and taking it away again rounds the value so far that all
        sums are exact. The fine one does the same for what that rounding left over.
        """
        largest, n_values = self.combine((largest, n_values), _largest_and_count)
        headroom = n_values.bit_length() + 1
        grids = np.zeros((len(largest), 2))  # sums that overflow are left as they come
        for place, size in enumerate(largest.tolist()):
            if math.isfinite(size) and (top := math.frexp(size)[1] + headroom) < 1023:
                grids[place] = math.ldexp(1.5, top), math.ldexp(1.5, top - 52 + headroom)
        return grids


def heeds_share[F: Callable[..., Any]](method: F) -> F:
    """Marks a part's method as right on a share of the rows. An override is not marked."""
    method.heeds_share = True  # type: ignore[attr-defined]
    return method


def _end_to_end(earlier: Array, later: Array) -> Array:
    return np.concatenate((earlier, later))


def _largest_and_count(one: tuple[Floats, int], other: tuple[Floats, int]) -> tuple[Floats, int]:
    return np.maximum(one[0], other[0]), one[1] + other[1]


WHOLE = Share()
