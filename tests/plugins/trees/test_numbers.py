"""Awkward numbers, through the public interface and both growers."""

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import XGB, Bagging, GradientBoosting, Tree
from tests.plugins.trees.twins import few_valued

LEARNERS = {
    "tree": Tree(min_samples_leaf=5),
    "forest": Bagging(n_estimators=8, learner=Tree(max_features=2, min_samples_leaf=5)),
    "gbdt": GradientBoosting(n_estimators=30, learning_rate=0.5),
    "xgb": XGB(n_estimators=30, learning_rate=0.5, learner=Tree(max_depth=3)),
}
pytestmark = pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS)


def fitted(learner, X, y, **options):
    return ek.fit(learner, X, y, task="regression", **options).predict(X)


@pytest.fixture
def data():
    return few_valued(np.random.default_rng(0), 2000)


@pytest.mark.parametrize(
    "pair",
    [
        np.array([20240115, 20240116.0]),
        np.array([1, np.nextafter(1, 2)]),
        np.array([1, np.nextafter(np.float32(1), np.float32(2))], np.float32),
        np.array([0, 5e-324]),
        np.array([-1.7e308, 1.7e308]),
        np.array([3, np.inf]),
        np.array([-np.inf, 3], np.float32),
        np.array([-np.inf, np.inf]),
        np.array([np.inf, np.nan]),
    ],
    ids=str,
)
def test_any_two_values_are_separated(learner, pair):
    y = np.arange(100) % 2
    assert_allclose(fitted(learner, pair[y, None], y), y, atol=1e-6)


def test_the_scale_of_a_feature_does_not_matter(learner, data):
    X, y = data
    assert_array_equal(fitted(learner, X * 1e-8, y), fitted(learner, X, y))


@pytest.mark.parametrize("scale", [1e-9, 1e12, 1e-100, 1e100])
def test_the_scale_of_the_target_does_not_matter(learner, data, scale):
    X, y = data
    assert_allclose(fitted(learner, X, y * scale) / scale, fitted(learner, X, y), atol=1e-5)


def test_a_large_offset_does_not_hide_the_target(learner, data):
    X, _ = data
    y = (X[:, 0] > 4) * 1.0
    assert_allclose(fitted(learner, X, y + 1e9) - 1e9, fitted(learner, X, y), atol=1e-4)


@pytest.mark.parametrize("n_rows", [2000, 60_000])
def test_an_outlier_in_its_own_corner_does_not_spoil_the_rest(learner, n_rows):
    X, y = few_valued(np.random.default_rng(0), n_rows)
    if not isinstance(learner, Tree | Bagging):
        unpenalized = {"reg_lambda": 0} if isinstance(learner, XGB) else {}
        learner = attrs.evolve(learner, n_estimators=40, **unpenalized)
    clean = np.std((fitted(learner, X, y) - y)[20:])
    X[:20], y[:20] = 99, 1e6
    assert np.std((fitted(learner, X, y) - y)[20:]) < 1.05 * clean


def test_a_row_on_a_threshold_goes_left_before_and_after_saving(learner, tmp_path):
    X = np.tile([[1.0], [2.0]], (50, 1))
    model = ek.fit(learner, X, X[:, 0], task="regression")
    model.save(tmp_path / "model.ek")
    for reader in (model, ek.load(tmp_path / "model.ek")):
        for copies in (1, 100):
            rows = np.tile([[1.5], [np.nextafter(1.5, 2)]], (copies, 1))
            assert_array_equal(reader.predict(rows), model.predict(X[:2]).tolist() * copies)


@pytest.mark.parametrize(
    ("X", "y"),
    [
        (np.arange(60.0)[:, None], np.full(60, 0.1)),
        (np.ones((60, 2)), np.arange(60.0)),
        (np.full((60, 2), np.nan), np.arange(60.0)),
        (np.ones((1, 2)), np.array([7.5])),
    ],
    ids=["constant target", "constant features", "all missing", "one row"],
)
def test_nothing_to_learn_gives_a_constant(learner, X, y):
    predictions = fitted(learner, X, y)
    assert np.ptp(predictions) == 0
    assert predictions[0] == pytest.approx(y.mean(), rel=0.1)


def test_one_class_gives_a_constant(learner, data):
    X, _ = data
    assert set(ek.fit(learner, X, ["a"] * len(X)).predict(X)) == {"a"}


def test_one_heavy_row_does_not_hide_the_light_ones(learner, data):
    X, y = data
    clean = np.std((fitted(learner, X, y) - y)[1:])
    X[0], y[0], weights = 99, y.mean(), np.r_[1e9, np.ones(len(X) - 1)]
    assert np.std((fitted(learner, X, y, sample_weight=weights) - y)[1:]) < 1.05 * clean
