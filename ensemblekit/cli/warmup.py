"""The `warmup` command."""

import importlib.util
import itertools
import tempfile
from pathlib import Path

import numpy as np

from ensemblekit.cli.console import progress_bar, tell
from ensemblekit.fitting import fit
from ensemblekit.loading import load
from ensemblekit.specs import load_spec, shipped_specs
from ensemblekit.targets import Task

_ROWS = 300
_SPARSE_COLUMNS = 2000


def warmup() -> None:
    """Compile the kernels now, so that the first fit or prediction does not wait for them."""
    jobs = list(itertools.product(shipped_specs(), ("float32", "float64"), (None, 2, 3)))
    with progress_bar("Compiling") as progress:
        for done, job in enumerate(jobs, start=1):
            _exercise(*job)
            progress(done, len(jobs))
    if importlib.util.find_spec("scipy"):
        _exercise_sparse()
    tell("The kernels are ready.")


def _exercise(spec: str, dtype: str, n_classes: int | None) -> None:
    learner = load_spec(spec)
    task: Task = "classification" if n_classes else "regression"
    if learner.implied_task() not in (None, task):
        return
    X = np.random.default_rng(0).random((_ROWS, 5)).astype(dtype)
    X[:, 2:] = np.arange(_ROWS)[:, None] % [4, 3, 2]
    y = (X[:, 0] * n_classes).astype(int) if n_classes else X[:, 0].copy()
    X[::7, 0] = np.nan
    model = fit(learner, X, y, task=task, categorical=[2])
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.ek"))
        model = load(path)
    model.predict(X)
    model.predict(X[:1])
    model.explain(X[:1])


def _exercise_sparse() -> None:
    from scipy import sparse

    rng = np.random.default_rng(0)
    cells = rng.random((_ROWS, _SPARSE_COLUMNS))
    for spec, dtype in itertools.product(("xgb", "random_forest"), ("float32", "float64")):
        X = sparse.csr_array(np.where(cells < 0.02, cells, 0).astype(dtype))
        fit(load_spec(spec, {"n_estimators": 2}), X, rng.random(_ROWS)).predict(X)
