"""From a user's data to a model."""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ensemblekit.context import Context, Progress
from ensemblekit.features import Column, Features, TrainingFeatures
from ensemblekit.model import Model, as_matrix
from ensemblekit.targets import Labels, Task
from ensemblekit.threads import available_threads


def fit(
    learner: Any,
    X: Any,
    y: Any,
    *,
    task: Task | None = None,
    sample_weight: Any = None,
    seed: int = 0,
    threads: int | None = None,
    eval_set: Any = None,
    categorical: Sequence[int] = (),
    offset: Any = None,
    group: Any = None,
    progress: Progress | None = None,
) -> Model:
    """Fit a learner to the rows of `X`."""
    values, y = as_matrix(X), np.asarray(y)
    columns = tuple(
        Column(f"x{at}", tuple(map(str, range(int(np.nanmax(values[:, at])) + 1))))
        if at in categorical
        else Column(f"x{at}")
        for at in range(values.shape[1])
    )
    distinct = np.unique(y)
    task = task or learner.implied_task()
    is_classes = task == "classification" or (
        task is None and (y.dtype.kind not in "iuf" or len(distinct) == 2)
    )
    classes = distinct if is_classes else None

    def labels_of(answers: Any) -> Labels:
        if classes is None:
            return Labels(y=np.ascontiguousarray(answers, dtype=np.float64))
        return Labels(y=np.searchsorted(classes, answers).astype(np.int32), n_classes=len(classes))

    weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
    if weights is not None:
        weights = weights / min(1.0, weights[weights > 0].mean())
    labels = attrs.evolve(
        labels_of(y),
        weights=weights,
        offset=offset,
        groups=None if group is None else np.unique(group, return_inverse=True)[1],
        validation=eval_set and (Features(as_matrix(eval_set[0]), columns), labels_of(eval_set[1])),
    )
    context = Context(seed=seed, threads=threads or available_threads(), progress=progress)
    predictor = learner.fit(TrainingFeatures(values, columns, offset, weights), labels, context)
    return Model(
        learner=learner, predictor=predictor, columns=columns, classes=classes, threads=threads
    )
