import numpy as np
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit_plugins import XGB, SmoothBoosting, Tree


def test_without_smoothing_it_is_xgb():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y, settings = X[:, 0] * X[:, 1] > 0, {"n_estimators": 10, "reg_alpha": 0.5}
    assert_allclose(
        ek.fit(SmoothBoosting(smoothing=0, **settings), X, y).predict_proba(X),
        ek.fit(XGB(**settings), X, y).predict_proba(X),
        rtol=1e-5,
    )


def test_each_node_goes_part_of_the_way_from_its_parent():
    X, y = np.arange(4.0)[:, None], [-4.0, -2.0, 2.0, 4.0]
    booster = SmoothBoosting(n_estimators=1, learning_rate=1, reg_lambda=0, smoothing=1)
    # The halves are -6 / (2 + 1) and its opposite; a row is the mean of its target and its half.
    assert_allclose(ek.fit(booster, X, y, task="regression").predict(X), [-3, -2, 2, 3])


def test_random_cuts_take_turns_with_the_best_ones():
    X = np.arange(100.0)[:, None]
    stump = Tree(max_depth=1)
    booster = SmoothBoosting(n_estimators=20, learning_rate=1e-3, random_share=0.5, learner=stump)
    cuts = [
        tree.nodes["threshold"][0] for tree in ek.fit(booster, X, X[:, 0] > 29).predictor.inner()
    ]
    assert set(cuts[::2]) == {29.5}
    assert len(set(cuts[1::2])) > 5


def test_a_shared_tree_takes_a_newton_step_for_each_class():
    X, y = np.repeat([[0.0], [1.0]], 4, axis=0), [*"aaab", *"bccd"]
    booster = SmoothBoosting(
        n_estimators=1,
        learning_rate=1,
        reg_lambda=0,
        smoothing=0,
        min_child_weight=0,
        multi_strategy="multi_output_tree",
        learner=Tree(max_depth=1),
        loss={"type": "softmax", "hessian_factor": 1},
    )
    prior, shares = np.array([3, 2, 2, 1]) / 8, np.array([3, 1, 0, 0]) / 4
    odds = prior * np.exp((shares - prior) / (prior * (1 - prior)))
    assert_allclose(ek.fit(booster, X, y).predict_proba(X)[0], odds / odds.sum())
