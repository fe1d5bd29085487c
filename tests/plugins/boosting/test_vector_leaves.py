import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import XGB, GradientBoosting, Linear, Quantile, Tree
from tests.plugins.ensemble_parts import few_valued

VECTOR = {"multi_strategy": "multi_output_tree", "learner": Tree(max_depth=3)}


def test_several_outputs_match_xgboost():
    from xgboost import XGBRegressor

    X, y, _ = few_valued("regression")
    Y = np.column_stack([y, X[:, 3] - y / 2])
    Y -= Y.mean(axis=0)
    shared = {"n_estimators": 8, "learning_rate": 0.3, "reg_lambda": 2.0}
    peer = XGBRegressor(**shared, multi_strategy="multi_output_tree", max_depth=3, base_score=0)
    model = ek.fit(XGB(**shared, **VECTOR), X, Y)
    assert_allclose(model.predict(X), peer.fit(X, Y).predict(X), atol=1e-4)


def test_each_class_takes_its_own_newton_step():
    X, y, task = few_valued("multiclass")
    model = ek.fit(XGB(n_estimators=1, learning_rate=1.0, **VECTOR), X, y, task=task)
    (tree,) = model.predictor.members
    steps, prior = tree.predict(model.encode(X)), np.bincount(y) / len(y)
    inside = y[(steps == steps[0]).all(axis=1)]
    pulls = np.bincount(inside, minlength=3) - len(inside) * prior
    assert_allclose(steps[0], pulls / (len(inside) * 2 * prior * (1 - prior) + 1))


def test_quantiles_share_one_tree_a_round(tmp_path):
    X, y, _ = few_valued("regression", 2000)
    model = ek.fit(GradientBoosting(loss=Quantile(alpha=(0.2, 0.8)), **VECTOR), X, y)
    assert len(model.predictor.members) == 100
    assert_allclose((y[:, None] <= model.predict(X)).mean(axis=0), [0.2, 0.8], atol=0.03)
    model.save(tmp_path / "model.ek")
    assert_array_equal(ek.load(tmp_path / "model.ek").predict(X), model.predict(X))


def test_a_member_without_leaves_is_refused():
    with pytest.raises(ek.SpecError, match="multi_strategy: needs leaves"):
        XGB(learner=Linear(), multi_strategy="multi_output_tree")
