"""What every fit needs besides its data: a random stream, threads, and a way to report and stop."""

import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Protocol

import attrs
import numpy as np

from ensemblekit.support.threads import map_in_threads, start

if TYPE_CHECKING:
    from ensemblekit.predictors import Predictor
    from ensemblekit.training.checkpoint import Checkpoint


type Progress = Callable[[int, int], None]
type Callback = Callable[[Round], object]
"""Called after each round. Returning True stops the fit."""
type Start[T, R] = Callable[[Sequence[T], Context], list[Callable[[], R]]]
"""Starts work on items. Each function gives one's result; dropping it unasked cancels that work."""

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


class Cluster(Protocol):
    """Other processes that can take on a fit's work."""

    def send[T, R](self, work: Callable[[T, Context], R]) -> Start[T, R]:
        """Copy `work`, and all that it refers to, once to each process that comes to run it."""

    def is_abandoned(self) -> bool:
        """Whether nobody waits for the fit any longer."""


CLUSTER: ContextVar[Cluster | None] = ContextVar("cluster", default=None)
"""The cluster of the fits that start in this thread."""


class _Cancellation(threading.Event):
    """An event that also counts as set while any of its conditions holds."""

    def __init__(self, *conditions: Callable[[], bool]) -> None:
        super().__init__()
        self._conditions = conditions

    def is_set(self) -> bool:
        return super().is_set() or any(holds() for holds in self._conditions)


@attrs.frozen(kw_only=True)
class Context:
    """A learner's place in a fit. Members inherit the threads and cluster, and get their own seed.

    `callbacks` are for a learner that `reports_rounds`. `earlier`, a model to add to, and
    `checkpoint` are for one that `can_resume`.
    """

    seed: int = 0
    threads: int = 1
    progress: Progress | None = None
    callbacks: tuple[Callback, ...] = ()
    earlier: "Predictor | None" = None
    checkpoint: "Checkpoint | None" = None
    cluster: Cluster | None = attrs.field(factory=CLUSTER.get, repr=False)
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

    def child(self, place: int, threads: int | None = None) -> Context:
        """The context of a member. Its seed depends on its place, never on its thread."""
        mixed = (self.seed + (place + 1) * 0x9E3779B97F4A7C15) & _MASK  # SplitMix64
        mixed = ((mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9) & _MASK
        mixed = ((mixed ^ mixed >> 27) * 0x94D049BB133111EB) & _MASK
        seed = (mixed ^ mixed >> 31) >> 1
        threads = threads or self.threads
        return Context(seed=seed, threads=threads, cluster=self.cluster, cancelled=self._cancelled)

    def until(self, condition: Callable[[], bool]) -> Context:
        """This context, cancelled once `condition` holds. Its failures do not cancel this one."""
        return attrs.evolve(self, cancelled=_Cancellation(self._cancelled.is_set, condition))

    def stop_if_cancelled(self) -> None:
        """Ctrl-C reaches only the main thread. Long work on the others asks here."""
        if self._cancelled.is_set() or (self.cluster and self.cluster.is_abandoned()):
            raise CancelledError

    def rounds(self, total: int, first: int = 0) -> Iterator[int]:
        """`range(first, total)` for a sequential ensemble, reporting progress."""
        for index in range(first, total):
            self.stop_if_cancelled()
            yield index
            if self.progress:
                self.progress(index + 1, total)

    def map[T, R](self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`work` on each item, in order, on this context's threads."""
        if self.threads == 1 or len(items) == 1:
            return [work(item) for item in items]
        return map_in_threads(work, items, self.threads, self._cancelled.set)

    def map_members[R](self, fit: Callable[[int, Context], R], total: int) -> list[R]:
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

    def spread_members[T](
        self,
        fit: Callable[[int, Context], T],
        total: int,
        receive: Callable[[int, T], Any] = lambda place, member: member,
    ) -> list[Any]:
        """`map_members`, on the cluster if there is one.

        `fit` may run on a pickled copy of all that it refers to, so only its result counts. That
        goes to `receive`, in this process but on any thread, which returns what is to be kept.
        """
        if self.cluster is None or total == 1:
            return self.map_members(lambda place, own: receive(place, fit(place, own)), total)
        start: Start[int, T] = self.send(lambda place, there: fit(place, there.child(place)))
        results = start(range(total), self)[::-1]  # popped, so that each is freed once received
        return [receive(place, results.pop()()) for place in self.rounds(total)]

    def send[T, R](self, work: Callable[[T, Context], R]) -> Start[T, R]:
        """`work` on the cluster. Without one, an item is done here when its result is asked for."""
        if self.cluster:
            return self.cluster.send(work)
        return lambda items, context: [functools.partial(work, item, context) for item in items]

    def map_rows[R](self, work: Callable[[slice], R], n_rows: int, block: int = 2**15) -> list[R]:
        """`work` on blocks of rows that fit the cache. The blocks do not depend on the threads."""
        starts = range(0, max(n_rows, 1), block)
        return self.map(work, [slice(first, min(first + block, n_rows)) for first in starts])
