"""Each stand-in against its namesake, on data with few enough values that binning is exact."""

import inspect
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble
from sklearn.base import is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ensemblekit as ek
from ensemblekit import sklearn as ours

RNG = np.random.default_rng(0)
X = RNG.integers(0, 12, (600, 4)).astype(float)
NUMBERS = X[:, 0] - X[:, 1] * (X[:, 2] > 5) + 2 * RNG.normal(size=len(X))
CLASSES = (NUMBERS > 3).astype(int)
WEIGHTS = RNG.uniform(0.01, 1, len(X))
TRAIN, VALID = slice(400), slice(400, None)

ONE_TREE = {"n_estimators": 1, "bootstrap": False, "max_features": None, "random_state": 0}


def namesake(name):
    return getattr(xgboost if name.startswith("XGB") else ensemble, name)


def target_for(estimator):
    return CLASSES if is_classifier(estimator) else NUMBERS


def answers(estimator):
    return estimator.predict_proba(X) if is_classifier(estimator) else estimator.predict(X)


@pytest.mark.parametrize("name", [name for name in ours.__all__ if hasattr(ensemble, name)])
def test_arguments_have_their_namesakes_defaults_and_order(name):
    own, theirs = (
        inspect.signature(cls).parameters for cls in (getattr(ours, name), namesake(name))
    )
    assert own.keys() - theirs.keys() <= {"n_jobs", "categorical_features"}
    assert all(
        own[key] == theirs[key].replace(annotation=own[key].annotation)
        for key in own.keys() & theirs.keys()
    )


@pytest.mark.parametrize("weights", [None, WEIGHTS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("RandomForestRegressor", {**ONE_TREE, "min_samples_leaf": 0.05}),
        ("RandomForestRegressor", {**ONE_TREE, "min_samples_split": 90}),
        ("RandomForestRegressor", {**ONE_TREE, "max_leaf_nodes": 9}),
        ("RandomForestRegressor", {**ONE_TREE, "min_weight_fraction_leaf": 0.0712}),
        ("RandomForestClassifier", {**ONE_TREE, "max_depth": 3, "criterion": "entropy"}),
        ("RandomForestClassifier", {**ONE_TREE, "min_samples_leaf": 90, "class_weight": {0: 0.3}}),
        ("RandomForestClassifier", {**ONE_TREE, "max_depth": 3, "class_weight": "balanced"}),
        ("GradientBoostingRegressor", {"n_estimators": 20, "min_samples_leaf": 10}),
        ("GradientBoostingClassifier", {"n_estimators": 20, "max_depth": 2}),
        ("XGBRegressor", {"n_estimators": 5, "min_child_weight": 5}),
        ("XGBRegressor", {"n_estimators": 10, "max_depth": 3, "gamma": 40, "reg_alpha": 3}),
        ("XGBRegressor", {"n_estimators": 5, "max_leaves": 7, "grow_policy": "lossguide"}),
        ("XGBClassifier", {"n_estimators": 10, "max_depth": 3, "reg_lambda": None}),
        ("XGBClassifier", {"n_estimators": 5, "max_depth": 3, "eta": 0.1, "alpha": 2, "seed": 1}),
        ("XGBClassifier", {"n_estimators": 5, "max_depth": 3, "use_label_encoder": False}),
    ],
)
def test_the_same_arguments_give_the_same_model(name, settings, weights):
    own, theirs = getattr(ours, name)(**settings), namesake(name)(**settings)
    for estimator in (own, theirs):
        estimator.fit(X, target_for(own), sample_weight=weights)
    np.testing.assert_allclose(answers(own), answers(theirs), atol=2e-3)


def test_scale_pos_weight_matches_from_the_same_start():
    settings = {"n_estimators": 10, "max_depth": 3, "scale_pos_weight": 0.3}
    prior = np.average(CLASSES, weights=np.where(CLASSES, 0.3, 1))
    own = ours.XGBClassifier(**settings).fit(X, CLASSES)
    theirs = xgboost.XGBClassifier(base_score=prior, **settings).fit(X, CLASSES)
    np.testing.assert_allclose(answers(own), answers(theirs), atol=2e-3)


def test_adaboost_takes_a_scikit_learn_tree():
    own, theirs = (
        module.AdaBoostClassifier(DecisionTreeClassifier(), n_estimators=10, learning_rate=0.5)
        .set_params(estimator__max_depth=2)
        .fit(X, CLASSES)
        for module in (ours, ensemble)
    )
    np.testing.assert_array_equal(list(own.staged_predict(X)), list(theirs.staged_predict(X)))


