"""Fitting any spec on a cluster. Each worker gets all the rows, and some of the members."""

import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
from distributed import Client

from ensemblekit.context import Callback, Progress, Round
from ensemblekit.dask.leading import lead
from ensemblekit.dask.sources import as_document, for_workers, read_there
from ensemblekit.dask.workers import check_workers
from ensemblekit.fitting import FilePath, checked_callbacks, fit, starting_point
from ensemblekit.model import Model
from ensemblekit.specs import Source, read_spec


def fit_members(
    client: Client,
    learner: Source | None = None,
    X: Any = None,
    y: Any = None,
    *,
    threads: int | None = None,
    eval_set: Any = None,
    progress: Progress | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    init_model: Model | FilePath | None = None,
    checkpoint: FilePath | None = None,
    **keywords: Any,
) -> Model:
    """`ek.fit` on the workers, which read a data file themselves and keep any `checkpoint`.

    `threads` is the most that one member gets.
    """
    source, earlier = starting_point(learner, init_model)
    spec = read_spec(source)
    workers = check_workers(client, spec.learner, *([earlier] if earlier else []))
    X, eval_set = for_workers(X), for_workers(eval_set)
    keywords |= {"init_model": earlier, "checkpoint": checkpoint and Path(checkpoint).absolute()}

    def work(**there: Any) -> Model:
        rows, validation = read_there(X), read_there(eval_set)
        return fit(as_document(spec), rows, y, eval_set=validation, **keywords, **there)

    listed = checked_callbacks(callbacks)
    calls: dict[str, Callable[..., Any] | None] = {"progress": progress}
    calls["callbacks"] = functools.partial(_call_all, listed) if listed else None
    model = lead(client, workers, work, calls, threads)
    model.threads = threads
    return model


def _call_all(callbacks: Iterable[Callback], finished: Round) -> bool:
    answers = [callback(finished) for callback in callbacks]
    return any(answer is True or answer is np.True_ for answer in answers)
