import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ensemblekit as ek
from ensemblekit_plugins import AdaBoost, Tree
from tests.plugins.ensemble_parts import few_valued, some_weights

STUMP = Tree(max_depth=1)
TEN = np.arange(10.0)[:, None], np.array([1, 1, 1, -1, -1, -1, 1, 1, 1, -1])


def test_ten_points():
    X, y = TEN
    model = ek.fit(AdaBoost(learner=STUMP, n_estimators=3), X, y)
    assert_allclose(model.facts["errors"], [0.3, 0.214286, 0.181818], atol=1e-6)
    assert_allclose(model.facts["member_weights"], [0.423649, 0.649641, 0.752039], atol=1e-6)
    assert_array_equal(model.predict(X), y)
    weighted_sum = 0.423649 + 0.649641 - 0.752039
    assert model.predict_proba(X)[0, 1] == pytest.approx(1 / (1 + np.exp(-2 * weighted_sum)), 1e-5)


def test_members_see_reweighted_rows_that_still_count_once():
    seen = []

    class Spy(ek.Learner):
        def fit(self, features, target, context):
            seen.append(target)
            return STUMP.fit(features, target, context)

    ek.fit(AdaBoost(learner=Spy(), n_estimators=2), *TEN)
    assert_allclose(seen[1].weights, 10 * np.array([1 / 14] * 6 + [1 / 6] * 3 + [1 / 14]))
    assert_array_equal(seen[1].repeats, np.ones(10))


def test_a_tie_goes_to_the_first_class():
    X, y = TEN
    model = ek.fit(AdaBoost(learner=STUMP, n_estimators=2), X, y)
    equals = attrs.evolve(model.predictor, weights=np.array([0.3, 0.3]))
    disputed = equals.predict(ek.Features(X[3:9], (ek.Column("x"),)))
    assert_array_equal(disputed, 0.5)
    assert_array_equal(disputed.argmax(axis=1), 0)


@pytest.mark.parametrize("weights", [None, some_weights()], ids=["plain", "weighted"])
@pytest.mark.parametrize(("job", "depth", "rate"), [("binary", 1, 1.0), ("multiclass", 2, 0.5)])
def test_agrees_with_scikit_learn(job, depth, rate, weights):
    X, y, task = few_valued(job)
    shared = {"n_estimators": 25, "learning_rate": rate}
    peer = AdaBoostClassifier(DecisionTreeClassifier(max_depth=depth), **shared)
    peer.fit(X, y, sample_weight=weights)
    ours = AdaBoost(learner=Tree(max_depth=depth), **shared)
    model = ek.fit(ours, X, y, task=task, sample_weight=weights)
    assert_allclose(model.facts["errors"], peer.estimator_errors_, atol=1e-9)
    assert_array_equal(list(model.staged_predict(X)), list(peer.staged_predict(X)))
    assert_array_equal(model.predict(X), peer.predict(X))
    assert_allclose(list(model.feature_importances.values()), peer.feature_importances_, atol=1e-4)


def test_r2_follows_druckers_rules():
    X, y, _ = few_valued("regression")
    weights, predictions, says = np.full(len(y), 1 / len(y)), [], []
    for _ in range(8):
        predictions.append(DecisionTreeRegressor(max_depth=3).fit(X, y, weights).predict(X))
        misses = np.abs(predictions[-1] - y) / np.abs(predictions[-1] - y).max()
        beta = (weights @ misses) / (1 - weights @ misses)
        says.append(np.log(1 / beta))
        weights = weights * beta ** (1 - misses) / (weights @ beta ** (1 - misses))
    expected = np.quantile(predictions, 0.5, axis=0, weights=says, method="inverted_cdf")
    model = ek.fit(AdaBoost(learner=Tree(max_depth=3), n_estimators=8), X, y)
    assert_allclose(model.predict(X), expected, atol=1e-4)


def test_a_perfect_first_member_is_the_model():
    X, y = TEN[0], TEN[0][:, 0] > 4
    model = ek.fit(AdaBoost(learner=STUMP), X, y)
    assert model.facts["errors"] == [0]
    assert_array_equal(model.predict(X), y)
    assert np.isfinite(model.predict_proba(X)).all()


def test_a_first_member_at_chance_leaves_the_prior_and_a_hint():
    X, y = [[0, 0], [0, 1], [1, 0], [1, 1]] * 5, [0, 1, 1, 0] * 5
    with pytest.warns(ek.EnsembleKitWarning, match="deepen the learner"):
        model = ek.fit(AdaBoost(learner=STUMP), X, y)
    assert_allclose(model.predict_proba(X), 0.5)
