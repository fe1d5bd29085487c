"""Keeping a fit's progress, so that the same fit can pick up where it was killed."""

import hashlib
import os
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.batched import BatchedMatrix
from ensemblekit.context import Context
from ensemblekit.errors import ModelFileError
from ensemblekit.features import Column, Features
from ensemblekit.protocols import Learner
from ensemblekit.targets import Labels

_WORK_PER_SAVE = 20  # so saving takes at most about a twentieth of the time
_HASHED_ROWS = 2**14


class Checkpoint(ABC):
    """Where a fit keeps its progress. A state holds what a model file can."""

    _due = -np.inf

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, state: dict[str, Any]) -> None:
        began = time.monotonic()
        self._write(state)
        self._due = began + max(1.0, _WORK_PER_SAVE * (time.monotonic() - began))

    @abstractmethod
    def _write(self, state: dict[str, Any]) -> None:
        """Replace the saved state, whole or not at all."""

    @abstractmethod
    def load(self) -> dict[str, Any] | None:
        """The state that was saved last, or None before the first."""


@attrs.define(eq=False)
class CheckpointFile(Checkpoint):
    """The file of one fit. `fingerprint` tells that fit from any other."""

    path: str | os.PathLike[str]
    fingerprint: str
    columns: tuple[Column, ...]

    @classmethod
    def of(
        cls,
        path: str | os.PathLike[str],
        learner: Learner,
        features: Features,
        labels: Labels,
        context: Context,
    ) -> CheckpointFile:
        earlier = context.earlier and context.earlier.predict_all(features, context)
        identity = fingerprint(features, labels, learner.to_spec(), context.seed, earlier)
        return cls(path, identity, features.columns)

    def _write(self, state: dict[str, Any]) -> None:
        from ensemblekit.model_file import save_file

        save_file(self.path, {"fingerprint": self.fingerprint, "state": state})

    def load(self) -> dict[str, Any] | None:
        from ensemblekit.model_file import load_file, validate

        if not Path(self.path).exists():
            return None
        contents = load_file(self.path)
        if contents.get("fingerprint") != self.fingerprint:
            raise ModelFileError(
                f"{self.path} is no checkpoint of this fit, as the data, settings or seed differ; "
                "delete it to start afresh, or name another file"
            )
        try:
            validate(contents, self.columns)
        except ValueError as error:
            raise ModelFileError(f"{self.path} is damaged ({error}); delete it") from error
        return dict(contents["state"])


def fingerprint(features: Features, labels: Labels, *settings: object) -> str:
    """A digest of rows, and of settings that are arrays or have a stable `repr`."""
    digest = hashlib.sha256()
    for item in (*_contents(features, labels), *settings):
        if isinstance(item, BatchedMatrix):
            for rows in item.batches:
                digest.update(item[rows].tobytes())
        elif isinstance(item, np.ndarray):
            for first in range(0, len(item), _HASHED_ROWS):
                digest.update(item[first : first + _HASHED_ROWS].tobytes())
        else:
            digest.update(repr(item).encode())
    return digest.hexdigest()


def _contents(features: Features, labels: Labels) -> Iterator[Array | tuple[Column, ...] | None]:
    values = features.values
    yield from (values.data, values.indices, values.indptr) if features.is_sparse else (values,)
    yield from (features.columns, features.offset, labels.y, labels.weights, labels.groups)
    if labels.validation:
        yield from _contents(*labels.validation)
