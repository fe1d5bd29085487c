"""Splitting a user's table before it is encoded, so that the held-out rows shape nothing."""

import attrs
import numpy as np

from ensemblekit.errors import DataError
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset
from ensemblekit.targets import Labels, Task
from ensemblekit.training import splitting


def hold_out(data: Dataset, task: Task, fraction: float, seed: int) -> tuple[Dataset, Dataset]:
    """Training and held-out rows."""
    if not 0 < fraction < 1:
        raise DataError(f"holdout must be above 0 and below 1, but is {fraction}")
    held = splitting.hold_out(strata_of(data, task), fraction, np.random.default_rng(seed)).held
    if not held.any():
        raise DataError(f"holdout: {data.table.n_rows} rows are too few to hold any out; omit it")
    return data.take(~held), data.take(held)


def strata_of(data: Dataset, task: Task) -> Labels:
    """As much of the labels as a split heeds: the classes and the groups."""
    given = data.given["y"]
    labels = Labels(y=np.zeros(data.table.n_rows), groups=checks.groups_of(data))
    if task == "regression" or len(given.names) > 1:
        return labels
    values = checks.target_values(data)
    classes = checks.classes_of(given, values, None)
    codes = checks.class_codes(given, values, classes, None)
    return attrs.evolve(labels, y=codes, n_classes=len(classes))
