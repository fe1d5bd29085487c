"""The `Cluster` of a fit's context: members, folds and trials as batches of Dask tasks."""

import contextlib
import functools
import math
import threading
import weakref
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

from distributed import Client, Future

from ensemblekit.context import Context, Start
from ensemblekit.dask.parcels import Parcel, Registrations, pack
from ensemblekit.dask.tasks import Outcome, cancellation
from ensemblekit.features import TrainingFeatures
from ensemblekit.protocols import Learner

_BATCHES_PER_THREAD = 4  # enough to even out the load
_LARGEST_BATCH = 32  # its results are held together, and lost together with a worker
_POLL_SECONDS = 0.2


class LostWorkError(Exception):
    """A worker died with the only copy of something that was sent to it."""


class Workers:
    """The workers that were checked, by their threads. No task gets over `most_threads`."""

    def __init__(self, client: Client, threads: dict[str, int], most_threads: int | None) -> None:
        self._client, self._threads, self._most_threads = client, threads, most_threads
        self._lasting: dict[int, tuple[Any, _Shipment]] = {}
        self._shipments: weakref.WeakSet[_Shipment] = weakref.WeakSet()
        self._lock = threading.Lock()
        self.is_abandoned = cancellation()
        # An address for each thread. Few tasks thus go to different workers.
        turns = range(max(threads.values()))
        self._slots = [at for turn in turns for at, count in threads.items() if turn < count]

    def send[T, R](self, work: Callable[[T, Context], R]) -> Start[T, R]:
        parcel, apart = pack((work, Registrations()), _lasts_the_fit)
        shipment = self._ship(parcel, [*map(self._ship_once, apart)])
        return functools.partial(self._start, shipment)

    def close(self) -> None:
        """Cancel whatever still waits or runs."""
        self._client.cancel([shipment.source for shipment in self._shipments])

    def _ship_once(self, value: Any) -> _Shipment:
        with self._lock:
            if id(value) not in self._lasting:
                self._lasting[id(value)] = value, self._ship(pack(value)[0], [])
            return self._lasting[id(value)][1]

    def _ship(self, parcel: Parcel, enclosed: list[_Shipment]) -> _Shipment:
        self._shipments.add(shipment := _Shipment(self._client, parcel, enclosed))
        return shipment

    def _start(
        self, shipment: _Shipment, items: Sequence[Any], context: Context
    ) -> list[Callable[[], Any]]:
        size = min(max(1, len(items) // (len(self._slots) * _BATCHES_PER_THREAD)), _LARGEST_BATCH)
        firsts = range(0, len(items), size)
        results: list[Callable[[], Any]] = []
        for number, first in enumerate(firsts):
            address, some = self._slots[number % len(self._slots)], items[first : first + size]
            threads = max(1, self._threads[address] // math.ceil(len(firsts) / len(self._threads)))
            future = self._client.submit(
                _run_batch,
                shipment.at(address),
                pack(some)[0],
                context.seed,
                min(threads, self._most_threads or threads),
                priority=-number,
                **_preferably_at(address),
            )
            outcomes = functools.cache(functools.partial(_wait, future, context))
            results += [functools.partial(_result, outcomes, at) for at in range(len(some))]
        return results


class _Shipment:
    """Each worker holds the parcel under a key of its own, as Dask prunes a key's idle copies."""

    def __init__(self, client: Client, parcel: Parcel, enclosed: list[_Shipment]) -> None:
        self._client, self._enclosed = client, enclosed
        self.source = client.scatter(parcel, hash=False)
        self._copies: dict[str, Future] = {}

    def at(self, address: str) -> Future:
        if address not in self._copies:
            enclosed = [shipment.at(address) for shipment in self._enclosed]
            self._copies[address] = self._client.submit(
                Parcel.enclosing, self.source, *enclosed, priority=1, **_preferably_at(address)
            )
        return self._copies[address]


def _lasts_the_fit(value: Any) -> bool:
    """All the work of a fit shares one copy of these, and so the bins and buffers kept for them."""
    return isinstance(value, TrainingFeatures | Learner)


def _preferably_at(address: str) -> dict[str, Any]:
    """Dask may still move the task, to an idle worker or from a dead one."""
    return {"workers": [address], "allow_other_workers": True, "pure": False}


def _run_batch(parcel: Parcel, items: Parcel, seed: int, threads: int) -> Parcel:
    work, _ = parcel.open()
    is_cancelled, outcomes = cancellation(), []
    for item in items.open():
        context = Context(seed=seed, threads=threads).until(is_cancelled)
        context.stop_if_cancelled()
        outcomes.append(Outcome.of(work, item, context))
    return pack(outcomes)[0]


def _wait(future: Future, context: Context) -> Any:
    try:
        while not is_done(future, _POLL_SECONDS):
            context.stop_if_cancelled()
        return future.result().open()
    except CancelledError:
        if future.done():  # not by this fit, which would not have asked
            raise LostWorkError from None
        raise


def is_done(future: Future, within: float) -> bool:
    with contextlib.suppress(TimeoutError):
        future.exception(timeout=within)
    return bool(future.done())


def _result[R](outcomes: Callable[[], list[Outcome[R]]], place: int) -> R:
    return outcomes()[place].result()