@pytest.mark.parametrize("name", [name for name in ours.__all__ if hasattr(ensemble, name)])
def test_defaults_score_like_their_namesakes(name):
    own, theirs = getattr(ours, name)(random_state=0), namesake(name)(random_state=0)
    y = target_for(own)
    scores = [it.fit(X[TRAIN], y[TRAIN]).score(X[VALID], y[VALID]) for it in (own, theirs)]
    assert scores[0] == pytest.approx(scores[1], abs=0.05)
    if hasattr(theirs, "feature_importances_") and not name.startswith("AdaBoost"):
        np.testing.assert_allclose(own.feature_importances_, theirs.feature_importances_, atol=0.05)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("GradientBoostingClassifier", {"loss": "exponential"}),
        ("GradientBoostingRegressor", {"loss": "absolute_error"}),
        ("GradientBoostingRegressor", {"loss": "quantile", "alpha": 0.2}),
        ("XGBRegressor", {"objective": "reg:absoluteerror"}),
        ("XGBRegressor", {"objective": "count:poisson"}),
        ("XGBRegressor", {"objective": "reg:gamma"}),
        ("XGBRegressor", {"objective": "reg:tweedie", "tweedie_variance_power": 1.2}),
        ("XGBRegressor", {"objective": "reg:pseudohubererror", "huber_slope": 2}),
        ("XGBRegressor", {"booster": "dart", "rate_drop": 0.1, "skip_drop": 0.5}),
        ("XGBRegressor", {"colsample_bylevel": 0.5}),
        ("GradientBoostingRegressor", {"loss": "huber"}),
        ("RandomForestRegressor", {"monotonic_cst": [-1, 0, 0, 0], "random_state": 0}),
        ("RandomForestClassifier", {"class_weight": "balanced_subsample", "random_state": 0}),
    ],
)
def test_other_losses_predict_like_their_namesakes(name, settings):
    own, theirs = (cls(max_depth=2, **settings) for cls in (getattr(ours, name), namesake(name)))
    y = CLASSES if is_classifier(own) else np.exp(NUMBERS / 8)
    assert np.abs(answers(own.fit(X, y)) - answers(theirs.fit(X, y))).mean() < 0.1 * y.std()


def test_the_out_of_bag_score():
    own, theirs = (
        module.RandomForestRegressor(oob_score=True, max_samples=200, random_state=0).fit(
            X, NUMBERS
        )
        for module in (ours, ensemble)
    )
    assert own.oob_score_ == pytest.approx(theirs.oob_score_, abs=0.02)
    assert not hasattr(own.set_params(oob_score=False).fit(X, NUMBERS), "oob_score_")


def test_bagging_draws_columns_for_each_member():
    wide = RNG.normal(size=(200, 49))
    bagging = ours.BaggingRegressor(n_estimators=1, max_features=2).fit(wide, wide.sum(axis=1))
    assert np.count_nonzero(bagging.feature_importances_) == 2


def test_gradient_boosting_stops_early_and_gives_log_odds():
    own = ours.GradientBoostingClassifier(n_estimators=900, n_iter_no_change=3, random_state=0)
    assert len(list(own.fit(X, CLASSES).staged_predict_proba(X))) == own.n_estimators_ < 900
    np.testing.assert_allclose(1 / (1 + np.exp(-own.decision_function(X))), answers(own)[:, 1])


@pytest.mark.parametrize("patience", [None, 3])
@pytest.mark.parametrize(
    ("name", "metric"), [("XGBRegressor", None), ("XGBClassifier", ["error", "auc", "logloss"])]
)
def test_eval_set_means_what_it_does_in_xgboost(name, metric, patience, capsys):
    settings = {"n_estimators": 30, "max_depth": 2, "learning_rate": 0.9, "eval_metric": metric}
    own, theirs = (
        cls(early_stopping_rounds=patience, **settings)
        for cls in (getattr(ours, name), namesake(name))
    )
    pairs = [(X[rows], target_for(own)[rows]) for rows in (TRAIN, VALID)]
    theirs.fit(*pairs[0], eval_set=pairs, verbose=False)
    own.fit(*pairs[0], eval_set=pairs, verbose=100)
    assert capsys.readouterr().out.count("validation_1") == len(metric or [None])
    assert getattr(own, "best_iteration", None) == getattr(theirs, "best_iteration", None)
    np.testing.assert_allclose(answers(own), answers(theirs), atol=2e-3)
    for key, scores in own.evals_result()["validation_1"].items():
        expected = theirs.evals_result()["validation_1"][key][: len(scores)]
        np.testing.assert_allclose(scores, expected, atol=2e-3)


