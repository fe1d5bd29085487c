"""How well a fit uses its threads, and how it fares when a core is taken."""

import subprocess
import sys

from tests.benchmarks.forests import FORESTS
from tests.benchmarks.peers import OURS, our_booster
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.timing import interleaved, warmed

_WORKLOADS = ("tall", "wide", "small")


def beside_a_busy_process(options):
    trees = options.fewer_trees(0.5)
    about = f"{trees} trees of 63 leaves, beside one process that never sleeps."
    columns = ("idle, 1 thread", f"busy, {options.threads} threads", "slowdown")
    start_table("Beside a busy process", about, "workload", *columns)
    for data in options.load(*_WORKLOADS):
        alone, together = _jobs(our_booster, data, options, trees)
        (idle,) = interleaved([alone], options)
        with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
            try:
                (busy,) = interleaved([together], options)
            finally:
                neighbour.kill()
        row(data.name, duration(idle), duration(busy), f"{busy / idle:.2f}x")


def serial_fraction(options):
    threads, trees = options.threads, options.fewer_trees(0.5)
    if threads == 1:
        print("\nThe serial fraction needs more than one thread.")
        return
    about = (
        f"{trees} trees. The fraction is the one that Amdahl's law needs to explain the speed-up, "
        "so it includes the cost of sharing work, caches and memory."
    )
    columns = ("model", "1 thread", f"{threads} threads", "speed-up", "serial fraction")
    start_table("Serial fraction", about, "workload", *columns)
    cases = (("booster", our_booster, _WORKLOADS), ("forest", FORESTS[OURS], ("small",)))
    for model, fit, workloads in cases:
        for data in options.load(*workloads):
            one, many = interleaved(_jobs(fit, data, options, trees), options)
            serial = (many / one * threads - 1) / (threads - 1)
            times = duration(one), duration(many)
            row(data.name, model, *times, f"{one / many:.2f}x", f"{serial:.0%}")


def _jobs(fit, data, options, trees):
    """The same fit on one thread and on all."""
    counts = (1, options.threads)
    return [warmed(fit, data, options.settings(trees=trees, threads=count)) for count in counts]
