"""Imported XGBoost models against XGBoost's own predictions and contributions."""

import json
import re

import numpy as np
import pytest
import xgboost as xgb
from scipy import sparse

import ensemblekit as ek
from tests.plugins.importers import tables

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:xgboost")

X, Y = tables.matrix()
CLOSE = {"rtol": 2e-5, "atol": 2e-5}
THREE_CLASSES = {"objective": "multi:softprob", "num_class": 3}


def rows(X, y=None, **more):
    return xgb.DMatrix(X, y, feature_types=[*"qqqc"], enable_categorical=True, nthread=1, **more)


def train(data, rounds=8, **parameters):
    return xgb.train({"nthread": 1, "max_depth": 4, **parameters}, data, rounds)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.json"


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        ("any", {}),
        ("any", {"max_cat_to_onehot": 100}),
        ("any", {"booster": "dart", "rate_drop": 0.4}),
        ("any", {"objective": "reg:absoluteerror"}),
        ("any", {"objective": "reg:pseudohubererror"}),
        ("any", {"objective": "reg:quantileerror", "quantile_alpha": 0.8}),
        ("any", {"objective": "reg:quantileerror", "quantile_alpha": [0.45, 0.5, 0.55]}),
        ("positive", {"objective": "reg:squaredlogerror"}),
        ("positive", {"objective": "count:poisson"}),
        ("positive", {"objective": "reg:gamma"}),
        ("positive", {"objective": "reg:tweedie"}),
        ("positive", {"objective": "survival:cox"}),
        ("share", {"objective": "reg:logistic", "base_score": 0.2}),
        (2, {"objective": "binary:logistic", "scale_pos_weight": 3}),
        (2, {"objective": "binary:logitraw", "base_score": 0.2}),
        (4, {"objective": "rank:ndcg"}),
        (3, THREE_CLASSES),
        (3, {**THREE_CLASSES, "num_parallel_tree": 2, "subsample": 0.5}),
    ],
)
def test_predictions_and_contributions_match(kind, parameters, path):
    booster = train(rows(X, tables.target(Y, kind)), **parameters)
    model, new = tables.imported(booster, path), tables.odd_rows()
    for some in (new, new[:9]):  # many rows and a few take different kernels
        np.testing.assert_allclose(
            tables.answers(model, some), booster.predict(rows(some)), **CLOSE
        )
    ours, theirs = tables.contributions(model, new), booster.predict(rows(new), pred_contribs=True)
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), **CLOSE)


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
@pytest.mark.parametrize("objective", ["reg:squarederror", "binary:logistic"])
def test_several_targets(strategy, objective, path):
    data = xgb.DMatrix(X, np.column_stack([Y > 1, Y > 3]))
    booster = train(data, objective=objective, multi_strategy=strategy)
    model = tables.imported(booster, path)
    np.testing.assert_allclose(model.raw_predict(X), booster.predict(data), **CLOSE)
    assert model.predict(X).shape == (len(X), 2)


def test_survival_times(path):
    times = tables.target(Y, "positive")
    data = rows(X, label_lower_bound=times, label_upper_bound=times)
    booster = train(data, objective="survival:aft")
    np.testing.assert_allclose(
        tables.imported(booster, path).predict(X), booster.predict(data), **CLOSE
    )


def test_values_around_a_float32_threshold_take_the_same_branch(path):
    booster = train(xgb.DMatrix(X[:, 2:3], Y), tree_method="exact", gamma=3)  # with pruned nodes
    model = tables.imported(booster, path)
    trees = json.loads(path.read_text())["learner"]["gradient_booster"]["model"]["trees"]
    edges = np.concatenate([tree["split_conditions"] for tree in trees]).astype(np.float32)
    middles = (np.nextafter(edges, -np.inf).astype(float) + edges) / 2
    near = np.r_[edges, middles, np.nextafter(middles, -9), np.nextafter(middles, 9)][:, None]
    for cells in (near, near.astype(np.float32)):
        expected = booster.predict(xgb.DMatrix(cells))
        np.testing.assert_allclose(model.predict(cells), expected, **CLOSE)


