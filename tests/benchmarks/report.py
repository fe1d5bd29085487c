"""Markdown, printed a row at a time."""

import contextlib
import os
import platform
import statistics
from pathlib import Path

from tests.benchmarks.peers import OURS, PACKAGES, version_of
from tests.benchmarks.timing import is_worse, ranked, repeat


def describe_machine(options):
    processor = platform.processor() or platform.machine()
    with contextlib.suppress(OSError, IndexError):
        about = Path("/proc/cpuinfo").read_text()
        processor = about.split("model name")[1].splitlines()[0].strip(":\t ")
        processor += " with AVX-512" * ("avx512f" in about)
    names = (OURS, "numpy", "numba", *PACKAGES)
    versions = ", ".join(f"{name} {version_of(name) or '(no package)'}" for name in names)
    print(f"# Benchmarks\n\n{processor}, {os.cpu_count()} cores, {platform.system()}.")
    print(f"Python {platform.python_version()}, {versions}.\n\n`{options}`\n")
    print(
        "A ratio is the fastest peer's time over ours, passing over peers whose test loss is more "
        "than 0.5% above ours (marked *). Those two times are medians of `runs` interleaved runs, "
        "and the other peers ran once."
    )


def duration(seconds):
    unit, size = next(pair for pair in _UNITS if seconds >= 0.9995 * pair[1] or pair[0] == "us")
    return f"{seconds / size:.3g} {unit}"


_UNITS = (("s", 1), ("ms", 1e-3), ("us", 1e-6))


def start_table(title, about, *columns):
    print(f"\n## {title}\n\n{about}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


class Races:
    """A table of ours against the peer to beat, closed by the geometric means of its ratios."""

    def __init__(self, title, about, options):
        self._options, self._ratios = options, {}
        columns = ("workload", "job", "ours", "to beat", "ratio", "runs", "loss: ours, theirs")
        start_table(title, about, *columns, "other peers")

    def add(self, data, job, entries):
        ours, peers = entries[OURS], ranked(entries)
        best = peers[0] if peers else None
        repeat([ours, entries[best]] if peers else [ours], self._options)

        def shown(name):
            mark = "*" * is_worse(entries[name], ours)
            return f"{name}{mark} {duration(entries[name].seconds)}"

        versus, losses = ("no peer", ""), [ours.loss]
        if peers:
            ratio = entries[best].seconds / ours.seconds
            for group in (job, data.task, "all"):
                self._ratios.setdefault(group, []).append(ratio)
            flag = " **our loss is worse**" * is_worse(ours, entries[best])
            versus, losses = (shown(best), f"{ratio:.2f}x{flag}"), [ours.loss, entries[best].loss]
        row(
            data.name,
            job,
            duration(ours.seconds),
            *versus,
            len(ours.timings),
            ", ".join(f"{loss:.5g}" for loss in losses if loss is not None),
            ", ".join(shown(name) for name in entries if name not in (OURS, best)),
        )

    def close(self):
        print()
        row("rows", "geometric mean", "lowest")
        row(*["---"] * 3)
        for group, ratios in sorted(self._ratios.items()):
            row(group, f"{statistics.geometric_mean(ratios):.2f}x", f"{min(ratios):.2f}x")
