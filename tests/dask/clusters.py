"""Real clusters of worker processes on loopback, and something to run on them."""

import contextlib
import logging
import os
import time
from pathlib import Path

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster
from distributed.utils import thread_state

import ensemblekit as ek
from ensemblekit_plugins import Tree


@contextlib.contextmanager
def local_client(**options):
    quiet = {"dashboard_address": None, "silence_logs": logging.CRITICAL, "memory_limit": 0}
    # Even without a dashboard, the scheduler serves its health page, by default on every interface.
    loopback = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}
    with (
        LocalCluster(**quiet, **loopback, **options) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def table(n_rows=300):
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, n_rows))
    colour = rng.choice(["red", "green", "blue"], n_rows)
    columns = {"a": a, "b": b, "colour": colour, "weight": rng.uniform(1, 3, n_rows)}
    kind = np.array(["low", "middle", "high"])[np.digitize(a + b * noise, [-0.5, 0.5])]
    return pd.DataFrame(columns | {"kind": kind, "amount": a * b + (colour == "red") + noise})


@ek.part("spy")
class Spy(ek.Learner):
    """A tree that notes, in files, which processes and tasks fitted it."""

    folder: str
    pause: float = 0.0
    max_depth: int = 2

    def fit(self, features, target, context):
        features.shared(Spy, lambda: self._note("binned", os.getpid()))
        self._note("fitted", os.getpid())
        self._note("task", getattr(thread_state, "key", None))
        time.sleep(self.pause)
        return Tree(max_depth=self.max_depth).fit(features, target, context)

    def _note(self, name, value):
        with Path(self.folder, name).open("a") as file:
            file.write(f"{value}\n")

    @staticmethod
    def notes(folder, name, kind=int):
        return [*map(kind, Path(folder, name).read_text().split())]
