"""Predicting from raw floats, through each library's quickest public call."""

import functools

import numpy as np

from tests.benchmarks.forests import FORESTS
from tests.benchmarks.peers import BOOSTERS, FOR_REFERENCE
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter, usable
from tests.benchmarks.workloads import scaled

_TRAINING_ROWS, _BATCH_ROWS = 20_000, 100_000


def run(options):
    n_rows, rounds = scaled(_BATCH_ROWS, options.scale), options.fewer_trees(0.25)
    about = (
        f"Models of {options.trees} trees ({rounds} rounds for multiclass boosters), fitted to at "
        f"most {_TRAINING_ROWS:,} rows. A batch is the test rows, repeated to make {n_rows:,}."
    )
    races = Races("Prediction", about, options)
    boosters = options.libraries(BOOSTERS, (*FOR_REFERENCE, "lightgbm-quantized"))
    for data in options.load("small", "adult", "covertype", "diamonds"):
        data = data.head(_TRAINING_ROWS)
        settings = options.settings(trees=rounds if data.n_classes > 2 else options.trees)
        _race(races, "booster", usable(boosters, data, settings), data, n_rows)
        data = data.as_numbers()
        forests = usable(options.libraries(FORESTS), data, options.settings())
        _race(races, "forest", forests, data, n_rows)
    races.close()


def _race(races, model, fits, data, n_rows):
    predictors = {name: fit() for name, fit in fits.items()}
    batch = np.resize(data.test_X, (n_rows, data.X.shape[1]))
    for job, rows in (("batch", batch), ("one row", batch[:1])):
        entries = {}
        for name, predict in predictors.items():
            predict(rows[:1000])
            entries[name] = enter(functools.partial(predict, rows))
        races.add(data, f"{model}, {job}", entries)
