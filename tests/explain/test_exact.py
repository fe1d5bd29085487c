"""Exact explanations against Shapley's definition, and against what the model predicts."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, Bagging, Mean, Softmax, Tree
from ensemblekit_plugins.trees import NODE, TreeModel
from tests.explain.brute_force import expectation, shapley


def table(n_rows=300, seed=0):
    """Numbers with gaps, a category of 70 levels, and a target full of interactions."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 5))
    X[:, 4] = rng.integers(0, 70, n_rows)
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) * (X[:, 4] % 2) + X[:, 4] % 3
    X[rng.random(X.shape) < 0.1] = np.nan
    return X, y


def target(y, n_classes):
    return y if n_classes is None else np.argsort(np.argsort(y)) * n_classes // len(y)


def fit(learner, n_classes=None, **arguments):
    X, y = table()
    task = "classification" if n_classes else "regression"
    return ek.fit(learner, X, target(y, n_classes), task=task, categorical=[4], **arguments), X


def total(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)


@pytest.mark.parametrize("n_classes", [None, 3])
@pytest.mark.parametrize("owners", [[0, 1, 2, 3, 4], [1, 0, 1, 2, 0]])
def test_a_tree_matches_the_definition(n_classes, owners):
    model, X = fit(Tree(max_leaves=40), n_classes)
    tree, features = model.predictor, model.encode(np.vstack([X[:35], [np.inf, -np.inf, 0, 0, 99]]))
    found = tree.explainer(np.array(owners)).contributions(features)
    for at in (0, 1, 2, 31, 32, 35):

        def worth(known, row=features.matrix[at]):
            return expectation(tree, row, {it for it in range(5) if owners[it] in known})

        np.testing.assert_allclose(found[at], shapley(worth, max(owners) + 1), atol=1e-12)


def test_a_booster_matches_the_definition():
    model, X = fit(XGB(n_estimators=4, learner=Tree(max_depth=4)), 2)
    booster, row = model.predictor, model.encode(X).matrix[3]
    expected = shapley(
        lambda known: booster.start + sum(expectation(it, row, known) for it in booster.members), 5
    )
    found = model.explain(X)[3]
    np.testing.assert_allclose([*found.values, found.base_values], expected[:, 0], atol=1e-12)


BOOSTER = XGB(n_estimators=5)
FOREST = Bagging(n_estimators=5)


@pytest.mark.parametrize(
    ("learner", "n_classes", "scale", "method"),
    [
        (Tree(), 2, "probability", "exact"),
        (BOOSTER, None, "prediction", "exact"),
        (BOOSTER, 2, "score", "exact"),
        (BOOSTER, 3, "score", "exact"),
        (XGB(n_estimators=5, loss=Softmax()), 2, "score", "exact"),
        (FOREST, None, "prediction", "exact"),
        (FOREST, 2, "probability", "exact"),
        (FOREST, 70, "probability", "exact"),
        (AdaBoost(n_estimators=5), 2, "score", "exact"),
        (AdaBoost(n_estimators=5), 3, "score", "exact"),
        (AdaBoost(n_estimators=5), None, "prediction", "sampling"),
        (Bagging(n_estimators=3, learner=BOOSTER), None, "prediction", "exact"),
        (Bagging(n_estimators=3, learner=BOOSTER, combiner=Mean()), 2, "probability", "sampling"),
        (Bagging(n_estimators=3, learner=FOREST), 3, "probability", "sampling"),
        (Bagging(n_estimators=3, learner=FOREST, combiner=Mean()), 3, "probability", "exact"),
        (XGB(n_estimators=3, learner=FOREST), None, "prediction", "exact"),
    ],
)
def test_values_add_up_to_what_the_result_says(learner, n_classes, scale, method):
    model, X = fit(learner, n_classes)
    found = model.explain(X[:40])
    assert (found.scale, found.method) == (scale, method)
    summed = total(found)
    if scale == "score":
        odds = np.exp(np.column_stack([0 * summed, summed]) if n_classes == 2 else summed)
        summed = odds / odds.sum(axis=1, keepdims=True)
    expected = model.predict_proba(X[:40]) if n_classes else model.predict(X[:40])
    if n_classes == 2 and scale == "probability":
        expected = expected[:, 1]
    np.testing.assert_allclose(summed, expected, atol=1e-12)


