"""A worker's part in a fit on divided rows: the usual fit, on its own run of them."""

import asyncio
import pickle
from typing import Any

import attrs
import cloudpickle
from distributed import Worker, get_worker, secede

from ensemblekit.dask.dividing import opened
from ensemblekit.dask.parcels import Parcel, pack
from ensemblekit.dask.relay import BrokenRelayError, Relay
from ensemblekit.dask.tasks import Outcome, cancellation
from ensemblekit.fitting import fit_dataset, training_data
from ensemblekit.model import Model
from ensemblekit.share import WHOLE, Share
from ensemblekit.specs import Spec
from ensemblekit.tables.dataset import ColumnNames
from ensemblekit.targets import Task
from ensemblekit.training.checkpoint import Checkpoint

_POLL_SECONDS = 0.5


@attrs.frozen(kw_only=True)
class Request:
    """The arguments of the fit that hold no rows."""

    spec: Spec
    task: Task | None
    seed: int
    threads: int | None
    categorical: ColumnNames
    ignore: ColumnNames
    earlier: Model | None


@attrs.frozen
class Allotment:
    """One table of a fit: each worker's run of its rows, and the roles given by name."""

    source: str
    runs: list[range]
    names: dict[str, Any]


@attrs.define(eq=False)
class _InMemory(Checkpoint):
    """Starts from an earlier attempt's state. The leader keeps its own for the driver to fetch."""

    earlier: bytes | None
    is_kept: bool
    latest: bytes | None = None

    def _write(self, state: dict[str, Any]) -> None:
        if self.is_kept:
            self.latest = cloudpickle.dumps(state)

    def load(self) -> dict[str, Any] | None:
        return None if self.earlier is None else dict(pickle.loads(self.earlier))


class _Sharer:
    def __init__(
        self, worker: Worker, name: str, addresses: list[str], plan: Parcel, runs: list[Any]
    ) -> None:
        self._request, allotments, state, _ = plan.open()
        self._place, self._threads = addresses.index(worker.address), worker.state.nthreads
        self.relay = Relay(worker, name, addresses)
        self.checkpoint = _InMemory(state, self._place == 0)
        self.progress: tuple[int, int] | None = None
        self._tables = list(zip(allotments, runs, strict=True))

    def fit(self) -> Model | None:
        """The leader's model. The others' are the same."""
        request, is_cancelled = self._request, cancellation()

        def progress(done: int, total: int) -> None:
            self.progress = done, total
            if is_cancelled():
                raise BrokenRelayError

        X, roles, share = self._open_next()
        eval_set, eval_share = None, WHOLE
        if self._tables:
            held, others, eval_share = self._open_next()
            eval_set = held, None, others
        columns = {"categorical": request.categorical, "ignore": request.ignore}
        model = fit_dataset(
            request.spec.learner,
            training_data(X, roles, request.spec.data, request.earlier, **columns),
            task=request.task,
            seed=request.seed,
            threads=min(request.threads or self._threads, self._threads),
            eval_set=eval_set,
            progress=progress,
            earlier=request.earlier,
            checkpoint=self.checkpoint,
            share=share,
            eval_share=eval_share,
        )
        return model if self._place == 0 else None

    def _open_next(self) -> tuple[Any, dict[Any, Any], Share]:
        """Once opened, only the table holds the pieces, and it drops them when they are binned."""
        allotment, run = self._tables.pop(0)
        rows = allotment.runs[self._place]
        roles = allotment.names | opened(run, rows, allotment.source)
        share = Share(rows.start, allotment.runs[-1].stop, self.relay.exchange)
        return roles.pop("X"), roles, share


def take_place(name: str, addresses: list[str], plan: Parcel, runs: list[Any]) -> None:
    """A task of its own, since Dask holds a task's arguments for as long as it runs.

    The place is kept for as long as this task's future is.
    """
    worker = get_worker()
    worker.extensions[name] = _Sharer(worker, name, addresses, plan, runs)
    task = worker.state.tasks[worker.get_current_task()]
    worker.loop.add_callback(_leave_once_released, name, worker, task)


async def _leave_once_released(name: str, worker: Worker, task: Any) -> None:
    """The driver may have been killed, or have called `leave` before the place was taken."""
    while name in worker.extensions and task.state in ("executing", "memory"):
        await asyncio.sleep(_POLL_SECONDS)
    leave(name, worker)


def fit_share(name: str) -> Parcel:
    """An `Outcome`, or a `BrokenRelayError` if the fit failed elsewhere."""
    secede()  # waiting for other workers must not keep their tasks from this one's threads
    if (sharer := get_worker().extensions.get(name)) is None:  # the worker has been restarted
        return pack(BrokenRelayError())[0]
    try:
        return pack(Outcome.of(sharer.fit))[0]
    except BrokenRelayError as error:
        return pack(error)[0]
    finally:
        sharer.relay.close()


def news(name: str, dask_worker: Worker) -> tuple[tuple[int, int] | None, bytes | None]:
    """The progress, and the state if it has been saved since the last call."""
    if (sharer := dask_worker.extensions.get(name)) is None:
        return None, None
    state, sharer.checkpoint.latest = sharer.checkpoint.latest, None
    return sharer.progress, state


def is_stalled(dask_worker: Worker) -> bool:
    """Dask starts no task on a worker that is short of memory, and only a task would free some."""
    return dask_worker.status.name == "paused" and not dask_worker.active_keys


def leave(name: str, dask_worker: Worker) -> None:
    if sharer := dask_worker.extensions.pop(name, None):
        sharer.relay.remove()
