"""Predicting from raw floats and sparse rows, through each library's quickest public call."""

import functools

import numpy as np

from tests.benchmarks.feature_data import words
from tests.benchmarks.forests import FORESTS
from tests.benchmarks.peers import BOOSTERS, FOR_REFERENCE, OURS
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter, usable
from tests.benchmarks.workloads import scaled

_TRAINING_ROWS, _BATCH_ROWS = 20_000, 100_000
_FEW_ROWS = (10, 100, 1000)
_TAKE_SPARSE = (OURS, "lightgbm", "xgboost")


def run(options):
    n_rows, rounds = scaled(_BATCH_ROWS, options.scale), options.fewer_trees(0.25)
    about = (
        f"Models of {options.trees} trees ({rounds} rounds for multiclass boosters), fitted to at "
        f"most {_TRAINING_ROWS:,} rows. A batch is the test rows, repeated to make {n_rows:,}. "
        "The sparse one is 20,000 texts over 20,000 words."
    )
    races = Races("Prediction", about, options)
    boosters = options.libraries(BOOSTERS, (*FOR_REFERENCE, "lightgbm-quantized"))
    for data in options.load("small", "adult", "covertype", "diamonds"):
        data = data.head(_TRAINING_ROWS)
        settings = options.settings(trees=rounds if data.n_classes > 2 else options.trees)
        batch = np.resize(data.test_X, (n_rows, data.X.shape[1]))
        if _is_chosen("booster", options):
            _race(races, "booster", usable(boosters, data, settings), data, batch)
        if _is_chosen("forest", options):
            data = data.as_numbers()
            forests = usable(options.libraries(FORESTS), data, options.settings())
            _race(races, "forest", forests, data, np.resize(data.test_X, batch.shape))
    if _is_chosen("sparse", options):
        data = words(scaled(_TRAINING_ROWS, options.scale))
        able = {name: fit for name, fit in boosters.items() if name in _TAKE_SPARSE}
        _race(races, "sparse", usable(able, data, options.settings()), data, data.test_X)
    races.close()


def _is_chosen(job, options):
    return not options.jobs or job in options.jobs


def _race(races, model, fits, data, batch):
    predictors = {name: fit() for name, fit in fits.items()}
    jobs = {"batch": batch, "one row": batch[:1]} | {f"{n} rows": batch[:n] for n in _FEW_ROWS}
    for job, rows in jobs.items():
        entries = {}
        for name, predict in predictors.items():
            predict(rows[:1000])
            entries[name] = enter(functools.partial(predict, rows))
        races.add(data, f"{model}, {job}", entries)
