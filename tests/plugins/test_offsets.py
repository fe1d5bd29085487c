"""Offsets and exposure, from the fit to the command line."""

import io
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import mean_poisson_deviance

import ensemblekit as ek
from ensemblekit import cli
from ensemblekit_plugins import XGB, AdaBoost, Bagging, Dart, GradientBoosting, Tree

CLAIMS = Path(__file__).parents[3] / "shared" / "data" / "motor_claims.parquet"
RNG = np.random.default_rng(0)
POLICIES = pl.DataFrame({"urban": np.arange(4000) % 2, "years": RNG.uniform(0.1, 3, 4000)})
RATES = 1 + 2 * POLICIES["urban"].to_numpy()
POLICIES = POLICIES.with_columns(claims=RNG.poisson(RATES * POLICIES["years"].to_numpy()))
QUICK = {"loss": "poisson", "n_estimators": 15, "learning_rate": 0.5}


@pytest.mark.parametrize(
    "learner",
    [
        XGB(**QUICK, early_stopping_rounds=5),
        Dart(**QUICK),
        GradientBoosting(**QUICK, learner=XGB(n_estimators=3)),
        Bagging(learner=XGB(**QUICK, early_stopping_rounds=5), n_estimators=3),
        Bagging(learner=XGB(**QUICK), n_estimators=3, combiner="median"),
    ],
    ids=lambda learner: type(learner).__name__,
)
def test_exposure_multiplies_the_rate_and_cannot_be_left_out(learner, tmp_path):
    ek.fit(learner, POLICIES, "claims", exposure="years").save(tmp_path / "model.ek")
    model, years = ek.load(tmp_path / "model.ek"), POLICIES["years"].to_numpy()
    assert_allclose(model.predict(POLICIES), RATES * years, rtol=0.1)
    assert_allclose(model.predict(POLICIES, exposure=2 * years), 2 * model.predict(POLICIES))
    assert_allclose(list(model.staged_predict(POLICIES))[-1], model.predict(POLICIES))
    for rows in (POLICIES.drop("years"), {"urban": 1}, np.ones((1, 1))):
        with pytest.raises(ek.DataError, match="lacks the model's exposure"):
            model.predict(rows)


@pytest.mark.parametrize("loss", ["squared", "huber", {"type": "quantile", "alpha": [0.2, 0.8]}])
def test_an_offset_is_as_if_subtracted_from_the_target(loss):
    X, (y, offset) = RNG.normal(size=(200, 2)), RNG.integers(0, 999, (2, 200)) / 8
    learner = XGB(loss=loss, n_estimators=1)
    shifted = ek.fit(learner, X, y + offset, offset=offset).raw_predict(X, offset=offset)
    assert_allclose(shifted - offset[:, None], ek.fit(learner, X, y).raw_predict(X), atol=1e-9)


def test_what_would_misread_an_offset_is_refused():
    for learner in (XGB(), XGB(loss="absolute"), Bagging(), AdaBoost()):
        with pytest.raises(ek.SpecError, match=r"exposure: .* loss to poisson"):
            ek.fit(learner, POLICIES, "claims", exposure="years", task="regression")
    with pytest.raises(ek.DataError, match="offset: it would move the std"):
        ek.fit(XGB(loss="normal"), POLICIES, "claims", offset="years")
    with pytest.raises(ek.DataError, match="offset has 2 columns"):
        ek.fit(XGB(loss="squared"), POLICIES, "claims", offset=np.ones((4000, 2)))
    model = ek.fit(XGB(loss="squared", n_estimators=1), POLICIES, "claims", offset="years")
    with pytest.raises(ek.DataError, match="not an exposure"):
        model.predict(POLICIES, exposure="years")


def test_the_command_line_remembers_the_exposure(tmp_path, monkeypatch, capfd):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            cli.main(line.split())
        return stop.value.code, *capfd.readouterr()

    monkeypatch.chdir(tmp_path)
    POLICIES.write_csv("all.csv")
    POLICIES.drop("years").write_csv("bare.csv")
    assert not run(
        "fit all.csv --target claims --exposure years --spec xgb --set loss=poisson -o m"
    )[0]
    written = pl.read_csv(io.StringIO(run("predict m all.csv")[1]))
    assert_allclose(written["prediction"], RATES * POLICIES["years"].to_numpy(), rtol=0.1)
    assert "deviance" in run("evaluate m all.csv")[1]
    code, _, message = run("predict m bare.csv")
    assert code
    assert "years" in message


@pytest.mark.skipif(not CLAIMS.exists(), reason="needs the motor_claims data")
def test_a_frequency_model_of_real_motor_claims():
    table = pl.read_parquet(CLAIMS).sample(fraction=1, shuffle=True, seed=0)
    train, test = table[:120_000], table[120_000:]
    tree = Tree(max_depth=3, min_samples_leaf=100, monotone_constraints={"bm": 1})
    model = ek.fit(XGB(loss="poisson", learner=tree), train, "nclaims", exposure="exposure")
    flat = test["exposure"] * train["nclaims"].sum() / train["exposure"].sum()
    assert model.evaluate(test)["deviance"] < 0.975 * mean_poisson_deviance(test["nclaims"], flat)
    assert model.predict(train).sum() == pytest.approx(train["nclaims"].sum(), rel=0.005)
    ladder = np.array([model.predict(test[:2000].with_columns(bm=level)) for level in range(23)])
    assert (np.diff(ladder, axis=0) >= 0).all()
    assert (ladder[-1] > ladder[0]).all()