@pytest.mark.parametrize("constraints", ["(-1,0)", (-1, 0, 0, 0), {"x0": -1}])
def test_monotone_constraints_in_each_of_xgboosts_forms(constraints):
    own = ours.XGBRegressor(n_estimators=5, monotone_constraints=constraints).fit(X, NUMBERS)
    assert (own.predict(X + np.array([1, 0, 0, 0])) <= own.predict(X)).all()


def test_random_state_and_verbose(capsys):
    def fitted(**settings):
        return (
            ours.ExtraTreesRegressor(5, max_depth=3, **settings).fit(X, NUMBERS).predict(X).tolist()
        )

    assert fitted(random_state=1) == fitted(random_state=1, n_jobs=-1) != fitted(random_state=2)
    assert fitted() != fitted(verbose=1)
    assert capsys.readouterr().err.count("fitted 5 of 5") == 1


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("RandomForestClassifier", {"ccp_alpha": 0.1}, "ccp_alpha: is not supported"),
        ("RandomForestClassifier", {"class_weight": {0: -1}}, "class_weight: must be finite"),
        ("RandomForestRegressor", {"criterion": "poisson"}, "criterion: expected"),
        ("RandomForestRegressor", {"max_depth": 2.5}, "max_depth: expected a whole number"),
        ("RandomForestRegressor", {"max_samples": 9999}, "fraction: must be above 0 and at most 1"),
        ("ExtraTreesRegressor", {"oob_score": True}, "oob_score: needs bootstrap"),
        ("AdaBoostRegressor", {"loss": "square"}, "loss: expected"),
        ("GradientBoostingRegressor", {"loss": "unheard_of"}, "loss: "),
        (
            "BaggingRegressor",
            {"estimator": LinearRegression(), "max_features": 2},
            "max_features: ",
        ),
        ("RandomForestRegressor", {"monotonic_cst": [2]}, "monotonic_cst: needs -1, 0 or 1"),
        ("XGBRegressor", {"eta": 0.1, "learning_rate": 0.2}, "eta: is another name"),
        ("RandomForestRegressor", {"categorical_features": [9]}, "categorical_features: must be"),
        ("XGBRegressor", {"missing": -999}, "missing: is not supported"),
        ("XGBRegressor", {"max_cat_threshold": 8}, "max_cat_threshold: is not supported"),
        ("XGBClassifier", {"num_class": 3}, "num_class: is 3, but y has 2"),
        ("XGBRegressor", {"tree_method": "exact"}, "tree_method: expected"),
        ("XGBRegressor", {"max_leaves": 8}, "max_leaves: .*lossguide"),
    ],
)
def test_what_is_not_supported_is_refused(name, settings, message):
    with pytest.raises(ek.SpecError, match=message):
        estimator = getattr(ours, name)(**settings)
        estimator.fit(X, target_for(estimator))


@pytest.mark.parametrize("name", [name for name in ours.__all__ if hasattr(ensemble, name)])
def test_a_namesakes_pasted_parameters_are_taken(name):
    own = getattr(ours, name)(**namesake(name)(n_estimators=3).get_params())
    assert own.fit(X, target_for(own)).score(X, target_for(own)) > 0.3


@pytest.mark.parametrize("estimator", [LinearRegression(), DecisionTreeRegressor(ccp_alpha=1)])
def test_any_estimator_may_be_a_member(estimator):
    own = ours.BaggingRegressor(estimator, 2, bootstrap=False).fit(X, NUMBERS)
    expected = answers(estimator.fit(X, NUMBERS))
    np.testing.assert_allclose(answers(pickle.loads(pickle.dumps(own))), expected)


def test_a_forest_keeps_the_second_classes_probability_monotonic():
    own = ours.RandomForestClassifier(9, monotonic_cst=[1, 0, 0, 0], random_state=0).fit(X, CLASSES)
    rise = own.predict_proba(X + np.array([1, 0, 0, 0]))[:, 1] - answers(own)[:, 1]
    assert rise.min() >= -1e-12 and rise.mean() > 0.02


@pytest.mark.parametrize(
    ("name", "settings"),
    [("RandomForestClassifier", ONE_TREE), ("XGBClassifier", {"n_estimators": 5})],
)
def test_several_labels(name, settings):
    labels = np.column_stack([CLASSES, NUMBERS > 6, NUMBERS < 0])
    own, theirs = (
        cls(max_depth=2, **settings).fit(X, labels) for cls in (getattr(ours, name), namesake(name))
    )
    np.testing.assert_allclose(answers(own), answers(theirs), atol=2e-3)
    np.testing.assert_array_equal(own.predict(X), theirs.predict(X))


