"""`ensemblekit fit` on a large Parquet file. Peak memory is read from Linux's /proc."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from tests.benchmarks.report import row, start_table
from tests.benchmarks.workloads import scaled

_ROWS, _COLUMNS = 50_000_000, 28
_ROWS_PER_GROUP = 2**20
_TEST_ROWS = 200_000
# The child reports its own peak: what the system tells a parent includes the parent's.
_COMMAND = """
import atexit, pathlib, runpy, sys
status = pathlib.Path("/proc/self/status")
atexit.register(lambda: print(status.read_text(), file=sys.stderr))
runpy.run_module("ensemblekit", run_name="__main__")
"""


def _batch(n_rows, rng):
    import pyarrow as pa

    X = rng.standard_normal((_COLUMNS, n_rows), np.float32)
    score = np.linspace(-0.6, 0.6, 20) @ X[:20] + X[0] * X[1] + np.sin(2 * X[2]) + np.abs(X[3])
    y = (score + rng.logistic(size=n_rows) > 0.8).astype(np.int8)
    return pa.table({f"x{at}": column for at, column in enumerate(X)} | {"y": y})


def _write(path, n_rows, rng):
    from pyarrow import parquet

    with parquet.ParquetWriter(path, _batch(0, rng).schema, use_dictionary=False) as writer:
        for first in range(0, n_rows, _ROWS_PER_GROUP):
            writer.write_table(_batch(min(_ROWS_PER_GROUP, n_rows - first), rng))


def _ensemblekit(*arguments):
    """What the command prints, its seconds and its peak resident MiB."""
    started = time.perf_counter()
    command = [sys.executable, "-c", _COMMAND, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        raise RuntimeError(done.stderr)
    peak = int(re.search(r"VmHWM:\s*(\d+)", done.stderr)[1]) / 1024
    return done.stdout, time.perf_counter() - started, peak


def run(options):
    if not Path("/proc/self/status").exists():
        print("\nPeak memory is measured only on Linux.")
        return
    n_rows, rng = scaled(_ROWS, options.scale), np.random.default_rng(0)
    about = f"`ensemblekit fit --spec xgb` with {options.trees} trees, from start to exit."
    columns = (f"rows x {_COLUMNS}", "floats, MiB", "seconds", "test log loss", "peak resident MiB")
    start_table("Larger than memory", about, *columns)
    with tempfile.TemporaryDirectory() as folder:
        train, test, model = (Path(folder, it) for it in ("train.pq", "test.pq", "model.ek"))
        _write(test, _TEST_ROWS, rng)
        _write(train, n_rows, rng)
        fit = ("fit", "--target", "y", "--spec", "xgb", "--threads", options.threads, "-o", model)
        _ensemblekit(*fit, test, "--set", "n_estimators=2")  # compiles the kernels
        _, seconds, peak = _ensemblekit(*fit, train, "--set", f"n_estimators={options.trees}")
        loss = json.loads(_ensemblekit("evaluate", model, test, "--json")[0])["log_loss"]
    floats = n_rows * _COLUMNS * 4 / 2**20
    row(f"{n_rows:,}", f"{floats:.0f}", f"{seconds:.1f}", f"{loss:.4f}", f"{peak:.0f}")
