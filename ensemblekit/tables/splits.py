"""Choosing rows to keep out of a fit, so that it can be scored on rows it has not seen."""

import numpy as np

from ensemblekit.arrays import Array, Integers
from ensemblekit.errors import DataError
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset
from ensemblekit.targets import Task


def hold_out(data: Dataset, task: Task, fraction: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and held-out rows. Groups stay whole; without any, classes keep their shares."""
    if not 0 < fraction < 1:
        raise DataError(f"holdout must be above 0 and below 1, but is {fraction}")
    rng = np.random.default_rng(seed)
    if (groups := checks.groups_of(data)) is not None:
        is_held = _chosen(np.zeros(groups.max() + 1, int), fraction, rng)[groups]
    else:
        is_held = _chosen(_strata(data, task), fraction, rng)
    if not is_held.any():
        raise DataError(f"holdout: {data.table.n_rows} rows are too few to hold any out; omit it")
    return data.take(np.flatnonzero(~is_held)), data.take(np.flatnonzero(is_held))


def _strata(data: Dataset, task: Task) -> Integers:
    given = data.given["y"]
    if task == "regression" or len(given.names) > 1:
        return np.zeros(data.table.n_rows, int)
    values = checks.target_values(data)
    return checks.class_codes(given, values, checks.classes_of(given, values, None), None)


def _chosen(strata: Integers, fraction: float, rng: np.random.Generator) -> Array:
    """That fraction of each stratum, but never the whole of one."""
    shuffled = rng.permutation(len(strata))
    order = shuffled[np.argsort(strata[shuffled], kind="stable")]
    sizes = np.bincount(strata)
    ends = sizes.cumsum()
    quotas = np.minimum(np.diff(np.round(ends * fraction), prepend=0), sizes - 1)
    is_chosen = np.empty(len(strata), bool)
    is_chosen[order] = np.arange(len(strata)) < np.repeat(ends - sizes + quotas, sizes)
    return is_chosen
