import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from threadpoolctl import threadpool_info

import ensemblekit as ek
from ensemblekit_plugins import XGB, Bagging, GradientBoosting, Linear
from ensemblekit_plugins.linear import design
from tests.plugins.ensemble_parts import JOBS, answers, few_valued, some_weights

# Newer releases of scikit-learn deprecate the only spelling of the penalty that older ones take.
pytestmark = pytest.mark.filterwarnings("error", "ignore::FutureWarning:sklearn")


@pytest.mark.parametrize("job", JOBS)
def test_it_matches_scikit_learn_on_the_expanded_table(job, tmp_path):
    X, y, task = few_valued(job)
    weights, is_missing = some_weights(), np.arange(600) % 7 == 0
    table = pd.DataFrame(X, columns=list("abcd")).astype({"c": str})
    table.loc[is_missing, "a"] = np.nan
    numbers = np.ma.masked_invalid(table[["a", "b", "d"]].to_numpy())
    numbers -= np.ma.average(numbers, axis=0, weights=weights)
    numbers /= np.sqrt(np.ma.average(numbers**2, axis=0, weights=weights))
    expanded = np.column_stack([numbers.filled(0), is_missing, pd.get_dummies(table.c)])
    peer = (
        Ridge(3.0) if job == "regression" else LogisticRegression(C=1 / 3, tol=1e-9, max_iter=999)
    )
    peer.fit(expanded, y, sample_weight=weights)
    expected = getattr(peer, "predict_proba", peer.predict)(expanded)
    model = ek.fit(Linear(alpha=3), table, y, task=task, sample_weight=weights, categorical="c")
    assert_allclose(answers(model, table), expected, atol=2e-4)
    model.save(tmp_path / "model.ek")
    assert_array_equal(
        answers(ek.load(tmp_path / "model.ek"), table[:9]), answers(model, table)[:9]
    )


@pytest.mark.parametrize("job", JOBS)
def test_sparse_rows_give_the_dense_model(job):
    X, y, task = few_valued(job)
    X[X < 4], X[::11, 1] = 0, np.nan
    model = ek.fit(Linear(), sparse.csr_array(X), y, task=task)
    assert_allclose(answers(model, X), answers(ek.fit(Linear(), X, y, task=task), X), atol=2e-4)
    assert_array_equal(answers(model, X), answers(model, sparse.csr_array(X)))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rare_words_are_penalized_as_unscaled_flags(form):
    rng = np.random.default_rng(0)
    X = (rng.random((300, 400)) < rng.uniform(0, 0.05, 400)) * 1.0
    y = X @ rng.normal(size=400) + rng.logistic(size=300) > 0
    model = ek.fit(Linear(), form(X * 7), y)
    peer = LogisticRegression(tol=1e-9, max_iter=999).fit(X, y)
    assert_allclose(model.predict_proba(X * 7), peer.predict_proba(X), atol=1e-3)


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    X, y, _ = few_valued("regression")
    moved = X * scale + shift
    rescaled = ek.fit(Linear(), moved, y * scale + shift).predict(moved)
    assert_allclose((rescaled - shift) / scale, ek.fit(Linear(), X, y).predict(X), atol=1e-4)


@pytest.mark.parametrize("job", JOBS)
def test_blocks_of_rows_and_threads_change_nothing(job, monkeypatch):
    X, y, task = few_valued(job)
    X[::11, 1] = np.nan
    whole = ek.fit(Linear(), X, y, task=task, categorical=[2])
    monkeypatch.setattr(design, "_BLOCK_ROWS", 17)
    one, three = (ek.fit(Linear(), X, y, task=task, categorical=[2], threads=it) for it in (1, 3))
    assert_array_equal(answers(one, X), answers(three, X))
    assert_allclose(answers(one, X), answers(whole, X), atol=1e-7)


def test_odd_values_get_sensible_answers():
    X = np.column_stack([np.arange(9.0), np.ones(9), np.full(9, np.nan)])
    X[8, 0] = np.inf
    model = ek.fit(Linear(alpha=1e-9), X, np.minimum(X[:, 0], 7) + 0.5)
    rows = [[np.inf, 5, 5], [-np.inf, np.nan, np.inf], [np.nan, 1, 1], [20, 1, 1]]
    assert_allclose(model.predict(rows), [7.5, 0.5, 4.0, 20.5], atol=1e-5)
    assert list(model.feature_importances.values()) == pytest.approx([1, 0, 0], abs=1e-4)
    assert_allclose(ek.fit(Linear(), X[:1], [2.5], task="regression").predict(X), 2.5)


@pytest.mark.parametrize("booster", [XGB, GradientBoosting])
def test_boosting_it_converges_to_logistic_regression(booster):
    X, y, _ = few_valued("binary")
    model = ek.fit(booster(learner=Linear(), learning_rate=0.8, n_estimators=60), X, y)
    peer = LogisticRegression(C=1e9, tol=1e-9).fit(X, y)
    assert_allclose(model.predict_proba(X), peer.predict_proba(X), atol=2e-3)


def test_fits_side_by_side_leave_blas_as_they_found_it():
    before = threadpool_info()
    for _ in range(5):  # which fit ends last is a matter of chance
        ek.fit(Bagging(learner=Linear(), n_estimators=8), *few_valued("binary")[:2], threads=4)
        assert threadpool_info() == before


def test_the_largest_floats_are_clipped_like_infinities(tmp_path):
    X = np.random.default_rng(0).normal(size=(200, 2))
    y = X @ [1.0, 2.0]
    X[:4, 0] = [np.inf, np.inf, -np.inf, -np.inf]
    expected = ek.fit({"type": "linear"}, X, y).predict(X)
    ek.fit({"type": "linear"}, np.nan_to_num(X), y).save(tmp_path / "linear.ek")
    assert ek.load(tmp_path / "linear.ek").predict(np.nan_to_num(X)) == pytest.approx(expected)
