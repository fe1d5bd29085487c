import multiprocessing
import os
import pickle
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, Bagging, Subsample, Tree

BOOSTER = XGB(n_estimators=8, learner=Tree(max_leaves=31))
LEARNERS = {
    "best-first": BOOSTER,
    "sampled": XGB(
        n_estimators=4,
        sampler=Subsample(fraction=0.6),
        learner=Tree(max_depth=5, min_samples_leaf=20, max_features=0.5, colsample_bytree=0.8),
    ),
    "adaboost": AdaBoost(n_estimators=4, learner=Tree(max_depth=3)),
    "forest": Bagging(n_estimators=3, learner=Tree(max_features=1, min_samples_leaf=50)),
    "bagged boosters": Bagging(n_estimators=2, learner=XGB(n_estimators=2)),
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")


def table(n_rows=40_000, n_columns=7):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, n_columns))
    X[:, 2] = rng.integers(30, size=n_rows)
    y = X[:, 0] * X[:, 1] + X[:, 2] % 3 + rng.logistic(size=n_rows) > 1
    X[rng.random(X.shape) < 0.05] = np.nan
    return X, y


def probabilities(learner, X, y, threads):
    return ek.fit(learner, X, y, categorical=[2], threads=threads).predict_proba(X)


@pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)
@pytest.mark.parametrize("shape", [(40_000, 7), (9000, 41)], ids=str)
def test_the_number_of_threads_changes_no_bit(learner, shape):
    X, y = table(*shape)
    alone = probabilities(learner, X, y, 1)
    for threads in (2, 7):
        assert_array_equal(probabilities(learner, X, y, threads), alone)


@posix
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_fit_fork_and_fit_again():
    job = (BOOSTER, *table(), 2)
    expected = probabilities(*job)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_array_equal(pool.apply_async(probabilities, job).get(120), expected)
    assert_array_equal(probabilities(*job), expected)


def test_python_threads_fit_at_once():
    X, y = table(10_000)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: probabilities(BOOSTER, X, y, 2), range(4)))
    assert_array_equal(results, [probabilities(BOOSTER, X, y, 1)] * 4)


@pytest.mark.parametrize("n_rows", [1, 3000])
def test_eight_threads_predict_at_once_from_a_freshly_unpickled_model(n_rows):
    X, y = table(3000)
    model = ek.fit(BOOSTER, X, y, categorical=[2])
    expected = model.predict_proba(X)
    copy, together = pickle.loads(pickle.dumps(model)), threading.Barrier(8)

    def predict(shift):
        rows = np.roll(np.arange(len(X)), shift)[:n_rows]
        together.wait()
        return all(np.array_equal(copy.predict_proba(X[rows]), expected[rows]) for _ in range(20))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(predict, range(8)))


@posix
@pytest.mark.parametrize("ensemble", [XGB, Bagging])
def test_ctrl_c_stops_a_fit_and_leaves_the_engine_usable(ensemble):
    X, y = table()
    expected, done = probabilities(BOOSTER, X, y, 2), []

    def interrupt_once(count, total):
        done.append(count)
        if len(done) == 1:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)

    handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            ek.fit(ensemble(n_estimators=500), X, y, threads=2, progress=interrupt_once)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert len(done) < 50
    assert_array_equal(probabilities(BOOSTER, X, y, 2), expected)
