"""Joining a value from each worker of a fit, over Dask's connections between the workers.

Workers form a tree. Values are joined on the way to its root, and the result goes back down.
"""

import asyncio
import contextlib
import itertools
import pickle
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any, cast

from distributed import Worker
from distributed.protocol import to_serialize

FAN_IN = 8
_POLL_SECONDS = 0.2


class BrokenRelayError(Exception):
    """Another worker has left the fit."""


def parents_of(count: int) -> list[int | None]:
    """Each place's parent. A subtree is a run of places, so values are joined in row order."""
    parents: list[int | None] = [None] * count

    def adopt(root: int, stop: int) -> None:
        n_below = stop - root - 1
        bounds = sorted({root + 1 + n_below * run // FAN_IN for run in range(FAN_IN + 1)})
        for child, end in itertools.pairwise(bounds):
            parents[child] = root
            adopt(child, end)

    adopt(0, count)
    return parents


class Relay:
    """One worker's place in the tree. `name` is the fit's, and unique."""

    def __init__(self, worker: Worker, name: str, addresses: Sequence[str]) -> None:
        self._worker, self._name = worker, name
        self._place = addresses.index(worker.address)
        parents = parents_of(len(addresses))
        self._parent = None if (parent := parents[self._place]) is None else addresses[parent]
        self._inboxes: dict[int, queue.SimpleQueue[tuple[bytes, Future[bytes | None]]]] = {
            child: queue.SimpleQueue() for child, it in enumerate(parents) if it == self._place
        }
        self._replies: dict[int, Future[bytes | None]] = {}
        self._is_closed = False
        worker.handlers[name] = self._receive

    def exchange[T](self, value: T, join: Callable[[T, T], T]) -> T:
        """All workers' values, joined. It blocks, so the worker's event loop must not call it."""
        replies = []
        for inbox in self._inboxes.values():
            pickled, reply = self._wait(inbox.get)
            value = join(value, pickle.loads(pickled))
            replies.append(reply)
        pickled = pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
        if self._parent:
            call = asyncio.run_coroutine_threadsafe(
                self._send(pickled), self._worker.loop.asyncio_loop
            )
            pickled = self._wait(call.result)
            value = pickle.loads(pickled)
        for reply in replies:
            _answer(reply, pickled)
        return value

    def close(self) -> None:
        """Make this worker's exchanges fail, and with them those of the workers below it."""
        self._is_closed = True
        for reply in list(self._replies.values()):
            _answer(reply, None)

    def remove(self) -> None:
        self.close()
        self._worker.handlers.pop(self._name, None)

    def _wait[T](self, get: Callable[..., T]) -> T:
        while not self._is_closed and self._worker.status.name not in ("closing", "closed"):
            with contextlib.suppress(queue.Empty, TimeoutError):
                return get(timeout=_POLL_SECONDS)
        raise BrokenRelayError

    async def _send(self, pickled: bytes) -> bytes:
        call = getattr(self._worker.rpc(self._parent), self._name)
        try:
            joined = await call(place=self._place, pickled=_message(pickled))
        except (OSError, ValueError) as error:  # the latter if the parent knows no such fit
            raise BrokenRelayError(f"{self._parent} does not answer: {error}") from None
        if joined is None:
            raise BrokenRelayError
        return cast(bytes, joined)

    async def _receive(self, place: int, pickled: bytes) -> Any:
        reply = self._replies[place] = Future()
        self._inboxes[place].put((pickled, reply))
        joined = None if self._is_closed else await asyncio.wrap_future(reply)
        return joined and _message(joined)


def _message(pickled: bytes) -> Any:
    return to_serialize(memoryview(pickled))  # unlike bytes, it is not copied on arrival


def _answer(reply: Future[bytes | None], joined: bytes | None) -> None:
    with contextlib.suppress(InvalidStateError):  # it was answered or given up before
        reply.set_result(joined)
