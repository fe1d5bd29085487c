"""Imported LightGBM models against LightGBM's own predictions and contributions."""

import lightgbm as lgb
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import ensemblekit as ek
from tests.plugins.importers import tables

X, Y = tables.matrix()
CLOSE = {"rtol": 1e-10, "atol": 1e-10}
FOREST = {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}
THREE_CLASSES = {"objective": "multiclass", "num_class": 3}


def train(X, y, categorical="auto", group=None, **parameters):
    usual = {"num_threads": 1, "verbose": -1, "num_leaves": 12, "min_data_per_group": 5}
    data = lgb.Dataset(X, y, categorical_feature=categorical, group=group)
    return lgb.train(usual | parameters, data, 8)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.txt"


@pytest.mark.parametrize(
    ("kind", "parameters"),
    [
        *[("positive", {"objective": it}) for it in ("l1", "huber", "fair", "quantile", "mape")],
        *[("positive", {"objective": it}) for it in ("poisson", "gamma", "tweedie")],
        ("any", {}),
        ("any", {"zero_as_missing": True}),
        ("any", {"use_missing": False}),
        ("any", {"boosting": "dart", "drop_rate": 0.5}),
        ("any", {"min_data_in_leaf": 1000}),
        ("any", {"objective": lambda scores, data: (scores - Y, np.ones(len(Y)))}),
        ("any", FOREST),
        ("share", {"objective": "cross_entropy"}),
        (2, {"objective": "binary", "sigmoid": 0.7}),
        (3, THREE_CLASSES),
        (3, THREE_CLASSES | FOREST),
        (3, {"objective": "multiclassova", "num_class": 3, "sigmoid": 2}),
        (4, {"objective": "lambdarank", "group": [30] * 20}),
    ],
)
def test_predictions_match(kind, parameters, path):
    booster = train(X, tables.target(Y, kind), [3], **parameters)
    model, new = tables.imported(booster, path), tables.odd_rows()
    for some in (new, new[:9], sparse.csr_matrix(new), new.astype(np.float32)):
        expected = booster.predict(some, num_threads=1)
        np.testing.assert_allclose(tables.answers(model, some), expected, **CLOSE)


@pytest.mark.parametrize("parameters", [{"zero_as_missing": True}, THREE_CLASSES])
def test_contributions_match(parameters, path):
    booster, new = train(X, tables.target(Y, 3), [3], **parameters), tables.odd_rows()
    ours = tables.contributions(tables.imported(booster, path), new)
    theirs = booster.predict(new, pred_contrib=True)
    np.testing.assert_allclose(ours, theirs.reshape(ours.shape), **CLOSE)


@pytest.mark.parametrize("ordered", [False, True])
def test_a_dataframe_is_matched_by_its_own_names_and_levels(ordered, path):
    frame, y = tables.frame()
    frame["zone"] = pd.Categorical(frame["zone"], ordered=ordered)
    booster = train(frame, y)
    model = tables.imported(booster, path)
    frame["town"] = frame["town"].cat.rename_categories({"town 0": "unseen"})
    for table in (frame, frame.astype({"town": object, "zone": float}).iloc[:, ::-1]):
        np.testing.assert_allclose(model.predict(table), booster.predict(frame), **CLOSE)
    row = frame.iloc[0].to_dict()
    assert model.predict(row) == model.predict(frame[:1])
    assert model.explain(row).data[0, 1] == row["town"]


def test_levels_that_could_be_either_columns_are_refused(path):
    frame = pd.DataFrame({"a": (Y > 1).astype(int), "b": pd.Categorical(np.where(Y > 3, "u", "v"))})
    train(frame, Y, ["a", "b"]).save_model(path)
    with pytest.raises(ek.ModelFileError, match="does not say which columns"):
        ek.import_model(path)


@pytest.mark.parametrize(
    ("parameters", "name"),
    [
        ({"linear_tree": True}, "linear_tree"),
        ({"reg_sqrt": True}, "reg_sqrt"),
        ({"objective": "cross_entropy_lambda"}, "'cross_entropy_lambda'"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(parameters, name, path):
    train(X, tables.target(Y, "share"), **parameters).save_model(path)
    with pytest.raises(ek.ModelFileError, match=f"{name} is not supported"):
        ek.import_model(path)
