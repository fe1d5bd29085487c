import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from sklearn.tree import ExtraTreeClassifier

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, Bagging, Sklearn
from tests.plugins.ensemble_parts import LeastSquares, few_valued


@pytest.mark.parametrize("ensemble", [Bagging, AdaBoost, XGB])
def test_an_estimator_acts_as_the_same_learner_written_here(ensemble):
    X, y, _ = few_valued("regression")
    theirs, ours = (
        ek.fit(ensemble(learner=it, n_estimators=3), X, y)
        for it in (LinearRegression(), LeastSquares())
    )
    assert_allclose(theirs.predict(X), ours.predict(X))


def test_one_that_takes_no_weights_gets_rows_repeated():
    X, y, _ = few_valued("regression")
    weights = np.arange(600) % 3
    model = ek.fit(make_pipeline(Ridge()), X, y, sample_weight=weights)
    assert_allclose(model.predict(X), Ridge().fit(X, y, weights).predict(X))


@pytest.mark.parametrize(
    "estimator", [KNeighborsClassifier(), LinearSVC(), ExtraTreeClassifier(max_depth=6)]
)
@pytest.mark.parametrize("ensemble", [Bagging, AdaBoost])
def test_classifiers_are_seeded_and_may_miss_a_class(ensemble, estimator):
    X, y, _ = few_valued("multiclass", 200)
    y[0] = -1
    learner = ensemble(learner=estimator, n_estimators=4)
    first, second = (ek.fit(learner, X, y, threads=count) for count in (1, 2))
    assert_array_equal(first.predict_proba(X), second.predict_proba(X))
    assert np.mean(first.predict(X) == y) > 0.6


def test_categories_have_no_order():
    table = {"kind": list("aaaabbbcc"), "y": [0.0] * 4 + [9.5] * 3 + [1.0] * 2}
    assert_allclose(ek.fit(LinearRegression(), table, "y").predict(table), table["y"], atol=1e-9)


def test_saving_is_refused_and_leaves_no_file(tmp_path):
    X, y, _ = few_valued("regression")
    model = ek.fit(Bagging(learner=Ridge(), n_estimators=2), X, y)
    with pytest.raises(ek.ModelFileError, match="Ridge could be stored only as a pickle"):
        model.save(tmp_path / "model.ek")
    assert not list(tmp_path.iterdir())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), model.predict(X))


def test_mistakes_are_named():
    with pytest.raises(ek.SpecError, match="only Python"):
        Sklearn(estimator="Ridge")
    with pytest.raises(ek.SpecError, match="members fit numbers"):
        XGB(learner=LinearSVC())
    with pytest.raises(ek.DataError, match=r"Ridge refused.*NaN"):
        ek.fit(Ridge(), [[np.nan], [1.0]], [0.5, 1.5])
