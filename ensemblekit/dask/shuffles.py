"""Collections whose rows come in another order each time that Dask computes them."""

import itertools
import re
from collections.abc import Mapping, Sized
from typing import Any

from dask import is_dask_collection

from ensemblekit.errors import DataError

# The tasks of Dask's shuffles by network and by disk.
_SHUFFLE_TASK = re.compile(r"(?:shuffle-transfer|join-transfer|zpartd)-\w+")


def shuffles_of(value: Any) -> set[str]:
    if not is_dask_collection(value):
        return set()
    as_run = value.optimize() if hasattr(value, "optimize") else value
    return {it for key in as_run.__dask_graph__() for it in _SHUFFLE_TASK.findall(str(key))}


def refuse_unmatched_rows(arguments: Mapping[str, Any]) -> None:
    """Dataframes that are computed together share their shuffles, but nothing else does."""
    per_row = {name: it for name, it in arguments.items() if _holds_rows(it)}
    if len(per_row) < 2 or all(hasattr(it, "optimize") for it in per_row.values()):
        return
    shuffles = {name: shuffles_of(it) for name, it in per_row.items()}
    for one, other in itertools.pairwise(shuffles):
        if shuffles[one] != shuffles[other]:
            raise DataError(
                f"Dask would not shuffle {one} and {other} alike, so their rows would not match; "
                "give one dataframe and name its columns, or persist it first"
            )


def _holds_rows(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return not all(isinstance(it, str) for it in value) or len(set(value)) < len(value)
    return isinstance(value, Sized) and not isinstance(value, str)
