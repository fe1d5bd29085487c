"""Lazy predictions for Dask arrays and dataframes."""

import copy
import itertools
import math
from typing import Any

import attrs
import numpy as np
from distributed import Client

from ensemblekit.arrays import Array
from ensemblekit.dask.parcels import Parcel, send
from ensemblekit.dask.workers import check_workers
from ensemblekit.errors import DataError
from ensemblekit.model import Model


def predict(
    client: Client, model: Model, X: Any, *, offset: Any = None, exposure: Any = None
) -> Any:
    """`model.predict`, lazily: an array for a Dask array, a series or dataframe for a dataframe.

    `offset` and `exposure` name a column, or are partitioned like `X`.
    """
    return _lazily(client, model, "predict", X, {"offset": offset, "exposure": exposure})


def predict_proba(
    client: Client, model: Model, X: Any, *, offset: Any = None, exposure: Any = None
) -> Any:
    """`model.predict_proba`, as `predict` is. A dataframe's columns are the classes."""
    return _lazily(client, model, "predict_proba", X, {"offset": offset, "exposure": exposure})


def _lazily(client: Client, model: Model, method: str, X: Any, roles: dict[str, Any]) -> Any:
    import dask.array as da
    import dask.dataframe as dd

    if not isinstance(model, Model):
        raise DataError(f"model: is a {type(model).__name__}; give what fit or ek.load returned")
    if not isinstance(X, da.Array | dd.DataFrame | dd.Series):
        raise DataError(
            f"X: is a {type(X).__name__}; give a Dask array or dataframe, or call model.{method}"
        )
    slots = sum(check_workers(client, model).values())
    named = {role: it for role, it in roles.items() if isinstance(it, str)}
    per_row = {role: it for role, it in roles.items() if it is not None and role not in named}
    model = copy.copy(model)
    n_tasks = X.numblocks[0] if isinstance(X, da.Array) else X.npartitions
    model.threads = model.threads or max(1, slots // max(n_tasks, len(client.nthreads())))
    answer = _Answer(model, method, named, [*per_row])
    return (_for_array if isinstance(X, da.Array) else _for_frame)(client, answer, X, per_row)


@attrs.frozen
class _Answer:
    """A model's method, for a piece of `X` and the pieces of the roles that are `per_row`."""

    model: Model
    method: str
    named: dict[str, str]
    per_row: list[str]

    def as_array(self, rows: Any, *others: Any) -> Array:
        roles = self.named | dict(zip(self.per_row, others, strict=True))
        return np.asarray(getattr(self.model, self.method)(rows, **roles))

    def as_frame(self, rows: Any, *others: Any) -> Any:
        import pandas as pd

        answers, schema = self.as_array(rows, *others), self.model.schema
        if answers.ndim == 1:
            return pd.Series(answers, rows.index, name="prediction")
        has_one_class = schema.classes is not None and schema.n_targets == 1
        names = schema.classes if has_one_class else self.model.outputs or schema.roles["y"]
        fit = names and len(names) == answers.shape[1]
        return pd.DataFrame(answers, rows.index, [*names] if names and fit else None)


def _for_array(client: Client, answer: _Answer, X: Any, per_row: dict[str, Any]) -> Any:
    import dask.array as da

    if X.ndim not in (1, 2) or math.isnan(math.prod(X.shape[1:])):
        raise DataError(f"X has shape {X.shape}; give it rows and a known number of columns")
    X = (X[:, None] if X.ndim == 1 else X).rechunk({1: -1})
    others = [_chunked_like(X, role, da.asarray(it)) for role, it in per_row.items()]
    # No rows are needed to learn the answer's form, or to refuse the wrong columns.
    none = answer.as_array(np.empty((0, X.shape[1]), X.dtype), *(np.empty(0) for _ in others))
    return da.blockwise(
        *(_block, "ik"[: none.ndim], send(client, answer), None, X, "ij"),
        *itertools.chain.from_iterable((it, "i") for it in others),
        new_axes=dict(zip("k", none.shape[1:], strict=False)),
        align_arrays=False,
        meta=none,
    )


def _chunked_like(X: Any, role: str, values: Any) -> Any:
    if values.shape == X.shape[:1] and not math.isnan(X.shape[0]):
        return values.rechunk(X.chunks[:1])
    if values.numblocks == X.numblocks[:1] and math.isnan(values.shape[0] + X.shape[0]):
        return values
    raise DataError(
        f"{role} has shape {values.shape}, but X has {X.shape}; give one value a row, "
        "and call compute_chunk_sizes() on an array whose length is unknown"
    )


def _block(parcel: Parcel, blocks: list[Any], *others: Any) -> Any:
    (rows,) = blocks
    return parcel.open()[0].as_array(rows, *others)


def _for_frame(client: Client, answer: _Answer, X: Any, per_row: dict[str, Any]) -> Any:
    import dask.dataframe as dd

    for role, values in per_row.items():
        if not isinstance(values, dd.Series) or values.npartitions != X.npartitions:
            raise DataError(f"{role}: name a column of X, or give a Dask series partitioned like X")
    none = answer.as_frame(X._meta, *(it._meta for it in per_row.values()))
    return X.map_partitions(_partition, *per_row.values(), parcel=send(client, answer), meta=none)


def _partition(rows: Any, *others: Any, parcel: Parcel) -> Any:
    return parcel.open()[0].as_frame(rows, *others)
