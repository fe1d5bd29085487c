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
    X = arguments.get("X")
    per_row = {name: it for name, it in arguments.items() if it is X or not _names_columns(it, X)}
    if X is None or len(per_row) < 2 or all(hasattr(it, "optimize") for it in per_row.values()):
        return
    shuffles = {name: shuffles_of(it) for name, it in per_row.items()}
    for one, other in itertools.pairwise(shuffles):
        if shuffles[one] != shuffles[other]:
            raise DataError(
                f"Dask would not shuffle {one} and {other} alike, so their rows would not match; "
                "give one dataframe and name its columns, or persist it first"
            )


def _names_columns(value: Any, X: Any) -> bool:
    """Or is one value for all rows."""
    if isinstance(value, list | tuple) and all(isinstance(it, str) for it in value):
        return set(value) <= set(getattr(X, "columns", ()))
    return isinstance(value, str) or not isinstance(value, Sized)