def test_named_levels_are_matched_by_value(path):
    frame, y = tables.frame()
    if tuple(map(int, xgb.__version__.split(".")[:2])) < (3, 4):  # it garbles all but ASCII
        train(xgb.DMatrix(frame, y, enable_categorical=True)).save_model(path)
        with pytest.warns(ek.EnsembleKitWarning, match="does not name the levels of town;"):
            ek.import_model(path)
        frame["town"] = frame["town"].cat.rename_categories({"Zürich": "Z", "北京": "B"})
    data = xgb.DMatrix(frame, y, enable_categorical=True)
    booster = train(data)
    model = tables.imported(booster, path)
    plain = frame.astype({"town": object, "zone": float}).iloc[:, ::-1]
    codes = frame.assign(town=frame["town"].cat.codes, zone=frame["zone"].cat.codes)
    for table in (frame, plain, codes.replace(-1, np.nan).to_numpy()):
        np.testing.assert_allclose(model.predict(table), booster.predict(data), **CLOSE)


def test_levels_that_the_file_does_not_name_are_announced(path):
    train(rows(X, Y, feature_names=[*"abcd"])).save_model(path)
    with pytest.warns(ek.EnsembleKitWarning, match="does not name the levels of d"):
        ek.import_model(path)


def test_the_gaps_of_a_sparse_matrix_are_missing(path):
    stored = sparse.csr_matrix(np.nan_to_num(X))
    booster = train(data := xgb.DMatrix(stored, Y))
    found = tables.imported(booster, path).predict(stored)
    np.testing.assert_allclose(found, booster.predict(data), **CLOSE)


def test_an_estimator_stops_at_its_best_round_and_a_booster_does_not(path):
    y, noise = tables.target(Y, 3), np.arange(len(Y)) % 3
    estimator = xgb.XGBClassifier(n_estimators=30, early_stopping_rounds=3, n_jobs=1)
    estimator.fit(X, y, eval_set=[(X, noise)], verbose=False)
    found = tables.imported(estimator, path).predict_proba(X)
    np.testing.assert_allclose(found, estimator.predict_proba(X), **CLOSE)
    found = tables.imported(booster := estimator.get_booster(), path).predict_proba(X)
    np.testing.assert_allclose(found, booster.predict(xgb.DMatrix(X)), **CLOSE)


def test_the_remedy_for_a_binary_file_works_and_keeps_the_best_round(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    estimator = xgb.XGBRegressor(early_stopping_rounds=3, n_jobs=1)
    estimator.fit(X, Y, eval_set=[(X, -Y)], verbose=False).save_model("model.ubj")
    with pytest.raises(ek.ModelFileError, match="UBJSON, is not supported") as refusal:
        ek.import_model("model.ubj")
    exec(re.search(r"xgboost\.Booster.*\)", str(refusal.value))[0], {"xgboost": xgb})
    found = ek.import_model("model.json").predict(X)
    np.testing.assert_allclose(found, estimator.predict(X), **CLOSE)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"booster": "gblinear"}, "the booster 'gblinear' is not supported"),
        ({"objective": "binary:hinge"}, "the objective 'binary:hinge' is not supported"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(parameters, message, path):
    train(xgb.DMatrix(X, Y > 1), **parameters).save_model(path)
    with pytest.raises(ek.ModelFileError, match=message):
        ek.import_model(path)


def test_an_entry_moved_to_the_next_tree_is_refused(path):
    document = json.loads(train(xgb.DMatrix(X, Y)).save_raw("json"))
    first, second, *_ = document["learner"]["gradient_booster"]["model"]["trees"]
    second["split_conditions"].insert(0, first["split_conditions"].pop())
    path.write_text(json.dumps(document))
    with pytest.raises(ek.ModelFileError, match="lists differ in length"):
        ek.import_model(path)
