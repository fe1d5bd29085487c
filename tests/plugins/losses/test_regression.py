import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from sklearn import ensemble, metrics

import ensemblekit as ek
from ensemblekit_plugins import (
    XGB,
    Absolute,
    Gamma,
    GradientBoosting,
    Huber,
    Normal,
    Poisson,
    Quantile,
    Squared,
    Tree,
    Tweedie,
)
from ensemblekit_plugins.losses.selection import leaf_quantiles
from tests.plugins.ensemble_parts import few_valued, some_weights

X, Y, _ = few_valued("regression")
AMOUNTS = np.exp(Y / 4)
LOG_LINK = [(Poisson(), 1), (Tweedie(power=1.3), 1.3), (Gamma(), 2)]


@settings(deadline=None, derandomize=True, max_examples=200)
@given(
    rows=st.lists(st.tuples(st.integers(-9, 9), st.integers(0, 2), st.integers(0, 3)), min_size=1),
    level=st.sampled_from([0.01, 0.25, 0.5, 0.75, 0.99]),
    is_weighted=st.booleans(),
)
def test_leaf_quantiles_match_numpy_on_repeated_rows(rows, level, is_weighted):
    y, leaf, repeats = np.array(rows).T
    repeats = repeats if is_weighted else np.ones_like(repeats)
    weights = 1.0 * repeats if is_weighted else None
    leaves = ek.Leaves(of_row=leaf.astype(np.int32), count=3, column=0, weights=weights)
    held = [np.repeat(y, repeats * (leaf == at)) for at in range(3)]
    expected = [
        np.quantile(it, level, method="averaged_inverted_cdf") if len(it) else 0 for it in held
    ]
    assert_allclose(leaf_quantiles(y + 1.0, np.ones(len(y)), leaves, level), expected)


@pytest.mark.parametrize("booster", [GradientBoosting, XGB])
def test_quantiles_cover_their_share_and_never_cross(booster):
    levels = [0.1, 0.5, 0.51, 0.9]
    learner = booster(loss=Quantile(alpha=levels), learner=Tree(max_depth=3), n_estimators=60)
    model = ek.fit(learner, *few_valued("regression", 4000)[:2])
    X, y, _ = few_valued("regression", 4000, seed=1)
    predictions = model.predict(X)
    assert model.outputs == ("q0.1", "q0.5", "q0.51", "q0.9")
    assert (np.diff(predictions) >= 0).all()
    assert_allclose((y[:, None] <= predictions).mean(axis=0), levels, atol=0.04)
    each = [metrics.mean_pinball_loss(y, predictions[:, at], alpha=levels[at]) for at in range(4)]
    assert model.evaluate(X, y) == {"pinball": pytest.approx(np.mean(each))}


@pytest.mark.parametrize("alpha", [[], [0.9, 0.1], [0.5, 0.5], [0.1, 1.0], 0])
def test_bad_levels_are_refused(alpha):
    with pytest.raises(ek.SpecError, match="alpha: must"):
        Quantile(alpha=alpha)


@pytest.mark.parametrize("loss", [Absolute(), Huber()])
def test_outliers_do_not_sway_a_robust_loss(loss):
    spoilt = np.where(np.arange(len(Y)) % 50, Y, 1e6)
    predictions = ek.fit(GradientBoosting(loss=loss), X, spoilt).predict(X)
    assert np.median(np.abs(predictions - Y)) < 1.2


def test_huber_with_a_wide_delta_is_the_squared_loss():
    fits = (
        GradientBoosting(loss=it, learning_rate=1, n_estimators=1)
        for it in (Huber(delta=99), Squared())
    )
    assert_allclose(*(ek.fit(learner, X, Y).predict(X) for learner in fits))


