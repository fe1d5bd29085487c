"""`fit` on a cluster: with the rows divided among the workers, or the members spread over them."""

import os
from collections.abc import Callable, Iterable
from typing import Any

from dask import is_dask_collection
from distributed import Client

from ensemblekit.context import Callback, Progress
from ensemblekit.dask.members import fit_members
from ensemblekit.dask.sharer import Request
from ensemblekit.dask.sharing import SharedFit
from ensemblekit.dask.shuffles import refuse_unmatched_rows
from ensemblekit.dask.sources import as_document
from ensemblekit.errors import SpecError
from ensemblekit.files.reading import DataFile
from ensemblekit.fitting import FilePath, eval_roles, starting_point
from ensemblekit.model import Model, thread_count
from ensemblekit.protocols import Learner
from ensemblekit.specs import Source, read_spec
from ensemblekit.tables.dataset import ColumnNames
from ensemblekit.targets import Task


def fit(
    client: Client,
    learner: Source | None = None,
    X: Any = None,
    y: Any = None,
    *,
    task: Task | None = None,
    sample_weight: Any = None,
    seed: int = 0,
    threads: int | None = None,
    eval_set: Any = None,
    categorical: ColumnNames = (),
    ignore: ColumnNames = (),
    offset: Any = None,
    exposure: Any = None,
    group: Any = None,
    progress: Progress | None = None,
    callbacks: Callback | Iterable[Callback] = (),
    init_model: Model | FilePath | None = None,
    checkpoint: FilePath | None = None,
) -> Model:
    """`ek.fit` on a cluster, with the very same model.

    Given a Dask collection, or the path of Parquet files that the workers can read, a booster
    leaves the rows divided among the workers. An ensemble of independent members gives each worker
    all of the rows and some of the members, as does any learner if `X` is in memory.

    `threads` is the most that a worker uses.
    """
    source, earlier = starting_point(learner, init_model)
    roles = {"y": y, "sample_weight": sample_weight, "offset": offset, "exposure": exposure}
    options: dict[str, Any] = {"seed": seed, "threads": threads}
    options |= {"categorical": categorical, "ignore": ignore}
    in_one_place = {"group": group, "callbacks": callbacks or None, "checkpoint": checkpoint}
    spec = read_spec(source)
    tables = {"X": {"X": X, **roles}}
    if eval_set is not None:
        held_out, its_roles = eval_roles(eval_set)
        tables["eval_set"] = {"X": held_out, **its_roles}
    for arguments in ({**tables["X"], "group": group}, tables.get("eval_set", {})):
        refuse_unmatched_rows(arguments)
    if not _is_large(X) or _spreads(spec.learner):
        options |= roles | in_one_place | {"eval_set": eval_set, "init_model": earlier}
        return fit_members(client, as_document(spec), X, task=task, progress=progress, **options)
    spec.learner.check_shared()
    for argument, given in in_one_place.items():
        if given is not None:
            raise SpecError("cannot be used on rows divided among workers; leave it out", argument)
    thread_count(threads)
    request = Request(spec=spec, task=task or spec.data.task, earlier=earlier, **options)
    model = SharedFit(client, request, tables, progress).model()
    model.threads = threads
    return model


def _is_large(X: Any) -> bool:
    return isinstance(X, str | os.PathLike | DataFile) or is_dask_collection(X)


def _spreads(learner: Learner) -> bool:
    fit: Callable[..., Any] = learner.fit
    members = (it for it in learner.parts() if isinstance(it, Learner) and it.spreads_members)
    return any(members) and not hasattr(fit, "heeds_share")
