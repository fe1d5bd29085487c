import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import XGB, Conformal, Tree


def fanning_out(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, 2))
    return X, X[:, 1] + X[:, 0] * rng.standard_t(3, n_rows)


def covered(model, X, y, coverage):
    lower, upper = model.predict_interval(X, coverage)
    return (lower <= y) & (y <= upper)


@pytest.mark.parametrize("spread", [None, Tree(max_depth=2)])
def test_coverage_is_exact_on_average_even_for_few_rows_and_an_overfitted_model(spread):
    """Nineteen held-out rows give exactly 0.5 and 0.9. Their plain quantile would give 0.86."""
    learner, shares = Conformal(learner=Tree(), spread=spread), []
    for seed in range(300):
        X, y = fanning_out(295, seed)
        model = ek.fit(learner, X[:95], y[:95], seed=seed)
        shares.append([covered(model, X[95:], y[95:], it).mean() for it in (0.5, 0.9)])
    assert model.facts["calibration_rows"] == 19
    assert_allclose(np.mean(shares, axis=0), [0.5, 0.9], atol=0.015)


def test_a_spread_evens_out_the_coverage(tmp_path):
    (X, y), (X_new, y_new) = fanning_out(8000, 0), fanning_out(8000, 1)
    small, noisy = XGB(learner=Tree(max_depth=2), n_estimators=40), X_new[:, 0] > 0.7
    assert covered(ek.fit(Conformal(learner=small), X, y), X_new, y_new, 0.9)[noisy].mean() < 0.82
    model = ek.fit(Conformal(learner=small, spread=small), X, y)
    assert covered(model, X_new, y_new, 0.9)[noisy].mean() == pytest.approx(0.9, abs=0.025)
    model.save(tmp_path / "model.ek")
    assert_array_equal(
        ek.load(tmp_path / "model.ek").predict_interval(X), model.predict_interval(X)
    )


def test_copies_of_a_row_stay_in_one_group():
    (X, y), new = fanning_out(2000, 0), fanning_out(4000, 1)
    X, y, groups = (it.repeat(4, axis=0) for it in (X, y, np.arange(2000)))
    model = ek.fit(Conformal(learner=Tree()), X, y, group=groups)
    assert covered(model, *new, 0.9).mean() == pytest.approx(0.9, abs=0.04)


def test_each_output_has_its_own_interval():
    X, y = fanning_out(500, 0)
    model = ek.fit(Conformal(learner=Tree(max_depth=2)), X, np.column_stack([y, 10 * y]))
    lower, upper = model.predict_interval(X)
    assert_allclose((upper - lower)[:, 1], 10 * (upper - lower)[:, 0])
    assert model.predict_interval(X[:0])[0].shape == (0, 2)


@pytest.mark.parametrize("loss", ["poisson", "gamma", "tweedie", "proportion"])
def test_bounds_stay_within_what_a_target_can_be(loss, tmp_path):
    X = fanning_out(3000, 0)[0]
    y = np.random.default_rng(1).beta(0.2 + X[:, 0], 1.2 - X[:, 0]).clip(1e-9)
    ek.fit(Conformal(learner=XGB(loss=loss)), X[:2000], y[:2000]).save(tmp_path / "model.ek")
    model = ek.load(tmp_path / "model.ek")
    lower, upper = model.predict_interval(X)
    assert lower.min() == 0
    assert (upper.max() == 1) == (loss == "proportion")
    assert covered(model, X[2000:], y[2000:], 0.9).mean() == pytest.approx(0.9, abs=0.04)


def test_counts_are_covered_alike_at_any_exposure():
    rng = np.random.default_rng(0)
    X, exposure = rng.random((8000, 1)), rng.choice([1.0, 50.0], 8000)
    y = rng.poisson(exposure * (20 + 20 * X[:, 0]))
    learner = Conformal(learner=XGB(loss="poisson", learner=Tree(max_depth=2)))
    model = ek.fit(learner, X[:4000], y[:4000], exposure=exposure[:4000])
    lower, upper = model.predict_interval(X, exposure=exposure)
    for size in (1, 50):
        share = ((lower <= y) & (y <= upper))[4000:][exposure[4000:] == size].mean()
        assert share == pytest.approx(0.9, abs=0.04)


def test_what_cannot_be_promised_is_refused():
    X, y = fanning_out(50, 0)
    model = ek.fit(Conformal(learner=Tree()), X, y)
    with pytest.raises(ek.DataError, match="needs 99 held-out rows, but the fit had 10"):
        model.predict_interval(X, 0.99)
    with pytest.raises(ek.SpecError, match="below 1"):
        model.predict_interval(X, 90)
    with pytest.raises(ek.EnsembleKitError, match="conformal"):
        ek.fit(Tree(), X, y).predict_interval(X)
    with pytest.raises(ek.SpecError, match="calibrated for classes"):
        Conformal(learner=XGB(loss="logistic"))
