import numpy as np
import pytest
from scipy import sparse

import ensemblekit as ek
from tests.explain.formulas import model_of

X = np.random.default_rng(0).normal(size=(4000, 3))
Y = 3 * X[:, 0] + X[:, 1]


@pytest.fixture(scope="module")
def model():
    return model_of(lambda a, b, c: 3 * a + b, X)


def test_a_shuffled_term_adds_twice_its_variance(model):
    found = model.permutation_importance(X, Y)
    assert (found.metric, found.baseline, found.values.shape) == ("rmse", 0, (3, 5))
    np.testing.assert_allclose(found.mean, [3 * 2**0.5, 2**0.5, 0], rtol=0.03)
    assert [*found.importances()] == ["x0", "x1", "x2"]
    scores = model.permutation_importance(X, Y, metric="r2")
    np.testing.assert_allclose(scores.mean, [1.8, 0.2, 0], rtol=0.05)


def test_threads_sparseness_and_rows_of_no_weight_change_nothing(model):
    model.threads = 1
    expected = model.permutation_importance(X[:100], Y[:100]).values
    model.threads = 3
    weights = np.arange(len(X)) < 100
    found = model.permutation_importance(sparse.csr_array(X), Y, sample_weight=weights)
    np.testing.assert_allclose(found.values, expected)


def test_classes_are_scored_on_the_training_target():
    table = {"kind": ["a", "b"] * 200, "noise": X[:400, 0], "label": ["no", "yes"] * 200}
    found = ek.fit({"type": "tree"}, table, "label").permutation_importance(table, n_repeats=20)
    assert found.metric == "brier"
    assert found.importances() == {"kind": pytest.approx(0.5, abs=0.03), "noise": 0}


@pytest.mark.parametrize(
    ("loss", "roles", "metric"),
    [
        ({"type": "quantile", "alpha": [0.1, 0.9]}, {}, "pinball"),
        ("normal", {}, "nll"),
        ("lambdarank", {"group": np.arange(400) // 20}, "ndcg@10"),
    ],
)
def test_a_loss_is_judged_by_its_own_metric(loss, roles, metric):
    rows, y = X[:400], np.digitize(X[:400, 0], [-1, 0, 1])
    model = ek.fit({"type": "xgb", "n_estimators": 10, "loss": loss}, rows, y, **roles)
    found = model.permutation_importance(rows, y, **roles)
    assert (found.metric, found.baseline) == (metric, model.evaluate(rows, y, **roles)[metric])
    assert found.mean[0] > 10 * abs(found.mean[2])


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (9, {"metric": "auc"}, "auc is for classification"),
        (9, {"metric": "rsme"}, "did you mean rmse"),
        (9, {"n_repeats": 0}, "n_repeats: must be at least 1"),
        (1, {}, "one row"),
    ],
)
def test_wrong_arguments_are_refused(model, rows, arguments, message):
    with pytest.raises(ek.EnsembleKitError, match=message):
        model.permutation_importance(X[:rows], Y[:rows], **arguments)
