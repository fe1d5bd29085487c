"""`compare` and `tune` on a cluster. Spec files and the history stay with the user's process."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, get_args

from distributed import Client

from ensemblekit import selection
from ensemblekit.context import Progress
from ensemblekit.dask.leading import lead
from ensemblekit.dask.shuffles import refuse_unmatched_rows
from ensemblekit.dask.sources import as_document, for_workers, read_there
from ensemblekit.dask.workers import check_workers
from ensemblekit.selection import Comparison, Tuning
from ensemblekit.selection.comparing import read_specs
from ensemblekit.selection.history import History
from ensemblekit.selection.tuning import read_space
from ensemblekit.specs import Source, Spec
from ensemblekit.tables.dataset import Role


def compare(
    client: Client,
    specs: Source | Iterable[Source] | Mapping[str, Source],
    X: Any,
    y: Any = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
    **keywords: Any,
) -> Comparison:
    """`ek.compare`, with the folds of all the specs spread over the workers."""
    _check_rows(X, y, keywords)
    named = read_specs(specs, overrides)
    workers = check_workers(client, *(spec.learner for spec in named.values()))
    documents, X = {name: as_document(spec) for name, spec in named.items()}, for_workers(X)

    def work(**there: Any) -> Comparison:
        return selection.compare(documents, read_there(X), y, **keywords, **there)

    return lead(client, workers, work, {"progress": progress}, threads)


def tune(
    client: Client,
    spec: Source,
    X: Any,
    y: Any = None,
    *,
    search: Mapping[str, Any] | None = None,
    overrides: Mapping[str, Any] | None = None,
    history: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    on_trial: Callable[[Tuning], object] | None = None,
    **keywords: Any,
) -> Tuning:
    """`ek.tune`, with the folds of `at_once` trials spread over the workers."""
    _check_rows(X, y, keywords)
    space, roles = read_space(spec, search, overrides)
    workers = check_workers(client, *space.examples(), packages=["optuna"])
    document, X = as_document(Spec(space.learner, roles)), for_workers(X)
    keywords["search"] = {path: allowed.to_table() for path, allowed in space.ranges.items()}

    def work(load: Any = None, save: Any = None, **there: Any) -> Tuning:
        kept = History(load, save) if load else None
        return selection.tune(document, read_there(X), y, history=kept, **keywords, **there)

    calls = {} if history is None else History.in_file(history)._asdict()
    return lead(client, workers, work, {**calls, "on_trial": on_trial}, threads)


def _check_rows(X: Any, y: Any, keywords: Mapping[str, Any]) -> None:
    refuse_unmatched_rows(
        {"X": X} | {role: keywords.get(role) for role in get_args(Role.__value__)} | {"y": y}
    )
