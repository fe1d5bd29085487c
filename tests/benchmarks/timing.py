"""How a figure is measured: everyone once, then ours and the one to beat in turns."""

import contextlib
import functools
import multiprocessing
import os
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from unittest import mock

from tests.benchmarks.peers import FOR_REFERENCE, OURS, UnmatchedError

TOLERANCE = 1.005

_SHORTEST_TIMING = 0.02
# Some libraries' idle threads spin for a while, at the expense of whoever runs next.
_PAUSE = 0.03


@dataclass
class Entry:
    """One contestant's timings. `factor` scales the time of a job that was cut short."""

    job: object
    timings: list[float]
    loss: float | None = None
    factor: float = 1.0

    @property
    def seconds(self):
        return statistics.median(self.timings) * self.factor


def timed(job):
    """The seconds that a call takes, and its result. A very short one is averaged over many."""
    time.sleep(_PAUSE)
    calls, started = 0, time.perf_counter()
    while True:
        result, calls = job(), calls + 1
        if (elapsed := time.perf_counter() - started) >= _SHORTEST_TIMING:
            return elapsed / calls, result


def enter(job, judge=None):
    seconds, result = timed(job)
    return Entry(job, [seconds], judge and judge(result))


def repeat(entries, options):
    """Time the entries in turn, for as many more rounds as the budget has room for."""
    cost = sum(entry.timings[0] + _PAUSE for entry in entries)
    for _ in range(min(options.repeats - 1, int(options.budget / cost))):
        for entry in entries:
            entry.timings.append(timed(entry.job)[0])


def interleaved(jobs, options):
    """The median seconds of each job."""
    entries = [enter(job) for job in jobs]
    repeat(entries, options)
    return [entry.seconds for entry in entries]


def warmed(fit, data, settings):
    """`fit` as a job, after a small run that pays for imports and compilation."""
    fit(data.head(2000), replace(settings, trees=2))
    return functools.partial(fit, data, settings)


@contextlib.contextmanager
def _reporting_failure(name, data):
    """A peer that fails, or cannot match the settings, is left out."""
    try:
        yield
    except UnmatchedError:
        pass
    except Exception as error:
        if name == OURS:
            raise
        print(f"{name} failed on {data.name}: {error!r:.200}", file=sys.stderr)


def usable(libraries, data, settings):
    """The libraries that can do this work, each as a job."""
    jobs = {}
    for name, fit in libraries.items():
        with _reporting_failure(name, data):
            jobs[name] = warmed(fit, data, settings)
    return jobs


def enter_fits(libraries, data, settings, judge, fewer_trees=None):
    """Time each fit once. Those in `fewer_trees` grow only so many, so their loss says nothing."""
    entries = {}
    for name, job in usable(libraries, data, settings).items():
        trees = (fewer_trees or {}).get(name, settings.trees)
        fewer = functools.partial(libraries[name], data, replace(settings, trees=trees))
        with _reporting_failure(name, data):
            entries[name] = enter(job, judge) if trees == settings.trees else enter(fewer)
            entries[name].factor = settings.trees / trees
    return entries


def is_worse(entry, other):
    return None not in (entry.loss, other.loss) and entry.loss > other.loss * TOLERANCE


def ranked(entries):
    """The peers from the fastest on, with those that are less accurate than ours at the end."""
    peers = [name for name in entries if name != OURS and name not in FOR_REFERENCE]
    return sorted(
        peers, key=lambda name: (is_worse(entries[name], entries[OURS]), entries[name].seconds)
    )


def in_new_process(function, *arguments, environment=()):
    spawn = multiprocessing.get_context("spawn")
    with mock.patch.dict(os.environ, environment), ProcessPoolExecutor(1, spawn) as pool:
        return pool.submit(function, *arguments).result()
