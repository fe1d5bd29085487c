import datetime as dt

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ensemblekit as ek
from ensemblekit_plugins import Auto, Blend, Crosses, Tree

QUICK = Auto(n_estimators=100, learning_rate=0.15, validation_rows=100)
CROSSING = Auto(n_estimators=100, learning_rate=0.15, derivers=(Crosses(min_rows=1),))


def rmse(y, predictions):
    return np.sqrt(np.mean((y - predictions) ** 2))


def table(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 4))
    return X, 2 * X[:, 0] + np.sin(3 * X[:, 1]) + rng.normal(size=n_rows) / 2


def diagonal(n_rows, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, 4))
    return X, np.sign(X[:, 0] - X[:, 1]) + np.pi


def names(codes):
    return [f"k{code}" for code in codes]


def test_it_is_the_default_and_says_what_it_chose():
    X, y = table(300)
    model = ek.fit(X=X, y=y)
    assert model.learner == Auto()
    (booster,) = model.facts["boosters"]
    assert booster["n_estimators"] == len(model.predictor.inner())
    X_test, y_test = table(1000, 1)
    assert rmse(y_test, model.predict(X_test)) < 0.8
    assert rmse(y_test, ek.fit(booster, X, y).predict(X_test)) < 0.8


@pytest.mark.parametrize("spec", ["auto", "best"])
def test_thirty_rows_teach_something(spec):
    (X, y), (X_test, y_test) = table(30), table(500, 1)
    model = ek.fit(ek.load_spec(spec, {"n_estimators": 200}), X, y > 0)
    assert np.mean(model.predict(X_test) == (y_test > 0)) > 0.75


@pytest.mark.parametrize(
    ("y", "task"), [(["a"] * 9, None), ([2.5] * 9, "regression"), ([2.5], "regression")]
)
def test_nothing_to_learn_gives_a_constant(y, task):
    X = table(len(y))[0]
    assert ek.fit("auto", X, y, task=task).predict(X).tolist() == y


def test_many_classes_with_a_class_of_one_row():
    (X, y), (X_test, y_test) = table(600), table(600, 1)
    classes = np.digitize(y, [-1, 1])
    classes[0] = 3
    model = ek.fit(QUICK, X, classes, task="classification")
    assert model.facts["validation_loss"] < 0.6
    assert model.evaluate(X_test, np.digitize(y_test, [-1, 1]))["log_loss"] < 0.6


def test_outputs_of_different_scales_and_several_labels():
    X, _ = table(500)
    y = X[:, :2] * [1, 1000]
    assert (rmse(X[:, :2], ek.fit(QUICK, X, y).predict(X) / [1, 1000])) < 0.2
    model = ek.fit(QUICK, X, X[:, :3] > 0, task="classification")
    assert np.mean(model.predict(X) == (X[:, :3] > 0)) > 0.97


@pytest.mark.parametrize("scale", [2.0**-390, 2.0**-30, 2.0**30, 2.0**390])
def test_the_targets_units_do_not_matter(scale, tmp_path):
    X, y = table(300)
    ek.fit(QUICK, X, y * scale, task="regression").save(tmp_path / "model.ek")
    model, plain = ek.load(tmp_path / "model.ek"), ek.fit(QUICK, X, y)
    assert_allclose(model.predict(X) / scale, plain.predict(X))
    assert model.feature_importances == pytest.approx(plain.feature_importances)


def test_callbacks_follow_the_final_fit_and_may_stop_it():
    (X, y), seen = table(300), []
    whole = ek.fit(QUICK, X, y, callbacks=seen.append)
    assert [it.number for it in seen] == [*range(1, len(whole.predictor.inner()) + 1)]
    cut = ek.fit(QUICK, X, y, callbacks=lambda finished: finished.number == 7)
    assert cut.facts["boosters"][0]["n_estimators"] == 7
    assert_array_equal(cut.predict(X), [*whole.staged_predict(X)][6])


@pytest.mark.parametrize("seed", range(3))
def test_a_wild_target_in_a_corner_of_its_own_spoils_no_other_row(seed):
    (X, y), (X_test, y_test) = table(600, seed), table(600, 9)
    is_wild = np.arange(600) == 0
    X[:, 3], X_test[:, 3] = is_wild, 0
    tame, wild = (ek.fit("auto", X, it).predict(X_test) for it in (y, y + 1e6 * is_wild))
    assert rmse(y_test, wild) < 1.2 * rmse(y_test, tame)


def test_rows_of_weight_zero_have_no_say():
    X, y = diagonal(400)
    weights = np.arange(400) % 4
    fits = [
        ek.fit(CROSSING, X, it, sample_weight=weights, task="regression")
        for it in (y, np.where(weights, y, 99))
    ]
    assert_array_equal(fits[0].predict(X), fits[1].predict(X))


@pytest.mark.parametrize("spec", ["auto", "best"])
def test_counts_with_an_exposure(spec):
    rng = np.random.default_rng(0)
    X, exposure = rng.normal(size=(1500, 2)), rng.uniform(1, 9, 1500)
    rates = np.where(X[:, 0] > 0, 3.0, 1.0)
    learner = ek.load_spec(spec, {"loss": "poisson", "n_estimators": 100, "validation_rows": 1})
    model = ek.fit(learner, X, rng.poisson(rates * exposure), exposure=exposure)
    assert rmse(rates, model.predict(X, exposure=np.ones(1500))) < 0.25


@pytest.mark.parametrize("loss", ["absolute", "huber", "normal"])
def test_other_losses(loss):
    (X, y), (X_test, y_test) = table(400), table(400, 1)
    model = ek.fit(Auto(loss=loss, n_estimators=200, validation_rows=1), X, y)
    assert rmse(y_test, model.raw_predict(X_test)[:, 0]) < 1.0


