"""A search's trials, and the file that keeps them so that the search can be resumed."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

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


class History(NamedTuple):
    """Keeps any number of searches, each under a digest of its data, folds and spec."""

    load: Callable[[str], list[Trial]]
    save: Callable[[str, list[Trial]], None]

    @classmethod
    def in_file(cls, path: str | os.PathLike[str]) -> History:
        searches: dict[str, Any] = {}

        def load(digest: str) -> list[Trial]:
            trials = _read(Path(path), searches, digest) if Path(path).exists() else []
            save(digest, trials)  # so that a path that cannot be written fails before any work
            return trials

        def save(digest: str, trials: list[Trial]) -> None:
            searches[digest] = [attrs.asdict(trial) for trial in trials]
            with atomic_write(path) as file:
                file.write(json.dumps({_MARK: searches}).encode())

        return cls(load, save)


def _read(path: Path, searches: dict[str, Any], digest: str) -> list[Trial]:
    """One search's trials. All the file's searches are added to `searches`."""
    kinds = annotations_of(Trial)
    try:
        searches.update(json.loads(path.read_bytes())[_MARK])
        return [
            Trial(**{name: conform(value, kinds[name]) for name, value in saved.items()})
            for saved in searches.get(digest, ())
        ]
    except ValueError, LookupError, TypeError, AttributeError, RecursionError:
        raise DataError(
            f"{path} is no history of trials, or is damaged; name another file, or delete it"
        ) from None
