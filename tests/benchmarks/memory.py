"""The peak memory of a fit, each in a process of its own. It is read from Linux's /proc."""

import re
from pathlib import Path

from tests.benchmarks.peers import BOOSTERS, OURS
from tests.benchmarks.report import row, start_table
from tests.benchmarks.timing import in_new_process, warmed
from tests.benchmarks.workloads import scaled, synthetic

_STATUS = Path("/proc/self/status")


def _megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", _STATUS.read_text())[1]) / 1024


def _measure(library, n_rows, settings):
    data = synthetic("tall", n_rows, 28)
    with_data = _megabytes("VmRSS")
    fit = warmed(BOOSTERS[library], data, settings)
    with_library = _megabytes("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    fit()
    peak = _megabytes("VmHWM")
    return data.X.nbytes / 2**20, peak - with_data, peak - with_library


def run(options):
    if not _STATUS.exists():
        print("\nPeak memory is measured only on Linux.")
        return
    settings = options.settings(trees=options.fewer_trees(0.05))
    about = f"Resident MiB at the peak of fitting {settings.trees} trees of 63 leaves."
    columns = ("rows x 28", "library", "X", "above the data", "above the data and the library")
    start_table("Peak memory", about, *columns)
    libraries = options.libraries(BOOSTERS, set(BOOSTERS) - {OURS, "lightgbm"})
    in_new_process(_measure, OURS, 2000, settings)  # so that no measured process compiles
    for n_rows in (scaled(10**6, options.scale), scaled(10**7, options.scale)):
        for library in libraries:
            sizes = in_new_process(_measure, library, n_rows, settings)
            row(f"{n_rows:,}", library, *(f"{size:.0f}" for size in sizes))
