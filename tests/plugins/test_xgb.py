import numpy as np
import pytest
import xgboost
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit_plugins import XGB, Bagging, GradientBoosting, Tree
from tests.plugins.ensemble_parts import HOUSES, JOBS, Halves, answers, few_valued, some_weights

STUMP = Tree(max_depth=1)
SPLIT, UNSPLIT = [233.33, 288.89, 288.89], [266.67] * 3


def one_round(**settings):
    learner = XGB(n_estimators=1, learning_rate=1, reg_lambda=1, **settings)
    return ek.fit(learner, *HOUSES, task="regression").predict(HOUSES[0])


@pytest.mark.parametrize(
    ("gamma", "expected"),
    [(0, SPLIT), (1800, SPLIT), (1851.8, SPLIT), (1851.9, UNSPLIT), (1900, UNSPLIT)],
)
def test_houses(gamma, expected):
    assert_allclose(one_round(learner=STUMP, gamma=gamma), expected, atol=0.005)


def test_penalty_of_a_tree():
    penalty = XGB(learner=STUMP, gamma=7, reg_lambda=3).penalty()
    assert penalty.of(np.array([2, 0.1, -1])) == pytest.approx(3 * 7 + 5.01 * 3 / 2)


@pytest.mark.parametrize(
    "variant", ["plain", "weights", "l1", "gamma", "min_child_weight", "missing"]
)
@pytest.mark.parametrize("job", JOBS)
def test_agrees_with_xgboost(job, variant):
    X, y, task = few_valued(job)
    weights = some_weights() if variant == "weights" else None
    if variant == "missing":
        X[np.random.default_rng(2).random(X.shape) < 0.15] = np.nan
    shared = {"n_estimators": 10, "learning_rate": 0.3, "reg_lambda": 2.0}
    shared["reg_alpha"] = 1.5 if variant == "l1" else 0.0
    shared["min_child_weight"] = 12.5 if variant == "min_child_weight" else 1.0
    gamma = {"regression": 40.0, "binary": 2.0, "multiclass": 1.0}[job] * (variant == "gamma")
    ours = XGB(learner=Tree(max_depth=3), gamma=gamma, **shared)
    model = ek.fit(ours, X, y, task=task, sample_weight=weights)
    peer = xgboost.XGBRegressor if job == "regression" else xgboost.XGBClassifier
    peer = peer(max_depth=3, gamma=2 * gamma, n_jobs=1, **shared).fit(X, y, sample_weight=weights)
    expected = peer.predict(X) if job == "regression" else peer.predict_proba(X)
    assert_allclose(answers(model, X), expected, atol=1e-4)


@pytest.mark.parametrize("reg_alpha", [0, 10])
def test_leaves_that_know_no_penalty_get_it_afterwards(reg_alpha):
    expected = one_round(learner=STUMP, reg_alpha=reg_alpha)
    assert_allclose(one_round(learner=Halves(), reg_alpha=reg_alpha), expected, rtol=1e-6)


def test_a_member_without_leaves_is_penalized_as_one_leaf():
    whole = Bagging(learner=STUMP, n_estimators=1, sampler={"type": "subsample", "fraction": 1})
    steps = one_round(learner=whole) - HOUSES[1].mean()
    assert_allclose(steps, np.array([-200, 100, 100]) / 3 * 3 / (3 + 1), rtol=1e-6)


@pytest.mark.parametrize("name", ["gamma", "min_child_weight"])
def test_limits_on_splits_need_a_learner_that_heeds_them(name):
    with pytest.raises(ek.SpecError, match=f"{name}: limits splits"):
        XGB(learner=Halves(), **{name: 5})


@pytest.mark.parametrize(
    "booster",
    [XGB, GradientBoosting, lambda **rest: XGB(reg_lambda=0, min_child_weight=0, **rest)],
    ids=["xgb", "gradient_boosting", "unpenalized"],
)
def test_a_very_rare_class_does_not_blow_up_the_loss(booster):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(120_000, 4))
    y = np.digitize(X[:, 0] + X[:, 1] + rng.normal(size=len(X)), [-2, -0.5, 0.5, 2])
    y[::20_000] = 5
    learner = booster(learner=Tree(max_depth=4), n_estimators=30, learning_rate=0.3)
    model = ek.fit(learner, X[:100_000], y[:100_000], task="classification")
    labels = ek.Labels(y=y[100_000:], n_classes=6)
    losses = [ek.metrics.log_loss(labels, p) for p in model.staged_predict_proba(X[100_000:])]
    assert losses[-1] < min(losses) + 0.01 < losses[0]
    assert max(np.abs(member.leaf_values).max() for member in model.predictor.members) <= 5


@pytest.mark.parametrize(("min_child_weight", "is_told_apart"), [(1.0, False), (0.5, True)])
def test_a_level_lighter_than_a_leaf_goes_with_the_missing_values(min_child_weight, is_told_apart):
    kinds = ["a"] * 50 + ["b"] * 50 + ["c"] * 3 + ["d"] * 3  # three rows have a hessian of 0.75
    y = [0] * 50 + [1] * 50 + [0] * 3 + [1] * 3
    learner = XGB(n_estimators=1, min_child_weight=min_child_weight, learner=Tree(max_depth=1))
    a, b, c, d = ek.fit(learner, {"kind": kinds}, y).predict_proba({"kind": list("abcd")})[:, 1]
    assert a < b and (c < d) == is_told_apart
