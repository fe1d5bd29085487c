"""Whole processes: the first fit ever, a later one, and the command line's help."""

import functools
import os
import subprocess
import sys
import tempfile

from tests.benchmarks.peers import OURS
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.timing import interleaved, timed

_DATA = """
import numpy as np
X = np.random.default_rng(0).normal(size=(2000, 10))
y = X[:, 0] * X[:, 1] > 0
"""
_SCRIPTS = {
    OURS: """
import ensemblekit as ek
from ensemblekit_plugins import XGB, Tree
learner = XGB(n_estimators={trees}, learner=Tree(max_leaves=31))
ek.fit(learner, X, y, threads={threads}).predict_proba(X)
""",
    "lightgbm": """
import lightgbm
settings = dict(objective="binary", num_leaves=31, num_threads={threads}, verbose=-1)
lightgbm.train(settings, lightgbm.Dataset(X, y), {trees}).predict(X)
""",
}


def _python(*arguments, cache):
    """Run Python, and return what it wrote to standard error."""
    environment = os.environ | {"ENSEMBLEKIT_CACHE_DIR": cache}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, env=environment, check=True, capture_output=True, text=True
    ).stderr


def run(options):
    about = f"A new process imports, fits {options.trees} trees to 2,000 rows and predicts."
    start_table("Start-up", about, "process", "time", "note")
    with tempfile.TemporaryDirectory() as cache:
        python = functools.partial(_python, cache=cache)
        jobs = {
            name: functools.partial(python, "-c", _DATA + script.format(**vars(options)))
            for name, script in options.libraries(_SCRIPTS).items()
        }
        seconds, messages = timed(jobs[OURS])
        row(f"{OURS}, empty cache", duration(seconds), "says why" if messages else "**silent**")
        for name, seconds in zip(jobs, interleaved(jobs.values(), options), strict=True):
            row(name, duration(seconds), "")
        show_help = ("-m", OURS, "--help")
        (seconds,) = interleaved([lambda: python(*show_help)], options)
        has_numba = "numba" in python("-X", "importtime", *show_help)
        row(f"{OURS} --help", duration(seconds), "**imports numba**" if has_numba else "no numba")