def test_a_chain_of_300_columns_shares_its_one_leaf_equally():
    """A row passes all 300 splits to reach the only leaf that is not zero."""
    depth = 300
    nodes = np.zeros(2 * depth + 1, NODE)
    nodes["column"], nodes["category_set"] = -1, -1
    splits = nodes[:-1:2]
    splits["column"], splits["child"] = np.arange(depth), np.arange(1, 2 * depth, 2)
    nodes["child"][nodes["column"] < 0] = np.arange(depth + 1)
    nodes["weight"][1::2], nodes["weight"][2::2] = 1, 99
    values = np.eye(depth + 1)[:, -1:]
    empty = {"category_sets": np.zeros((0, 0), np.uint8), "monotone": np.zeros(0, np.int8)}
    tree = TreeModel(nodes=nodes, leaf_values=values, **empty)
    found = tree.explainer(np.arange(depth)).contributions(ek.Features(np.ones((1, depth)), ()))
    np.testing.assert_allclose(found[0, :-1], (1 - 0.99**depth) / depth, rtol=1e-10)


def test_very_deep_trees_stay_additive():
    X = np.repeat(np.eye(150), 2, axis=0)
    y = np.repeat(np.random.default_rng(0).normal(size=150), 2)
    model = ek.fit(Tree(), X, y)
    np.testing.assert_allclose(total(model.explain(X)), y, atol=1e-11)


def test_an_offset_is_part_of_the_base_value():
    X, y = table()
    exposure = np.linspace(1, 3, len(y))
    learner = {"type": "xgb", "n_estimators": 5, "loss": "poisson"}
    model = ek.fit(learner, X, np.exp(y / 4), exposure=exposure)
    found = model.explain(X, exposure=exposure)
    assert found.scale == "score"
    np.testing.assert_allclose(np.exp(total(found)), model.predict(X, exposure=exposure))
    assert np.ptp(found.base_values - np.log(exposure)) < 1e-12


def test_several_outputs_and_a_constant_model():
    X, y = table()
    model = ek.fit(FOREST, X, np.column_stack([y, -2 * y]))
    found = model.explain(X[:5])
    np.testing.assert_allclose(found.values[..., 1], -2 * found.values[..., 0], atol=1e-12)
    constant = ek.fit(BOOSTER, X, np.full(len(X), 2.5), task="regression").explain(X[:5])
    assert not constant.values.any() and (constant.base_values == 2.5).all()


def test_the_same_bits_for_any_threads_rows_layout_or_copy(tmp_path):
    X, y = table()
    X = np.nan_to_num(X)
    model = ek.fit(FOREST, X, y, threads=1)
    expected = model.explain(X).values
    model.save(tmp_path / "model.ek")
    for same in (ek.load(tmp_path / "model.ek", threads=3), pickle.loads(pickle.dumps(model))):
        for rows in (X, np.asfortranarray(X), sparse.csr_array(X), X[:1], X[:0]):
            assert np.array_equal(same.explain(rows).values, expected[: rows.shape[0]])


@pytest.mark.parametrize("learner", [XGB(n_estimators=5), Bagging(n_estimators=3, combiner=Mean())])
def test_a_row_alone_is_explained_as_among_others(learner):
    model, X = fit(learner, 3)
    together = model.explain(X[:200])
    for rows in (slice(1), slice(7, 9), slice(33)):
        alone = model.explain(X[rows])
        np.testing.assert_array_equal(alone.values, together.values[rows])
        np.testing.assert_array_equal(alone.data.astype(float), X[rows])
