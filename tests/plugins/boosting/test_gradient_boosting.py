import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

import ensemblekit as ek
from ensemblekit_plugins import (
    XGB,
    Bagging,
    GradientBoosting,
    Logistic,
    ResidualBoosting,
    Softmax,
    Squared,
    Tree,
    Vote,
)
from tests.plugins.ensemble_parts import (
    HOUSES,
    JOBS,
    Absolute,
    LeastSquares,
    OwnLogLoss,
    OwnSquared,
    Poisson,
    answers,
    few_valued,
    some_weights,
)

STUMP, SMALL = Tree(max_depth=1), Tree(max_depth=2)


@pytest.mark.parametrize("booster", [ResidualBoosting, GradientBoosting])
def test_houses(booster):
    X, y = HOUSES
    model = ek.fit(
        booster(learner=STUMP, n_estimators=2, learning_rate=0.3), X, y, task="regression"
    )
    first, second = model.staged_predict(X)
    assert_allclose(model.predictor.start, [266.67], atol=0.005)
    leaves = model.predictor.members[0].leaf_values[:, 0] / 0.3
    assert_allclose(sorted(leaves), [-66.67, 33.33], atol=0.005)
    assert_allclose(first, [246.67, 276.67, 276.67], atol=0.005)
    assert_allclose(second, [232.67, 283.67, 283.67], atol=0.005)
    assert_allclose(model.predict([[99.9], [100.1]]), second[:2])


@pytest.mark.parametrize("weights", [None, some_weights()], ids=["plain", "weighted"])
@pytest.mark.parametrize("job", JOBS)
def test_agrees_with_scikit_learn(job, weights):
    X, y, task = few_valued(job)
    peer = GradientBoostingRegressor if job == "regression" else GradientBoostingClassifier
    peer = peer(n_estimators=20, learning_rate=0.3, max_depth=2).fit(X, y, sample_weight=weights)
    ours = GradientBoosting(n_estimators=20, learning_rate=0.3, learner=SMALL)
    model = ek.fit(ours, X, y, task=task, sample_weight=weights)
    expected = peer.predict(X) if job == "regression" else peer.predict_proba(X)
    assert_allclose(answers(model, X), expected, atol=1e-4)


@pytest.mark.parametrize(
    ("booster", "job", "own"),
    [
        (GradientBoosting, "regression", OwnSquared()),
        (XGB, "regression", OwnSquared()),
        (XGB, "binary", OwnLogLoss()),
    ],
)
def test_a_users_loss_gives_the_built_ins_model(booster, job, own):
    X, y, task = few_valued(job)
    theirs, ours = (
        ek.fit(booster(loss=loss, learner=SMALL, n_estimators=15), X, y, task=task)
        for loss in (own, None)
    )
    assert_allclose(answers(theirs, X), answers(ours, X), atol=1e-5)


@pytest.mark.parametrize("booster", [GradientBoosting, XGB])
def test_a_loss_without_curvature_puts_leaves_at_medians(booster):
    X = np.repeat([[0.0], [1.0]], 5, axis=0)
    y = np.array([1, 2, 3, 4, 5, 100, 200, 300, 400, 1e6])
    model = ek.fit(booster(loss=Absolute(), learner=STUMP, n_estimators=1, learning_rate=1), X, y)
    assert_allclose(model.predict([[0.0], [1.0]]), [3, 300], rtol=1e-5)


def test_a_member_without_leaves_gets_a_line_search():
    X = np.arange(50.0)[:, None]
    y = 1000 * X[:, 0] + 0.5
    booster = GradientBoosting(
        loss=Absolute(), learner=LeastSquares(), n_estimators=2, learning_rate=1
    )
    assert np.abs(ek.fit(booster, X, y).predict(X) - y).mean() < 1000


@pytest.mark.parametrize("booster", [GradientBoosting, XGB])
def test_an_offset_counts_in_training_and_prediction(booster):
    rng = np.random.default_rng(0)
    X, exposure = rng.integers(0, 2, (2000, 1)).astype(float), rng.uniform(0.1, 5, 2000)
    y = rng.poisson(exposure * (1 + 2 * X[:, 0])).astype(float)
    learner = booster(loss=Poisson(), learner=STUMP, n_estimators=20, learning_rate=0.5)
    model = ek.fit(learner, X, y, offset=np.log(exposure))
    rates = [y[X[:, 0] == side].sum() / exposure[X[:, 0] == side].sum() for side in (0, 1)]
    predicted = model.predict([[0.0], [1.0]], offset=np.log([1.0, 10.0]))
    assert_allclose(predicted, np.multiply(rates, [1, 10]), rtol=1e-3)
    with pytest.raises(ek.DataError, match="offset"):
        model.predict([[0.0]])


def test_training_loss_is_kept_when_asked():
    X, y, _ = few_valued("regression")
    model = ek.fit(ResidualBoosting(learner=SMALL, n_estimators=4, record_training_loss=True), X, y)
    expected = [np.mean((stage - y) ** 2) / 2 for stage in model.staged_predict(X)]
    assert_allclose(model.facts["training_history"], expected)


def test_several_outputs_are_fitted_as_if_apart():
    X, y, _ = few_valued("regression")
    learner, both = (
        GradientBoosting(learner=SMALL, n_estimators=5),
        np.column_stack([y, X[:, 3] - y]),
    )
    apart = [ek.fit(learner, X, column).predict(X) for column in both.T]
    assert_allclose(
        ek.fit(learner, X, both, task="regression").predict(X), np.transpose(apart), atol=1e-6
    )


@pytest.mark.parametrize(
    ("learner", "job", "message"),
    [
        (ResidualBoosting(learner=STUMP), "binary", "regression|numbers"),
        (GradientBoosting(learner=STUMP, loss=Logistic()), "multiclass", "softmax"),
        (GradientBoosting(learner=STUMP, loss=OwnLogLoss()), "multiclass", "cannot score 3"),
        (GradientBoosting(learner=STUMP, loss=Squared()), "binary", "regression"),
        (GradientBoosting(learner=STUMP, loss=Softmax()), "regression", "classification"),
    ],
)
def test_a_loss_that_does_not_suit_the_target_is_refused(learner, job, message):
    X, y, task = few_valued(job)
    with pytest.raises(ek.EnsembleKitError, match=message):
        ek.fit(learner, X, y, task=task)


def test_a_member_for_classes_is_refused_at_construction():
    with pytest.raises(ek.SpecError, match=r"learner: .* fit numbers"):
        GradientBoosting(learner=Bagging(learner=STUMP, combiner=Vote()))
