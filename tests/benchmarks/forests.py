"""Fully grown forests: how fast they fit, and whether binning costs them accuracy."""

import functools
import importlib
import math

import numpy as np

from tests.benchmarks.peers import OURS, UnmatchedError, fit_estimator, fit_ours
from tests.benchmarks.report import Races, row, start_table
from tests.benchmarks.timing import enter_fits
from tests.benchmarks.workloads import data_sets

KINDS = {"random forest": False, "extra trees": True}
_ACCURACY_ROWS, _SEEDS = 10_000, 4


def _our_forest(data, settings):
    from ensemblekit_plugins import Bagging, Bootstrap, Subsample, Tree

    learner = Bagging(
        n_estimators=settings.trees,
        learner=Tree(max_features="sqrt", splitter="random" if settings.extra_trees else "best"),
        sampler=Subsample(fraction=1.0) if settings.extra_trees else Bootstrap(),
    )
    return fit_ours(learner, data, settings)


def _scikit_style(package, data, settings):
    module = importlib.import_module(f"{package}.ensemble")
    kind = "ExtraTrees" if settings.extra_trees else "RandomForest"
    return fit_estimator(
        getattr(module, f"{kind}Classifier"),
        getattr(module, f"{kind}Regressor"),
        data,
        n_estimators=settings.trees,
        max_features="sqrt",
        n_jobs=settings.threads,
        random_state=settings.seed,
    )


def _ydf(data, settings):
    import ydf

    if settings.extra_trees:
        raise UnmatchedError

    def columns(X):
        return {f"x{place}": column for place, column in enumerate(X.T)}

    model = ydf.RandomForestLearner(
        label="y",
        task=ydf.Task.CLASSIFICATION if data.n_classes else ydf.Task.REGRESSION,
        num_trees=settings.trees,
        max_depth=-1,
        min_examples=1,
        num_candidate_attributes=math.isqrt(data.X.shape[1]),
        compute_oob_performances=False,
        num_threads=settings.threads,
    ).train(columns(data.X) | {"y": data.y}, verbose=0)
    order = np.argsort(list(map(int, model.label_classes()))) if data.n_classes > 2 else slice(None)
    return lambda X: model.predict(columns(X), num_threads=settings.threads)[..., order]


FORESTS = {
    OURS: _our_forest,
    "scikit-learn": functools.partial(_scikit_style, "sklearn"),
    "intelex": functools.partial(_scikit_style, "sklearnex"),
    "ydf": _ydf,
}


def run(options):
    few = options.fewer_trees(0.1)
    about = (
        f"{options.trees} trees, drawing the square root of the columns at each node. Categories "
        "are numbers and gaps are filled, for all. The loss is the root of the Brier score or of "
        f"the squared error. scikit-learn and ydf grow {few} trees, and their times are scaled up, "
        "fixed costs included."
    )
    races, fewer = Races("Forests: fit", about, options), {"scikit-learn": few, "ydf": few}
    for data in options.load("medium", "small", "adult", "covertype", "mnist_5k", "diamonds"):
        data, libraries = data.as_numbers(), options.libraries(FORESTS)
        for kind, extra_trees in KINDS.items():
            settings = options.settings(extra_trees=extra_trees)
            entries = enter_fits(libraries, data, settings, data.root_squared_error, fewer)
            races.add(data, kind, entries)
    races.close()


def accuracy(options):
    trees = options.fewer_trees(0.2)
    about = (
        f"The test Brier score or mean squared error of {trees} trees on the same numbers"
        + ("" if options.full else f", fitted to at most {_ACCURACY_ROWS:,} rows")
        + f", as a mean of {_SEEDS} seeds. Noise is two standard errors of the difference, over "
        "the seeds and the test rows."
    )
    columns = ("data", "forest", "ours", "scikit-learn", "difference", "noise", "verdict")
    start_table("Forests: accuracy against exact splits", about, *columns)
    for data in options.load(*data_sets()):
        data = data.head(None if options.full else _ACCURACY_ROWS).as_numbers()
        for kind, extra_trees in KINDS.items():
            runs = [
                options.settings(trees=trees, extra_trees=extra_trees, seed=seed)
                for seed in range(_SEEDS)
            ]
            ours, theirs = (
                np.array([data.squared_errors(FORESTS[name](data, run)) for run in runs])
                for name in (OURS, "scikit-learn")
            )
            row(data.name, kind, *_compared(ours, theirs))


def _compared(ours, theirs):
    """The cells of a row of the table, from two (seeds, test rows) arrays of errors."""
    excess = (ours - theirs) / theirs.mean()
    margins = (excess.mean(axis) for axis in (0, 1))
    gap, noise = excess.mean(), 2 * sum(means.var(ddof=1) / len(means) for means in margins) ** 0.5
    verdict = "**worse**" if gap > noise else "better" if gap < -noise else "level"
    return f"{ours.mean():.5g}", f"{theirs.mean():.5g}", f"{gap:+.1%}", f"{noise:.1%}", verdict
