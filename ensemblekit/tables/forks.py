"""polars' query threads do not survive a fork, and a query in the child would wait for ever."""

import functools
import multiprocessing
import os
import threading

from ensemblekit.errors import EnsembleKitError

_IMPORTER = os.getpid()
_PATIENCE_SECONDS = 5.0


def before_polars_query() -> None:
    """Refuse, rather than hang, in a forked child of a process that has already run one."""
    pid = os.getpid()
    is_child = pid != _IMPORTER or multiprocessing.parent_process() is not None
    if _first_user() != pid or (is_child and not _polars_answers()):
        raise EnsembleKitError(
            "a forked process cannot read data files, or parse numbers and dates from text, once "
            "its parent has used polars; pass it the table from ek.read_table, or start it with "
            'multiprocessing.get_context("spawn")'
        )


@functools.cache
def _first_user() -> int:
    return os.getpid()


@functools.cache
def _polars_answers() -> bool:
    """The parent's own code may have run a query, and only trying one tells."""
    import polars as pl

    def query() -> None:
        pl.scan_csv(b"a\n1\n").select(pl.first() + 1).collect()

    trial = threading.Thread(target=query, daemon=True)
    trial.start()
    trial.join(_PATIENCE_SECONDS)
    return not trial.is_alive()
