"""Real clusters of worker processes on loopback."""

import contextlib
import logging

from distributed import Client, LocalCluster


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