def test_a_validation_set_sets_the_rounds_and_is_not_learned():
    (X, y), (X_held, y_held) = table(400), table(200, 1)
    agreeing, contrary = (ek.fit(QUICK, X, y, eval_set=(X_held, it)) for it in (y_held, -y_held))
    n_rounds = len(contrary.predictor.inner())
    assert n_rounds <= 10 < len(agreeing.predictor.inner())
    assert_array_equal(contrary.predict(X), [*agreeing.staged_predict(X)][n_rounds - 1])


def test_groups_are_held_out_whole():
    rng = np.random.default_rng(0)
    group = np.repeat(np.arange(60), 10)
    X, y = rng.normal(size=(60, 3))[group], rng.normal(size=60)[group]
    apart, whole = (ek.fit(QUICK, X, y, group=it).facts for it in (None, group))
    assert whole["validation_loss"] > 10 * apart["validation_loss"]


def test_a_difference_is_found_saved_and_credited_to_its_sources(tmp_path):
    (X, y), (X_test, y_test) = diagonal(600), diagonal(600, 1)
    model = ek.fit(CROSSING, X, y, task="regression")
    assert {"x0 - x1", "x1 - x0"} & set(model.facts["derived_columns"])
    assert rmse(y_test, model.predict(X_test)) < 0.2
    assert_allclose([*model.feature_importances.values()], [0.5, 0.5, 0, 0], atol=0.06)
    assert " - x" in model.describe(0) + model.describe(1) + model.describe(2)
    model.save(tmp_path / "model.ek")
    assert_array_equal(ek.load(tmp_path / "model.ek").predict(X_test), model.predict(X_test))
    assert_array_equal(model.predict(X_test[:1]), model.predict(X_test)[:1])


def test_threads_and_sparsity_change_nothing():
    X, y = diagonal(500)
    X[:, 2:] *= X[:, 2:] > 1
    expected = ek.fit(CROSSING, X, y, task="regression", threads=1).predict(X)
    model = ek.fit(CROSSING, sparse.csr_array(X), y, task="regression", threads=3)
    assert model.facts["derived_columns"]
    assert_array_equal(model.predict(sparse.csr_array(X)), expected)


def test_derived_columns_cannot_evade_a_constraint():
    X, y = diagonal(500)
    tree = Tree(monotone_constraints={"x2": 1})
    learner = Auto(n_estimators=60, learner=tree, derivers=CROSSING.derivers)
    model = ek.fit(learner, X, y + X[:, 0] * X[:, 2])
    assert model.facts["derived_columns"]
    assert (model.predict(X + np.array([0, 0, 0.5, 0])) >= model.predict(X)).all()


def test_weekdays_carry_into_the_future():
    days = [dt.date(2020, 1, 1) + dt.timedelta(number) for number in range(500)]
    is_weekend = np.array([day.weekday() >= 5 for day in days])
    model = ek.fit(QUICK, {"day": days[:400]}, is_weekend[:400])
    assert_array_equal(model.predict({"day": days[400:]}), is_weekend[400:])


def test_a_category_of_thousands_of_levels_is_learned():
    rng = np.random.default_rng(0)
    codes, effects = rng.integers(2000, size=16_000), rng.normal(size=2000)
    model = ek.fit(QUICK, {"shop": names(codes)}, effects[codes] + rng.normal(size=16_000) / 2)
    assert rmse(effects, model.predict({"shop": names(range(2000))})) < 0.4


@pytest.mark.parametrize("spec", ["auto", "best"])
def test_a_random_category_neither_flatters_validation_nor_harms_the_test(spec):
    X, y = table(12_000)
    plain = {"a": X[:, 0], "b": X[:, 1]}
    noisy = plain | {"noise": np.array(names(np.random.default_rng(1).integers(3000, size=12_000)))}
    learner = ek.load_spec(spec, {"n_estimators": 160, "validation_rows": 1})
    results = []
    for columns in (plain, noisy):
        model = ek.fit(learner, {name: it[:6000] for name, it in columns.items()}, y[:6000])
        predictions = model.predict({name: it[6000:] for name, it in columns.items()})
        results.append((model.facts["validation_loss"], rmse(y[6000:], predictions)))
    (validation, test), (noisy_validation, noisy_test) = results
    assert noisy_validation > 0.99 * validation
    assert noisy_test < 1.01 * test


def test_a_blend_prefers_the_member_that_fits_and_keeps_each_ones_columns():
    (X, y), (X_test, y_test) = diagonal(600), diagonal(600, 1)
    y, y_test = y + np.sign(X[:, 2] * X[:, 3]), y_test + np.sign(X_test[:, 2] * X_test[:, 3])
    members = [
        Auto(learning_rate=0.15, learner=Tree(max_depth=1), derivers=derivers)
        for derivers in ([Crosses(min_rows=1, operators=[it])] for it in "-*")
    ]
    useless = Auto(learning_rate=1e-6, derivers=())
    model = ek.fit(Blend(members=[useless, *members], n_estimators=60), X, y, task="regression")
    assert [it["learning_rate"] for it in model.facts["boosters"]] == [0.15, 0.15]
    assert rmse(y_test, model.predict(X_test)) < 0.9


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Blend(members=()), "members: is empty"),
        (lambda: Blend(members=[Auto(loss="poisson")]), "members.0.loss: is shared"),
        (lambda: Auto(learner="xgb"), "learner"),
        (lambda: Auto(loss="poisson", class_weight="balanced"), "class_weight"),
    ],
)
def test_what_cannot_work_is_refused(build, message):
    with pytest.raises(ek.SpecError, match=message):
        build()
