"""polars' query threads do not survive a fork, and a query in the child would wait for ever."""

import functools
import os

from ensemblekit.errors import EnsembleKitError


@functools.cache
def _first_user() -> int:
    return os.getpid()


def before_polars_query() -> None:
    """Refuse, rather than hang, in a forked child of a process that has already run one."""
    if _first_user() != os.getpid():
        raise EnsembleKitError(
            "a forked process cannot read data files, or parse numbers and dates from text, once "
            "its parent has; pass it the table from ek.read_table, or start it with "
            'multiprocessing.get_context("spawn")'
        )
