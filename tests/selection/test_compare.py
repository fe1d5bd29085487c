"""Cross-validation against plain fits of the same rows."""

import json

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics

import ensemblekit as ek

SMALL = {"type": "xgb", "n_estimators": 4, "learner": {"type": "tree", "max_depth": 2}}
TREE = {"type": "tree", "max_depth": 2}


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    return pl.DataFrame(
        {
            "x": x,
            "town": rng.choice([f"t{at}" for at in range(25)], 120),
            "shop": np.arange(120) // 6,
            "day": rng.permutation(120) // 2,
            "w": rng.integers(1, 4, 120),
            "y": np.where(x + rng.normal(size=120) > 0.8, "yes", "no"),
        }
    )


def test_each_fold_is_a_plain_fit_of_its_training_rows(table):
    specs = {"boosted": SMALL | {"early_stopping_rounds": 2}, "tree": TREE}
    found = ek.compare(specs, table, "y", folds=3, sample_weight="w", seed=3)
    for name, spec in specs.items():
        for fold in range(3):
            held = found.fold == fold
            model = ek.fit(spec, table.filter(~held), "y", sample_weight="w", seed=3)
            rows = table.filter(held)
            assert_array_equal(found[name].predictions[held], model.predict_proba(rows))
            auc = metrics.roc_auc_score(
                rows["y"] == "yes", model.predict_proba(rows)[:, 1], sample_weight=rows["w"]
            )
            assert found[name].scores["auc"][fold] == pytest.approx(auc)
    assert found.best == min(specs, key=lambda name: found[name].scores["log_loss"].mean())
    assert np.ptp(np.bincount(found.fold, table["y"] == "yes")) <= 1


def test_groups_stay_whole_and_are_no_feature(table):
    found = ek.compare([TREE], table, "y", group="shop", folds=4)
    assert all(len(set(rows)) == 1 for rows in found.fold.reshape(-1, 6))
    held = found.fold == 0
    model = ek.fit(TREE, table.filter(~held), "y", ignore="shop")
    assert_array_equal(found["tree"].predictions[held], model.predict_proba(table.filter(held)))


@pytest.mark.parametrize("as_text", [False, True])
def test_by_time_trains_only_on_the_past(table, as_text):
    days = table["day"].to_numpy()
    if as_text:
        table = table.with_columns(pl.col("day").cast(pl.Date).dt.strftime("%d %b %Y"))
    found = ek.compare([TREE], table, "y", by_time="day", ignore="day", folds=3)
    assert_array_equal(found.fold, days // 15 - 1)
    model = ek.fit(TREE, table.filter(days < 30), "y", ignore="day")
    held = found.fold == 1
    assert_array_equal(found["tree"].predictions[held], model.predict_proba(table.filter(held)))
    assert_array_equal(found.out_of_fold()["tree_prediction"].is_null(), days < 15)


def test_a_class_that_a_fold_never_trained_on_gets_no_probability():
    y = ["a"] + ["b"] * 10 + ["c"] * 10
    found = ek.compare([TREE], np.arange(21.0), y, folds=2)
    assert_allclose(found["tree"].predictions[[0, 20]], [[0, 1, 0], [0, 0, 1]])


def test_an_undefined_score_is_left_out_of_the_mean_and_null_in_json():
    found = ek.compare([TREE], np.arange(30.0), [0] * 28 + [1] * 2, folds=3)
    auc = json.loads(json.dumps(found.to_dict(), allow_nan=False))["specs"]["tree"]["metrics"][
        "auc"
    ]
    assert auc["folds"].count(None) == 1
    assert auc["mean"] == np.mean([it for it in auc["folds"] if it is not None])


def test_only_a_metric_that_means_the_same_for_all_decides(table):
    poisson, gamma = (SMALL | {"loss": loss} for loss in ("poisson", "gamma"))
    assert ek.compare([poisson, poisson], table, "w", folds=2).metric == "deviance"
    found = ek.compare([poisson, gamma], table, "w", folds=2)
    assert (found.metric, [*found.results]) == ("rmse", ["xgb", "xgb (2)"])
    with pytest.raises(ek.SpecError, match="differs from loss to loss"):
        ek.compare([poisson, gamma], table, "w", metric="deviance")


def test_specs_share_a_target_and_keep_their_own_columns(table):
    blind = {"model": TREE, "data": {"target": "y", "ignore": ["x"]}}
    found = ek.compare({"blind": blind, "all": TREE}, table, metric="auc", folds=3)
    assert found.best == "all"
    with pytest.raises(ek.SpecError, match="target: is 'y' in a but 'x' in b"):
        ek.compare({"a": blind, "b": {"model": TREE, "data": {"target": "x"}}}, table)


def test_several_outputs_are_named(table):
    found = ek.compare(SMALL | {"loss": "normal"}, table, "x", folds=2)
    assert found.out_of_fold().columns == ["fold", "xgb_prediction_mean", "xgb_prediction_std"]
    assert found.metric == "nll"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"folds": 1}, "folds: must be at least 2"),
        ({"folds": 30, "group": "shop"}, "too few different groups for 30; use 20"),
        ({"metric": "rmse"}, "rmse is for regression"),
        ({"metric": "acuracy"}, "did you mean accuracy"),
        ({"by_time": "town"}, "holds categories"),
        ({"by_time": "dya"}, "by_time: .* did you mean day"),
        ({"offset": "x"}, "tree: offset: this Tree would ignore it"),
    ],
)
def test_mistakes(table, arguments, message):
    with pytest.raises(ek.EnsembleKitError, match=message):
        ek.compare([TREE], table, "y", **arguments)
