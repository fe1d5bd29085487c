"""Keeping BLAS to the calling thread.

Its own threads ignore the fit's thread count, and spin: on a busy machine they make a fit twenty
times slower. The limit is usually the whole process's, and only the thread that set it can lift it.
Fits begin and end on any thread, so one more thread holds the limit from the first to the last.
"""

import contextlib
import functools
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

_lock = threading.Lock()
_holds: list[contextlib.ExitStack] = []


@functools.cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


@contextlib.contextmanager
def _held_by_another_thread() -> Iterator[None]:
    with ThreadPoolExecutor(1) as holder, contextlib.ExitStack() as limit:
        holder.submit(lambda: limit.enter_context(_libraries().limit(limits=1))).result()
        try:
            yield
        finally:
            holder.submit(limit.close).result()


@contextlib.contextmanager
def single_threaded() -> Iterator[None]:
    with _lock:
        _holds.append(contextlib.ExitStack())
        if len(_holds) == 1:
            _holds[0].enter_context(_held_by_another_thread())
    try:
        with _libraries().limit(limits=1):  # for a BLAS whose limit is each thread's own
            yield
    finally:
        with _lock:
            _holds.pop().close()