def test_xgb_model_adds_rounds():
    first = ours.XGBRegressor(n_estimators=3).fit(X, NUMBERS)
    expected = answers(ours.XGBRegressor(n_estimators=6).fit(X, NUMBERS))
    for earlier in (first.get_booster(), first):
        continued = ours.XGBRegressor(n_estimators=3).fit(X, NUMBERS, xgb_model=earlier)
        np.testing.assert_allclose(answers(continued), expected)


@pytest.mark.parametrize("metric", ["aucpr", "mape", "rmsle"])
def test_stopping_on_weighted_rows_by_xgboosts_other_metrics(metric, tmp_path):
    name, y = ("XGBClassifier", CLASSES) if metric == "aucpr" else ("XGBRegressor", NUMBERS + 30)
    given = {"eval_set": [(X[VALID], y[VALID])], "sample_weight_eval_set": [WEIGHTS[VALID]]}
    own, theirs = (
        cls(max_depth=2, eval_metric=metric, early_stopping_rounds=5).fit(
            X[TRAIN], y[TRAIN], **given
        )
        for cls in (getattr(ours, name), namesake(name))
    )
    assert own.best_score == pytest.approx(theirs.best_score, rel=0.01)
    own.model_.save(tmp_path / "model.ek")


@pytest.mark.parametrize(("dtype", "kind"), [("Int64", "i"), ("boolean", "b")])
def test_nullable_labels_are_predicted_as_given(dtype, kind):
    own = ours.XGBClassifier(n_estimators=2).fit(X, pd.Series(CLASSES).astype(dtype))
    assert own.predict(X).dtype.kind == kind


def test_iteration_range_keeps_the_first_rounds():
    long, short = (ours.XGBClassifier(n_estimators=count).fit(X, CLASSES) for count in (5, 2))
    np.testing.assert_allclose(long.predict_proba(X, iteration_range=(0, 2)), answers(short))
    with pytest.raises(ek.SpecError, match="iteration_range"):
        long.predict(X, iteration_range=(0, 6))


def test_quantiles_lose_no_more_than_xgboosts():
    """XGBoost's releases reach a quantile by different steps, so only the loss is compared."""
    levels, y = np.array([0.2, 0.8]), np.exp(NUMBERS / 8)
    settings = {"objective": "reg:quantileerror", "quantile_alpha": levels, "max_depth": 2}
    errors = [
        y[:, None] - it.XGBRegressor(**settings).fit(X, y).predict(X) for it in (ours, xgboost)
    ]
    own, theirs = (np.maximum(levels * it, (levels - 1) * it).mean() for it in errors)
    assert own < 1.1 * theirs


@pytest.mark.parametrize("chosen", [[1], ["x1"], np.arange(4) == 1])
def test_categorical_features_in_each_form(chosen):
    stump = ours.RandomForestClassifier(**ONE_TREE, max_depth=1, categorical_features=chosen)
    assert stump.fit(X, X[:, 1] % 2).score(X, X[:, 1] % 2) == 1


def test_warm_start_adds_rounds_to_what_was_fitted():
    own, theirs = (
        module.GradientBoostingRegressor(n_estimators=3, max_depth=2, warm_start=True)
        .fit(X[TRAIN], NUMBERS[TRAIN])
        .set_params(n_estimators=7)
        .fit(X, -NUMBERS)
        .fit(X, NUMBERS)
        for module in (ours, ensemble)
    )
    assert own.n_estimators_ == 7
    np.testing.assert_allclose(answers(own), answers(theirs), atol=2e-3)
    with pytest.raises(ek.SpecError, match="n_estimators: must be at least the 7"):
        own.set_params(n_estimators=5).fit(X, NUMBERS)


def test_best_iteration_counts_the_rounds_of_xgb_model():
    def best(module):
        settings = {"max_depth": 2, "learning_rate": 0.9}
        first = module.XGBRegressor(n_estimators=2, **settings).fit(X[TRAIN], NUMBERS[TRAIN])
        more = module.XGBRegressor(early_stopping_rounds=3, **settings)
        given = {"eval_set": [(X[VALID], NUMBERS[VALID])], "xgb_model": first, "verbose": False}
        return more.fit(X[TRAIN], NUMBERS[TRAIN], **given).best_iteration

    assert best(ours) == best(xgboost)


def test_quantiles_are_scored_by_their_own_loss():
    levels = np.array([0.1, 0.9])
    own = ours.XGBRegressor(n_estimators=3, objective="reg:quantileerror", quantile_alpha=levels)
    errors = NUMBERS[:, None] - own.fit(X, NUMBERS, eval_set=[(X, NUMBERS)]).predict(X)
    pinball = np.maximum(levels * errors, (levels - 1) * errors).mean()
    assert own.evals_result()["validation_0"]["quantile"][-1] == pytest.approx(pinball)
