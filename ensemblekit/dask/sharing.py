"""Fitting on rows that are divided among the workers. This process only starts and watches it."""

import contextlib
import time
import uuid
from collections.abc import Iterator, Mapping
from concurrent.futures import CancelledError
from typing import Any, cast

from distributed import Client, Future, KilledWorker, wait

from ensemblekit.context import Progress
from ensemblekit.dask import sharer
from ensemblekit.dask.dividing import Divided, runs_of
from ensemblekit.dask.parcels import Registrations, pack
from ensemblekit.dask.relay import BrokenRelayError
from ensemblekit.dask.shuffles import shuffles_of
from ensemblekit.dask.workers import ClusterError, check_workers
from ensemblekit.model import Model
from ensemblekit.share import Share

_ATTEMPTS_WITHOUT_PROGRESS = 4
_POLL_SECONDS = 0.5
_SECONDS_FOR_A_WORKER_TO_RETURN = 60
_SECONDS_BETWEEN_STALL_CHECKS = 30


class SharedFit:
    """`tables` has the arguments of the training table, then those of any validation table.

    When a worker is lost, those that remain divide the rows anew and go on from the last saved
    round. No division changes the model.
    """

    def __init__(
        self,
        client: Client,
        request: sharer.Request,
        tables: Mapping[str, Mapping[str, Any]],
        progress: Progress | None,
    ) -> None:
        self._client, self._request, self._tables = client, request, tables
        self._progress = progress or (lambda done, total: None)
        self._state: bytes | None = None

    def model(self) -> Model:
        failures = 0
        while True:
            saved = self._state
            try:
                return self._attempt()
            except (BrokenRelayError, CancelledError, KilledWorker, TimeoutError) as error:
                # Rows that are shuffled anew would be held out and sampled otherwise than before.
                if self._state is not None and shuffles_of(self._tables["X"]["X"]):
                    self._state = None
                failures = failures + 1 if self._state is saved else 0
                if failures == _ATTEMPTS_WITHOUT_PROGRESS:
                    raise ClusterError(
                        f"the fit lost a worker or its data {failures} times in a row ({error}); "
                        "see the workers' logs: they may need more memory, or to reach each other"
                    ) from None
            with contextlib.suppress(TimeoutError):
                self._client.wait_for_workers(1, _SECONDS_FOR_A_WORKER_TO_RETURN)

    def _attempt(self) -> Model:
        client, request, name = self._client, self._request, f"ensemblekit_{uuid.uuid4().hex}"
        workers = check_workers(client, request.spec.learner, *filter(None, [request.earlier]))
        places: dict[str, Future] = {}
        fits: dict[str, Future] = {}
        try:
            places = self._hand_out(name, workers)
            for _ in self._as_finished(name, places):
                pass
            fits = {at: self._submit(at, sharer.fit_share, name) for at in places}
            return self._outcome(name, fits)
        finally:
            client.cancel([*places.values(), *fits.values()])
            client.run(sharer.leave, name, on_error="ignore")

    def _hand_out(self, name: str, workers: Mapping[str, int]) -> dict[str, Future]:
        """Bring each worker its rows. The partitions are released once these tasks are done."""
        tables = [Divided(self._client, it, source) for source, it in self._tables.items()]
        units = (Share.ALIGNMENT, 1)  # validation rows are only summed, which needs no alignment
        most = min(-(-it.n_rows // unit) for it, unit in zip(tables, units, strict=False))
        addresses = list(workers)[:most]
        threads = [min(workers[at], self._request.threads or workers[at]) for at in addresses]
        allotments = [
            sharer.Allotment(it.source, runs_of(it.n_rows, threads, unit), it.names)
            for it, unit in zip(tables, units, strict=False)
        ]
        plan = pack((self._request, allotments, self._state, Registrations()))[0]
        sent = self._client.scatter(plan, hash=False)
        return {
            address: self._submit(
                address,
                sharer.take_place,
                name,
                addresses,
                sent,
                [it.run(own.runs[place]) for it, own in zip(tables, allotments, strict=True)],
            )
            for place, address in enumerate(addresses)
        }

    def _submit(self, address: str, *call: Any) -> Future:
        return self._client.submit(*call, workers=[address], pure=False)

    def _outcome(self, name: str, tasks: Mapping[str, Future]) -> Model:
        """A worker that fails breaks the others' exchanges, so its own error goes first."""
        model, broken = None, None
        for parcel in self._as_finished(name, tasks):
            if isinstance(outcome := parcel.open(), BrokenRelayError):
                broken = broken or outcome
                self._client.run(sharer.leave, name, on_error="ignore")
            elif outcome.value is not None:
                model = outcome.result()
        if model is None:
            raise broken or BrokenRelayError()
        return cast(Model, model)

    def _as_finished(self, name: str, tasks: Mapping[str, Future]) -> Iterator[Any]:
        """The tasks' results. Dask would wait for ever for a lost worker's."""
        client, leader, pending = self._client, next(iter(tasks)), set(tasks.values())
        stalled: set[str] = set()
        checked = time.monotonic()
        while pending:
            done: set[Future] = set()
            with contextlib.suppress(TimeoutError), client.as_current():
                done, pending = wait(pending, _POLL_SECONDS, "FIRST_COMPLETED")
            if lost := tasks.keys() - client.nthreads().keys():
                raise BrokenRelayError(f"{min(lost)} is gone")
            if time.monotonic() > checked + _SECONDS_BETWEEN_STALL_CHECKS:
                awaited = {at for at, task in tasks.items() if task in pending}
                stalled, checked = self._stalled(awaited, stalled), time.monotonic()
            answers = client.run(sharer.news, name, workers=[leader], on_error="ignore")
            progress, state = answers.get(leader, (None, None))
            self._state = state or self._state
            if progress:
                self._progress(*progress)
            yield from (task.result(_SECONDS_FOR_A_WORKER_TO_RETURN) for task in done)

    def _stalled(self, awaited: set[str], before: set[str]) -> set[str]:
        """Those that are paused and idle. One that was so before would be waited for in vain."""
        answers = self._client.run(sharer.is_stalled, on_error="ignore")
        stalled = {at for at in awaited if answers.get(at)}
        if still := stalled & before:
            raise ClusterError(
                f"worker {min(still)} stays paused, as its memory is nearly full; "
                "add workers, or raise their memory limit"
            )
        return stalled
