"""What every shipped spec promises, on real tables and on awkward ones."""

import tomllib

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit.specs import shipped_specs
from tests.benchmarks.workloads import DATA

SPECS = sorted(shipped_specs())
INDEX = DATA / "datasets.toml"
DATA_SETS = tomllib.loads(INDEX.read_text(encoding="utf-8")) if INDEX.exists() else {}

pytestmark = pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning")


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("name", DATA_SETS)
def test_each_spec_fits_saves_loads_and_predicts_on_real_data(name, tmp_path):
    about = DATA_SETS[name]
    table = pl.read_parquet(DATA / about["file"]).sample(600, seed=0)
    train, test = table.head(400), table.tail(200)
    task = "classification" if about["task"] in ("binary", "multiclass") else "regression"
    for spec in SPECS:
        learner = ek.load_spec(spec, {"n_estimators": 3})
        if learner.implied_task() in (task, None):
            model = ek.fit(learner, train, about["target"], task=task)
            model.save(tmp_path / "model.ek")
            answers = model.raw_predict(test)
            assert np.isfinite(answers).all() and np.ptp(answers, axis=0).any(), spec
            assert_array_equal(ek.load(tmp_path / "model.ek").raw_predict(test), answers, spec)


@pytest.mark.parametrize("spec", SPECS)
def test_a_huge_target_in_a_corner_leaves_the_other_rows_as_well_fitted(spec):
    rng = np.random.default_rng(0)
    X = rng.integers(0, 20, (1500, 4)) / 20
    y = 3 * X[:, 0] + np.sin(6 * X[:, 1]) + X[:, 2] * X[:, 3] + 0.1 * rng.normal(size=len(X))
    plain = ek.fit(spec, X[:1000], y[:1000])
    spoilt = ek.fit(spec, np.vstack([X[:1000], [2, 2, 2, 2]]), np.append(y[:1000], 2e6))
    assert rmse(spoilt, X[1000:], y[1000:]) < 1.25 * rmse(plain, X[1000:], y[1000:])


@pytest.mark.parametrize("spec", SPECS)
def test_thirty_rows_teach_something(spec):
    X = np.random.default_rng(0).normal(size=(230, 3))
    assert rmse(ek.fit(spec, X[:30], X[:30, 0]), X[30:], X[30:, 0]) < 0.7


@pytest.mark.parametrize("spec", SPECS)
@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e9)])
def test_the_targets_unit_does_not_matter(spec, scale, shift):
    X = np.random.default_rng(0).integers(0, 2, (100, 2)) * [1, 1e-8] + [20240115, 0]
    y = (X[:, 0] - 20240115) + X[:, 1] * 2e8
    predicted = ek.fit(spec, X, y * scale + shift, task="regression").predict(X)
    assert np.abs((predicted - shift) / scale - y).max() < 0.05


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_one_row_of_an_array_with_categories_is_predicted_as_in_a_batch(dtype):
    rng = np.random.default_rng(0)
    levels = rng.choice([7, 0, -3, 0.1, 12345678, np.nan], 300)
    X = np.column_stack([rng.normal(size=300), levels]).astype(dtype)
    y = X[:, 0] + np.nan_to_num(levels % 5, nan=9)
    model = ek.fit({"type": "xgb", "n_estimators": 10}, X, y, categorical=[1])
    X[:5, 1] = 99  # never seen
    before = X.copy()
    one_by_one = [model.predict(X[row : row + 1])[0] for row in range(60)]
    assert one_by_one == model.predict(X)[:60].tolist()
    np.testing.assert_array_equal(X, before)


def test_measurements_are_not_taken_for_classes():
    X = np.random.default_rng(0).random((300, 2))
    with pytest.raises(ek.DataError, match='task="regression"'):
        ek.fit({"type": "tree", "criterion": "entropy"}, X, X[:, 0])


def test_a_trees_setting_given_to_the_ensemble_is_pointed_to_its_place():
    with pytest.raises(ek.SpecError, match=r"did you mean learner\.max_depth"):
        ek.load_spec("auto", {"max_depth": 4})
