"""What holds for every ensemble."""

import pickle

import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import (
    XGB,
    AdaBoost,
    Bagging,
    GradientBoosting,
    ResidualBoosting,
    Subsample,
    Tree,
)
from tests.plugins.ensemble_parts import JOBS, LeastSquares, answers, few_valued

ENSEMBLES = [Bagging, AdaBoost, ResidualBoosting, GradientBoosting, XGB]
SPECS = ["bagging", "random_forest", "extra_trees", "adaboost", "residual_boosting", "gbdt", "xgb"]
SMALL = Tree(max_depth=3)


def quick(ensemble, learner=SMALL, **settings):
    rate = {} if ensemble is Bagging else {"learning_rate": 0.6}
    return ensemble(learner=learner, **({"n_estimators": 4} | rate | settings))


def suited(*ensembles):
    return ["regression"] if {ResidualBoosting, "residual_boosting"} & set(ensembles) else JOBS


def assert_has_learned(model, X, y):
    if model.classes is None:
        assert np.mean((model.predict(X) - y) ** 2) < 0.5 * np.var(y)
    else:
        assert np.mean(model.predict(X) == y) > np.bincount(y).max() / len(y) + 0.1


@pytest.mark.parametrize("inner", [*ENSEMBLES, LeastSquares])
@pytest.mark.parametrize("outer", ENSEMBLES)
def test_every_ensemble_takes_any_learner(outer, inner, tmp_path):
    member = LeastSquares() if inner is LeastSquares else quick(inner, n_estimators=3)
    for job in suited(outer, inner if outer in (Bagging, AdaBoost) else None):
        X, y, task = few_valued(job, 200)
        model = ek.fit(quick(outer, member), X, y, task=task)
        assert_has_learned(model, X, y)
        stages = model.staged_predict if job == "regression" else model.staged_predict_proba
        assert_allclose(list(stages(X))[-1], answers(model, X), atol=1e-9)
        model.save(tmp_path / "model.ek")
        for copy in (ek.load(tmp_path / "model.ek"), pickle.loads(pickle.dumps(model))):
            assert_array_equal(answers(copy, X), answers(model, X))


@pytest.mark.parametrize("spec", SPECS)
def test_shipped_specs_learn_from_thirty_rows(spec):
    for job in suited(spec):
        X, y, task = few_valued(job, 30)
        assert_has_learned(ek.fit(spec, X, y, task=task), *few_valued(job, seed=1)[:2])


@pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_nothing_to_learn_gives_a_constant_model(ensemble):
    X, y, _ = few_valued("regression", 40)
    learner = quick(ensemble)
    for rows in (X, X[:1]):
        model = ek.fit(learner, rows, np.full(len(rows), 0.1), task="regression")
        assert_allclose(model.predict(X), 0.1)
    assert np.ptp(ek.fit(learner, np.ones_like(X), y).predict(X)) == 0
    if ensemble is not ResidualBoosting:
        model = ek.fit(learner, X, ["only"] * 40)
        assert set(model.predict(X)) == {"only"}
        assert_array_equal(model.predict_proba(X), np.ones((40, 1)))


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1e9, 0), (1, 1e9)])
@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_a_rescaled_target_gives_the_same_fit_rescaled(ensemble, scale, shift):
    X, y, _ = few_valued("regression")
    plain = ek.fit(quick(ensemble), X, y).predict(X)
    rescaled = ek.fit(quick(ensemble), X * 1e-8, y * scale + shift).predict(X * 1e-8)
    assert_allclose((rescaled - shift) / scale, plain, atol=1e-4)


@pytest.mark.parametrize("ensemble", ENSEMBLES[1:])
def test_weights_count_as_repeats_of_a_row(ensemble):
    repeats = np.random.default_rng(0).integers(0, 4, 600)
    for job in suited(ensemble):
        X, y, task = few_valued(job)
        learner = quick(ensemble, Tree(max_depth=2, min_samples_leaf=40))
        weighted = ek.fit(learner, X, y, task=task, sample_weight=repeats)
        repeated = ek.fit(learner, X.repeat(repeats, axis=0), y.repeat(repeats), task=task)
        assert_allclose(
            answers(weighted, X[repeats > 0]), answers(repeated, X[repeats > 0]), atol=1e-4
        )


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_missing_values_have_a_learned_direction(ensemble):
    x = np.tile([1.0, 2.0, 3.0, np.nan], 30)
    y = np.where(x > 1, 10.5, 0.0)
    model = ek.fit(quick(ensemble, n_estimators=20), x[:, None], y, task="regression")
    assert_allclose(model.predict(x[:, None]), y, atol=0.01)


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_the_seed_decides_the_model_and_the_threads_do_not(ensemble):
    X, y, task = few_valued(suited(ensemble)[-1])
    sampling = {"validation_fraction": 0.3} if ensemble is AdaBoost else {"sampler": Subsample()}
    learner = quick(ensemble, **sampling)
    first, *others = (ek.fit(learner, X, y, task=task, threads=count) for count in (1, 2, 7))
    for other in others:
        assert_array_equal(answers(other, X), answers(first, X))
        assert other.facts == first.facts
    assert (answers(ek.fit(learner, X, y, task=task, seed=1), X) != answers(first, X)).any()


@pytest.mark.parametrize("ensemble", ENSEMBLES)
def test_importances_find_the_signal(ensemble):
    X, y, _ = few_valued("regression")
    shares = list(ek.fit(quick(ensemble, quick(Bagging)), X, y).feature_importances.values())
    assert (np.argmax(shares), np.argmin(shares)) == (0, 3)


@pytest.mark.parametrize(
    ("ensemble", "change"),
    [
        (XGB, {"start": np.zeros(3)}),
        (XGB, {"members": ()}),
        (Bagging, {"width": 2}),
        (AdaBoost, {"weights": np.ones(9)}),
    ],
)
def test_fields_that_do_not_fit_together_fail_validation(ensemble, change):
    model = ek.fit(quick(ensemble), *few_valued("regression")[:2])
    with pytest.raises(ValueError, match="needs"):
        attrs.evolve(model.predictor, **change).validate([ek.Column("x")] * 4)


@pytest.mark.parametrize("ensemble", [Bagging, GradientBoosting, XGB])
def test_several_labels_get_a_probability_each(ensemble):
    X = few_valued("binary")[0]
    y = (X[:, :2] > 3).astype(float)
    columns = tuple(ek.Column(f"x{at}") for at in range(4))
    features, labels = ek.TrainingFeatures(X, columns), ek.Labels(y=y, n_classes=2)
    probabilities = quick(ensemble).fit(features, labels, ek.Context()).predict(features)
    assert_allclose(probabilities, y, atol=0.1)
