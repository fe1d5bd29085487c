"""Specs, which are read in the user's process, and data files, which are read on the workers."""

import glob
import os
from pathlib import Path
from typing import Any

import attrs
from distributed import get_worker

from ensemblekit.errors import DataError
from ensemblekit.files.reading import DataFile
from ensemblekit.specs import Spec
from ensemblekit.tables.sources import open_table


def as_document(spec: Spec) -> dict[str, Any]:
    """A spec in a form that needs no file."""
    return {"model": spec.learner, "data": spec.data.to_table()}


def for_workers(X: Any) -> Any:
    """Workers have working folders of their own, so a path that is found here is made absolute."""
    X = DataFile(X) if isinstance(X, str | os.PathLike) else X
    if isinstance(X, DataFile) and _exists(X.path):
        return attrs.evolve(X, path=Path(X.path).expanduser().absolute())
    return X


def read_there(X: Any) -> Any:
    """On a worker, what `for_workers` gave, as `ek.fit` takes it."""
    if not isinstance(X, DataFile):
        return X
    return open_table(found_there(X).path, X.format, in_batches=False)


def found_there(file: DataFile) -> DataFile:
    if not _exists(file.path):
        raise DataError(
            f"{file.path}: worker {get_worker().address} finds no such file; "
            "name a path that every worker can read"
        )
    return file


def _exists(path: str | os.PathLike[str]) -> bool:
    place = Path(path).expanduser()
    return place.exists() or any(glob.iglob(str(place), recursive=True))  # noqa: PTH207
