"""A search's trials, and the file that keeps them so that the search can be resumed."""

import json
import os
from pathlib import Path
from typing import Any, Literal

import attrs

from ensemblekit.errors import DataError
from ensemblekit.support.annotations import annotations_of, conform
from ensemblekit.support.atomic import atomic_write

_MARK = "ensemblekit searches"


@attrs.frozen(kw_only=True)
class Trial:
    """One choice of `settings`, and its `scores` on the folds that it reached.

    A pruned trial fell behind and was dropped. A refused one has its reason in `problem`.
    """

    settings: dict[str, Any]
    state: Literal["complete", "pruned", "refused"]
    metric: str = ""
    scores: tuple[float, ...] = ()
    seconds: float = 0.0
    problem: str = ""

    @property
    def score(self) -> float:
        return sum(self.scores) / len(self.scores) if self.scores else float("nan")


class History:
    """A file holds any number of searches, each under a digest of its data, folds and spec."""

    def __init__(self, path: str | os.PathLike[str] | None, digest: str) -> None:
        self._path, self._digest = path, digest
        self._searches: dict[str, Any] = {}
        self.trials: list[Trial] = []
        if path is None:
            return
        if Path(path).exists():
            self._load(Path(path))
        self._save()  # so that a path that cannot be written fails before any work

    def add(self, trial: Trial) -> None:
        self.trials.append(trial)
        self._save()

    def _load(self, path: Path) -> None:
        kinds = annotations_of(Trial)
        try:
            self._searches = dict(json.loads(path.read_bytes())[_MARK])
            self.trials = [
                Trial(**{name: conform(value, kinds[name]) for name, value in saved.items()})
                for saved in self._searches.get(self._digest, ())
            ]
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise DataError(
                f"{path} is no history of trials, or is damaged; name another file, or delete it"
            ) from None

    def _save(self) -> None:
        if self._path is not None:
            self._searches[self._digest] = [attrs.asdict(trial) for trial in self.trials]
            with atomic_write(self._path) as file:
                file.write(json.dumps({_MARK: self._searches}).encode())
