"""Running the leading part of a job on a worker, which hands work on to the others.

The user's process thus holds no rows and does no fitting. It only answers the leader's calls.
"""

import contextlib
import functools
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future
from typing import Any

import cloudpickle
from dask import is_dask_collection
from distributed import Client, KilledWorker, Queue, get_worker, worker_client

from ensemblekit.context import CLUSTER
from ensemblekit.dask.parcels import Parcel, Registrations, pack
from ensemblekit.dask.spreading import LostWorkError, Workers, is_done
from ensemblekit.dask.tasks import Outcome
from ensemblekit.dask.workers import ClusterError
from ensemblekit.model import thread_count
from ensemblekit.support.threads import start

_ATTEMPTS = 4
_SECONDS_BETWEEN_REPORTS = 0.1
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.001, 0.03


def lead[R](
    client: Client,
    workers: dict[str, int],
    work: Callable[..., R],
    calls: Mapping[str, Callable[..., Any] | None],
    threads: int | None,
) -> R:
    """`work(threads=..., **calls)` on a worker, where fits spread over `workers`.

    Dask collections that `work` refers to arrive computed. The `calls` still run in this process.
    """
    most_threads = None if threads is None else thread_count(threads)
    given = {name: call for name, call in calls.items() if call is not None}
    parcel, collections = pack((work, Registrations()), _is_collection)
    for _ in range(_ATTEMPTS):
        with (
            contextlib.suppress(LostWorkError, CancelledError),
            contextlib.closing(Queue(client=client)) as queue,
        ):
            sent = client.scatter(parcel, hash=False)
            arguments = workers, most_threads, queue.name, [*given], sent
            future = client.submit(_lead, *arguments, *client.compute(collections), pure=False)
            # On another thread: a leader that dies as its result is fetched will call again.
            fetching = start(future.result)
            try:
                _answer_calls(queue, fetching, given)
                outcome: Outcome[R] = fetching.result().open()
            except KilledWorker:
                break
            finally:
                client.cancel([sent, future])
            return outcome.result()
    raise ClusterError(
        "workers died again and again under this job, as they do when out of memory; "
        "each needs room for the whole table, so see their logs and give them more"
    )


def _is_collection(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__") and is_dask_collection(value)


def _answer_calls(
    queue: Queue, future: Future[Any], calls: Mapping[str, Callable[..., Any]]
) -> None:
    for name, arguments, reply_to in _messages(queue, functools.partial(is_done, future)):
        answer = calls[name](*arguments)
        with contextlib.closing(Queue(reply_to, queue.client)) as replies:
            replies.put(cloudpickle.dumps(answer))


def _messages(queue: Queue, ends_within: Callable[[float], bool]) -> Iterator[Any]:
    """It polls, as the scheduler logs an error for every `get` that times out."""
    pause = _SHORTEST_PAUSE
    while not ends_within(pause):
        messages = queue.get(batch=True)
        yield from map(pickle.loads, messages)
        pause = _SHORTEST_PAUSE if messages else min(2 * pause, _LONGEST_PAUSE)


def _lead(
    workers: dict[str, int],
    most_threads: int | None,
    queue_name: str,
    call_names: list[str],
    parcel: Parcel,
    *collections: Any,
) -> Parcel:
    work, _ = parcel.enclosing(*collections).open()
    threads = most_threads or get_worker().state.nthreads
    with (
        worker_client() as client,
        contextlib.closing(Queue(queue_name, client)) as queue,
        contextlib.closing(Workers(client, workers, most_threads)) as cluster,
    ):
        calls: dict[str, Callable[..., Any]] = {
            name: functools.partial(_call_home, queue, cluster, name) for name in call_names
        }
        if "progress" in calls:
            calls["progress"] = _throttled(calls["progress"])
        token = CLUSTER.set(cluster)
        try:
            outcome = Outcome.of(functools.partial(work, threads=threads, **calls))
        finally:
            CLUSTER.reset(token)
    return pack(outcome)[0]


def _call_home(queue: Queue, cluster: Workers, name: str, *arguments: Any) -> Any:
    def is_abandoned_after(seconds: float) -> bool:
        time.sleep(seconds)
        return cluster.is_abandoned()

    with contextlib.closing(Queue(uuid.uuid4().hex, queue.client)) as replies:
        queue.put(cloudpickle.dumps((name, arguments, replies.name)))
        for answer in _messages(replies, is_abandoned_after):
            return answer
    raise CancelledError


def _throttled(progress: Callable[[int, int], None]) -> Callable[[int, int], None]:
    """A round may take less time than a call does."""
    due = 0.0

    def report(done: int, total: int) -> None:
        nonlocal due
        if done == total or time.monotonic() >= due:
            progress(done, total)
            due = time.monotonic() + _SECONDS_BETWEEN_REPORTS

    return report
