"""What every fit needs besides its data: a random stream, threads, and a way to report and stop."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import attrs
import numpy as np

from ensemblekit.support.threads import map_in_threads, start

if TYPE_CHECKING:
    from ensemblekit.predictors import Predictor
    from ensemblekit.training.checkpoint import Checkpoint

T = TypeVar("T")
R = TypeVar("R")

Progress: TypeAlias = Callable[[int, int], None]
Callback: TypeAlias = Callable[["Round"], object]
"""Called after each round. Returning True stops the fit."""

_MASK = 2**64 - 1
_STREAM_STRIDE = 0x9E3779B97F4A7C15F39CC0605CEDC835  # the generator's period over the golden ratio


@attrs.frozen(kw_only=True)
class Round:
    """A finished round, counted from one. What the fit does not measure is None."""

    number: int
    total: int
    validation: float | None
    best_round: int | None
    training_loss: float | None


@attrs.frozen(kw_only=True)
class Context:
    """A learner's place in a fit. Members inherit only the threads, and a seed of their own.

    `callbacks` are for a learner that `reports_rounds`. `earlier`, a model to add to, and
    `checkpoint` are for one that `can_resume`.
    """

    seed: int = 0
    threads: int = 1
    progress: Progress | None = None
    callbacks: tuple[Callback, ...] = ()
    earlier: "Predictor | None" = None
    checkpoint: "Checkpoint | None" = None
    _cancelled: threading.Event = attrs.field(factory=threading.Event, repr=False)

    start_thread = staticmethod(start)

    def rng(self) -> np.random.Generator:
        """This place's random stream, from its beginning."""
        return np.random.default_rng(self.seed)

    def streams(self) -> Callable[[int], np.random.Generator]:
        """A random stream for each round. One generator is moved, as making one is slower."""
        bits = np.random.PCG64(self.seed)
        generator, origin = np.random.Generator(bits), bits.state

        def stream(index: int) -> np.random.Generator:
            bits.state = origin
            bits.advance(index * _STREAM_STRIDE % 2**128)
            return generator

        return stream

    def child(self, place: int, threads: int | None = None) -> "Context":
        """The context of a member. Its seed depends on its place, never on its thread."""
        mixed = (self.seed + (place + 1) * 0x9E3779B97F4A7C15) & _MASK  # SplitMix64
        mixed = ((mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        mixed = ((mixed ^ mixed >> 27) * 0x94D049BB133111EB) & _MASK
        seed = (mixed ^ mixed >> 31) >> 1
        return Context(seed=seed, threads=threads or self.threads, cancelled=self._cancelled)

    def stop_if_cancelled(self) -> None:
        """Ctrl-C reaches only the main thread. Long work on the others asks here."""
        if self._cancelled.is_set():
            raise CancelledError

    def rounds(self, total: int, first: int = 0) -> Iterator[int]:
        """`range(first, total)` for a sequential ensemble, reporting progress."""
        for index in range(first, total):
            self.stop_if_cancelled()
            yield index
            if self.progress:
                self.progress(index + 1, total)

    def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`work` on each item, in order, on this context's threads."""
        if self.threads == 1 or len(items) == 1:
            return [work(item) for item in items]
        return map_in_threads(work, items, self.threads, self._cancelled.set)

    def map_members(self, fit: "Callable[[int, Context], R]", total: int) -> list[R]:
        """Fit independent members side by side, sharing out the threads and reporting progress."""
        threads_each = max(1, self.threads // max(1, total))
        finished: list[int] = []

        def fit_member(place: int) -> R:
            self.stop_if_cancelled()
            member = fit(place, self.child(place, threads_each))
            finished.append(place)
            if self.progress:
                self.progress(len(finished), total)
            return member

        return self.map(fit_member, range(total))

    def map_rows(self, work: Callable[[slice], R], n_rows: int, block: int = 2**15) -> list[R]:
        """`work` on blocks of rows that fit the cache. The blocks do not depend on the threads."""
        starts = range(0, max(n_rows, 1), block)
        return self.map(work, [slice(first, min(first + block, n_rows)) for first in starts])