@pytest.mark.parametrize("loss", [Absolute(), Huber(), Quantile(alpha=0.8), Normal(), Gamma()])
@pytest.mark.parametrize("scale", [2.0**-30, 2.0**30])
def test_a_rescaled_target_gives_the_same_fit_rescaled(loss, scale):
    learner = XGB(loss=loss, n_estimators=5, learner=Tree(max_depth=2))
    plain, rescaled = (ek.fit(learner, X, AMOUNTS * it).predict(X) for it in (1, scale))
    assert_allclose(rescaled / scale, plain, rtol=1e-5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("loss", ["absolute", "huber", "quantile", "normal", "poisson", "tweedie"])
@pytest.mark.parametrize("value", [0.0, 7.0])
def test_a_constant_target_gives_a_constant_model(loss, value):
    for booster in (GradientBoosting, XGB):
        predictions = ek.fit(booster(loss=loss), X[:30], np.full(30, value)).raw_predict(X)
        assert_allclose(predictions[:, 0], value, atol=1e-9)


@pytest.mark.parametrize("loss", ["squared", "absolute", "quantile", "poisson", "gamma"])
def test_several_outputs_are_each_fitted_as_if_alone(loss):
    learner, both = XGB(loss=loss, n_estimators=4), np.column_stack([AMOUNTS, 1 / AMOUNTS])
    model = ek.fit(learner, X, both)
    assert_allclose(model.predict(X).T, [ek.fit(learner, X, y).predict(X) for y in both.T])
    assert model.evaluate(X, both)["r2"] > 0


@pytest.mark.parametrize(("loss", "name"), [(Poisson(), "poisson"), (Gamma(), "gamma")])
def test_log_link_models_match_scikit_learn(loss, name):
    tree, y = Tree(max_depth=3, min_samples_leaf=20), AMOUNTS**0.3  # no step reaches max_step
    ours = ek.fit(XGB(loss=loss, learner=tree, n_estimators=10, reg_lambda=0), X, y)
    peer = ensemble.HistGradientBoostingRegressor(loss=name, max_depth=3, max_iter=10)
    assert_allclose(ours.predict(X), peer.fit(X, y).predict(X), rtol=1e-4)


@pytest.mark.parametrize(("loss", "power"), LOG_LINK)
def test_the_deviance_and_the_start_with_exposure(loss, power):
    model = ek.fit(XGB(loss=loss, n_estimators=3), X, AMOUNTS)
    expected = metrics.mean_tweedie_deviance(AMOUNTS, model.predict(X), power=power)
    assert model.evaluate(X, AMOUNTS)["deviance"] == pytest.approx(expected)
    labels = ek.Labels(y=AMOUNTS, weights=some_weights(), offset=X[:, 3] / 4)
    assert_allclose(loss.start(labels), ek.Loss.start(loss, labels), atol=1e-7)


@pytest.mark.parametrize("booster", [GradientBoosting, XGB])
def test_one_huge_count_does_not_blow_up(booster):
    counts = np.where(np.arange(len(Y)) == 0, 1e7, Y > 8)
    predictions = ek.fit(booster(loss="poisson", learning_rate=1), X, counts).predict(X)
    assert predictions.max() < 2e7


@pytest.mark.parametrize(
    ("loss", "y", "message"),
    [
        ("poisson", [1, -1, 2], "negative in 1 of 3 rows"),
        ("gamma", [1, 0, 0], 'zero in 2 of 3 rows.*"tweedie"'),
        ("normal", np.ones((3, 2)), "y has 2 columns"),
    ],
)
def test_targets_that_a_loss_cannot_score_are_refused(loss, y, message):
    with pytest.raises(ek.DataError, match=message):
        ek.fit(XGB(loss=loss), X[:3], y)


def test_normal_finds_the_mean_and_the_spread():
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (8000, 2)).astype(float)
    means, stds = 1e9 + 50 * X[:, 0], 10 + 20 * X[:, 1]
    y = rng.normal(means, stds)
    model = ek.fit(XGB(loss="normal"), X, y)
    assert_allclose(model.predict(X), np.column_stack([means, stds]), atol=1.5, rtol=0)
    nll = -stats.norm.logpdf(y, *model.predict(X).T).mean()
    assert model.evaluate(X, y)["nll"] == pytest.approx(nll)


def test_a_continued_model_keeps_the_scale_that_it_settled_on():
    learner = XGB(loss="normal", n_estimators=3)
    first = ek.fit(learner, X, Y)
    continued = ek.fit(learner, X, Y * 2, init_model=first)
    assert_array_equal(list(continued.staged_predict(X))[2], list(first.staged_predict(X))[2])


@pytest.mark.parametrize("spec", ["xgb", "gbdt"])
def test_normal_is_not_overconfident_on_a_small_table(spec):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3400, 8))
    y = rng.normal(2 * X[:, 0], 1)
    model = ek.fit(ek.load_spec(spec, {"loss": "normal"}), X[:400], y[:400])
    means, stds = model.predict(X[400:]).T
    assert np.mean(np.abs(y[400:] - means) < 1.645 * stds) == pytest.approx(0.9, abs=0.08)


def test_normal_keeps_every_row_and_round_on_request():
    model = ek.fit(XGB(loss="normal", n_estimators=40, validation_fraction=0), X, Y)
    assert len(list(model.staged_predict(X))) == 40
    with pytest.raises(ek.SpecError, match="validation_fraction: leaves no rows"):
        XGB(validation_fraction=0, early_stopping_rounds=5)
