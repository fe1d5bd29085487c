"""Inside a task: noticing that it was cancelled, and keeping its errors and warnings."""

import warnings
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, cast

import attrs
from distributed import get_worker

from ensemblekit.errors import EnsembleKitError, EnsembleKitWarning

_HEARD: ContextVar[list[Warning | str] | None] = ContextVar("heard", default=None)


def cancellation() -> Callable[[], bool]:
    """Whether this thread's task is no longer wanted. Dask itself never interrupts one."""
    worker = get_worker()
    task = worker.state.tasks[worker.get_current_task()]
    return lambda: task.state == "cancelled" or worker.status.name in ("closing", "closed")


@attrs.frozen
class Outcome[R]:
    """What a call returned, or the user's mistake that it raised, and what it warned of."""

    value: R | EnsembleKitError
    warned: list[Warning | str]

    @classmethod
    def of(cls, work: Callable[..., R], *arguments: Any) -> Outcome[R]:
        _listen()
        heard: list[Warning | str] = []
        token = _HEARD.set(heard)
        try:
            return cls(work(*arguments), heard)
        except EnsembleKitError as error:
            return cls(error, heard)
        finally:
            _HEARD.reset(token)

    def result(self) -> R:
        """Warn, and return or raise, as the call did."""
        for warning in self.warned:
            warnings.warn(warning, stacklevel=2)
        if isinstance(self.value, EnsembleKitError):
            raise self.value
        return self.value


@attrs.frozen
class _Listener:
    """Unlike `catch_warnings`, it tells apart the tasks that run side by side."""

    show: Callable[..., None]

    def __call__(self, message: Warning | str, *place: Any) -> None:
        if (heard := _HEARD.get()) is None:
            self.show(message, *place)
        else:
            heard.append(message)


def _listen() -> None:
    if not isinstance(cast(object, warnings.showwarning), _Listener):
        warnings.showwarning = cast(Any, _Listener(warnings.showwarning))
        warnings.simplefilter("always", EnsembleKitWarning)  # a worker outlives its users
