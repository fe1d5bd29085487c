"""Ordinary threads for work that releases the GIL. They survive a fork and nest safely."""

import contextlib
import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from pathlib import Path

MAX_THREADS = 256


@functools.cache
def available_threads() -> int:
    """The cores that this process may use, within a container's CPU quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    with contextlib.suppress(OSError, ValueError):  # no cgroup, or a quota of "max"
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        cores = min(cores, math.ceil(int(quota) / int(period)))
    return min(cores, MAX_THREADS)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(MAX_THREADS, thread_name_prefix="ensemblekit")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def start[R](work: Callable[..., R], *arguments: object) -> Future[R]:
    """Call `work` on another thread."""
    return _pool().submit(work, *arguments)


def map_in_threads[T, R](
    work: Callable[[T], R], items: Sequence[T], threads: int, on_failure: Callable[[], None]
) -> list[R]:
    """`work` on each item, in order. The caller takes part, so nested calls cannot deadlock."""
    results: dict[int, R] = {}
    failures: list[BaseException] = []
    unclaimed = iter(range(len(items)))

    def fail(error: BaseException) -> None:
        failures.append(error)
        on_failure()

    def drain() -> None:
        try:
            while not failures and (index := next(unclaimed, None)) is not None:
                results[index] = work(items[index])
        except BaseException as error:
            fail(error)

    helpers = [start(drain) for _ in range(min(threads, len(items)) - 1)]
    drain()
    try:
        wait([helper for helper in helpers if not helper.cancel()])
    except KeyboardInterrupt as interrupt:
        fail(interrupt)
    if failures:
        raise failures[0]
    return [results[index] for index in range(len(items))]
