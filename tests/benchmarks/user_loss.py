"""A loss as a user would write it in NumPy, against the built-in one."""

import functools

import numpy as np

import ensemblekit as ek
from tests.benchmarks.peers import our_booster
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.timing import interleaved, warmed


@ek.part("numpy_logistic")
class NumpyLogistic(ek.Loss):
    """The log loss of two classes."""

    task = "classification"

    def value(self, y, scores):
        return np.logaddexp(0, scores) - y * scores

    def derivatives(self, y, scores):
        chances = 1 / (1 + np.exp(-scores))
        return chances - y, chances * (1 - chances)


def run(options):
    about = f"The logistic loss, {options.trees} trees of 63 leaves."
    start_table("A user's loss", about, "workload", "built-in", "NumPy", "slowdown")
    fits = our_booster, functools.partial(our_booster, loss=NumpyLogistic())
    for data in options.load("tall", "small", "tiny"):
        if data.task == "binary":
            jobs = [warmed(fit, data, options.settings()) for fit in fits]
            built_in, users = interleaved(jobs, options)
            row(data.name, duration(built_in), duration(users), f"{users / built_in:.2f}x")
