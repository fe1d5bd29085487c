import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import ensemblekit as ek
from ensemblekit.sklearn import EnsembleClassifier, EnsembleRegressor, XGBClassifier
from ensemblekit_plugins import XGB, Tree

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "docs" / "penguins.csv")
X, Y = PENGUINS.drop(columns="species"), PENGUINS["species"]
SMALL = XGB(n_estimators=10)


@pytest.mark.parametrize("table", [X, pl.from_pandas(X), X.to_numpy(), X.to_numpy().tolist()])
def test_raw_tables_give_the_model_of_ek_fit(table):
    weights = np.linspace(0.1, 1, len(Y))
    estimator = EnsembleClassifier(SMALL).fit(table, Y, weights)
    expected = ek.fit(SMALL, X, Y, sample_weight=weights).predict_proba(X)
    np.testing.assert_array_equal(estimator.predict_proba(table), expected)
    assert estimator.classes_.tolist() == ["Adelie", "Chinstrap", "Gentoo"]


def test_columns_are_matched_by_name_and_the_model_can_be_saved(tmp_path):
    estimator = EnsembleClassifier(SMALL, class_weight="balanced").fit(X, Y)
    estimator.model_.save(tmp_path / "model.ek")
    assert estimator.feature_names_in_.tolist() == list(X)
    for model in (ek.load(tmp_path / "model.ek"), pickle.loads(pickle.dumps(estimator))):
        assert (model.predict(X[X.columns[::-1]]) == estimator.predict(X)).all()


def test_grid_search_reaches_nested_settings_through_a_pipeline():
    pipeline = make_pipeline(FunctionTransformer(), EnsembleClassifier("random_forest"))
    depth = "ensembleclassifier__spec__learner__max_depth"
    grid = {depth: [1, None], "ensembleclassifier__spec__n_estimators": [3]}
    best = GridSearchCV(pipeline, grid, cv=3).fit(X, Y).best_estimator_
    assert best.get_params()[depth] is None
    assert best[-1].model_.learner == ek.load_spec("random_forest", {"n_estimators": 3})
    assert pipeline[-1].spec == "random_forest"


def test_nested_settings_are_checked_and_keep_the_specs_data_table():
    estimator = EnsembleClassifier({"model": "xgb", "data": {"ignore": ["island"]}})
    estimator = clone(estimator.set_params(spec__n_estimators=3)).fit(X, Y)
    assert len(list(estimator.staged_predict(X))) == 3
    assert estimator.feature_importances_[0] == 0 and len(estimator.feature_importances_) == 7
    with pytest.raises(ek.SpecError, match="did you mean max_depth"):
        estimator.set_params(spec__learner__max_dpeth=3)


@pytest.mark.parametrize("estimator", [EnsembleClassifier(SMALL), XGBClassifier(n_estimators=5)])
def test_cross_validation_in_other_processes(estimator):
    scores = cross_val_score(estimator, X, Y, cv=2, n_jobs=2)
    assert scores.tolist() == cross_val_score(estimator, X, Y, cv=2).tolist()
    assert scores.min() > 0.85


def test_a_class_without_weight_keeps_its_column():
    estimator = EnsembleClassifier(SMALL, class_weight="balanced").fit(X, Y, Y != "Chinstrap")
    probabilities = estimator.predict_proba(X)
    assert not probabilities[:, 1].any()
    assert (estimator.classes_[probabilities.argmax(axis=1)] == estimator.predict(X)).all()


def test_class_weights_set_the_prior():
    estimator = EnsembleClassifier(Tree(), class_weight={"a": 6}).fit([[0]] * 4, list("abbb"))
    np.testing.assert_allclose(estimator.predict_proba([[0]]), [[2 / 3, 1 / 3]])


def test_a_regressor_stops_on_its_eval_set():
    x, y = np.arange(40.0)[:, None], np.arange(40.0)
    estimator = EnsembleRegressor(SMALL).fit(x, y, eval_set=(x, y[::-1]))
    assert len(list(estimator.staged_predict(x))) == 1


def test_class_weights_count_in_early_stopping_as_they_do_in_ek_fit():
    weights, given = {"Chinstrap": 9.0}, {"eval_set": (X[1::2], Y[1::2])}
    estimator = EnsembleClassifier(SMALL, class_weight=weights).fit(X[::2], Y[::2], **given)
    model = ek.fit(XGB(n_estimators=10, class_weight=weights), X[::2], Y[::2], **given)
    histories = (it.facts["validation_history"] for it in (estimator.model_, model))
    np.testing.assert_allclose(*histories)
