"""The target, the weights and the other roles, from `ek.fit`'s arguments to the learner."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from tests.nearest import SEEN, Nearest, fit, nearest_registry  # noqa: F401

X = np.arange(4.0)[:, None]
TABLE = {"x": [0, 1, 2, 3], "w": [1, 2, 0, 1], "g": list("baba"), "y": [0.5, 1.5, 2.5, 3.5]}
EAGER = Nearest(heeds=("offset", "exposure", "groups", "validation"))


@pytest.mark.parametrize("wrap", [list, np.array, pd.Series, pl.Series, pa.array, pd.Categorical])
@pytest.mark.parametrize(
    "y", [[2, 1, 1, 2], ["yes", "no", "01", "no"], [True, False, True, True], [0.5, 1.5, 0.5, 0.5]]
)
def test_labels_are_predicted_as_given(y, wrap):
    model = fit(X, wrap(y))
    predicted = model.predict(X).tolist()
    assert predicted == y and type(predicted[0]) is type(y[0])
    assert model.classes.tolist() == sorted(set(y))
    assert SEEN["labels"].y.dtype == np.int32
    assert model.evaluate(X, wrap(y))["accuracy"] == 1


@pytest.mark.parametrize(
    ("y", "task"),
    [
        ([5, 5, 5], "regression"),
        (["a", "a", "a"], "classification"),
        ([1, 2, 2.5], "regression"),
        (range(31), "regression"),
        ([[0, 1], [1, 1]], "classification"),
        ([[0, 1], [1, 2]], "regression"),
        ([[0], [1]], "classification"),
    ],
)
def test_the_task_follows_from_the_target(y, task):
    rows = np.arange(len(y))
    model = fit(rows, y)
    assert model.task == task
    assert_array_equal(model.predict(rows), np.squeeze(y))


@pytest.mark.parametrize("count", [3, 30])
def test_a_few_whole_numbers_need_a_task(count):
    with pytest.raises(ek.DataError, match=f"{count} different whole numbers.*task="):
        fit(np.arange(count), np.arange(count, dtype=float))


def test_the_learner_may_settle_the_task():
    class Counting(Nearest):
        def implied_task(self):
            return "regression"

    assert ek.fit(Counting(), X, [0, 1, 0, 1]).task == "regression"
    with pytest.raises(ek.SpecError, match="settings are for regression"):
        ek.fit(Counting(), X, [0, 1, 0, 1], task="classification")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            {"y": [1, np.nan, np.inf, 2.5]},
            "y is missing or infinite in 2 of 4 rows, first in row 1",
        ),
        ({"y": ["a", None, "b", ""]}, "y is missing or infinite in 2 of 4 rows"),
        ({"y": [0, 1, np.inf, 1], "task": "classification"}, "infinite in 1 of 4 rows"),
        ({"y": list("abab"), "task": "regression"}, "y, row 0: 'a' is not a number"),
        ({"y": [[0, 2]] * 4, "task": "classification"}, "neither 0 nor 1 in 4 of 4"),
        ({"y": [1.5, 2, -1.8e307, 3]}, "y is beyond 1e.120 in 1 of 4 rows, first in row 2"),
        ({"y": [0, 1e-200, 2e-200, 3e-200]}, "y is within 1e-120 of zero in every row"),
        ({"y": [0, 1]}, "y has 2 rows, but X has 4"),
        ({"y": None}, "no target"),
        ({"y": "price"}, "target: X has no column 'price'"),
        ({"X": X[:0], "y": []}, "X has 0 rows"),
        ({"X": X[:, :0]}, "no columns to learn from"),
        ({"sample_weight": [1, -1, -2, 1]}, "sample_weight is negative in 2 of 4 rows"),
        ({"sample_weight": [1, np.nan, 1, 1]}, "sample_weight is missing or infinite in 1 of 4"),
        ({"sample_weight": [0] * 4}, "sample_weight is zero in all 4 rows"),
        ({"sample_weight": [1] * 3}, "sample_weight has 3 rows, but X has 4"),
        ({"sample_weight": np.ones((4, 2))}, "sample_weight has 2 columns"),
        ({"exposure": [1, 0, 1, 1]}, "exposure is zero or negative in 1 of 4"),
        ({"exposure": [1] * 4, "offset": [1] * 4}, "both"),
        ({"group": [1, None, 1, 2]}, "group is missing in 1 of 4"),
        ({"eval_set": (X, [0, 1, 2, 1])}, "has not seen, such as 2, in 1 of 4"),
        ({"eval_set": [(X, X), (X, X)]}, "2 sets"),
        ({"categorical": [3]}, "categorical: X has no column '3'"),
        ({"task": "classify"}, 'task: expected "classification" or "regression"'),
        ({"seed": -1}, "seed: must be at least 0"),
        ({"threads": 0}, "threads: must be 1 or more"),
        ({"X": np.arange(1001), "y": np.arange(1001), "task": "classification"}, "limit of 1000"),
    ],
)
def test_bad_input_is_named_and_counted(arguments, message):
    with pytest.raises(ek.EnsembleKitError, match=message):
        ek.fit(EAGER, **{"X": X, "y": [0, 1, 0, 1], **arguments})


@pytest.mark.parametrize("argument", ["eval_set", "offset", "exposure", "group"])
def test_an_input_that_would_be_ignored_is_refused(argument):
    value = (X, X) if argument == "eval_set" else [1, 1, 2, 2]
    with pytest.raises(ek.SpecError, match=f"{argument}: this Nearest would ignore it"):
        fit(X, **{argument: value})


@pytest.mark.parametrize(
    ("given", "used"), [([1, 2, 0, 3], [1, 2, 0, 3]), ([0.1, 0.3, 0, 0.2], [0.5, 1.5, 0, 1])]
)
def test_weights_are_repeats_or_proportions(given, used):
    fit(X, sample_weight=given)
    assert_allclose(SEEN["labels"].weights, used)
    assert_allclose(SEEN["features"].repeats, used)
    fit(X)
    assert SEEN["labels"].weights is None


@pytest.mark.parametrize("seed", range(5))
def test_whole_weights_give_the_schema_of_repeated_rows(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.choice(list("abcdefg"), (12, 2)), columns=["c", "y"])
    weights = rng.integers(0, 4, 12)
    weighted = fit(frame, "y", sample_weight=weights).schema
    repeated = fit(frame.loc[frame.index.repeat(weights)], "y").schema
    assert (weighted.columns, weighted.classes) == (repeated.columns, repeated.classes)


def test_a_named_column_is_no_feature():
    model = ek.fit(EAGER, TABLE, "y", sample_weight="w", group="g")
    assert model.schema.names == ("x",)
    assert SEEN["labels"].weights.tolist() == TABLE["w"]
    assert SEEN["labels"].groups.tolist() == [0, 1, 0, 1]
    assert fit(TABLE, ["y", "w"]).predict(TABLE).shape == (4, 2)


def test_a_target_taken_from_the_table_does_not_leak():
    frame = pd.DataFrame(TABLE)
    assert "y" not in fit(frame, frame["y"]).schema.names
    assert "y" in fit(frame, frame["y"] * 1.1).schema.names


def test_a_specs_roles_are_defaults():
    spec = {"model": "nearest", "data": {"target": "y", "ignore": ["g"], "categorical": ["w"]}}
    assert ek.fit(spec, TABLE).schema.columns == (ek.Column("x"), ek.Column("w", ("1", "0", "2")))
    assert ek.fit(spec, TABLE, ignore="x").schema.names == ("w", "g")
    assert ek.fit(spec, TABLE, list("abab")).schema.names == ("x", "w")
    with pytest.raises(ek.DataError, match="categorical: X has no column 'w'"):
        ek.fit(spec, X, list("abab"))


@pytest.mark.parametrize("eval_set", [TABLE, (TABLE, "y"), [(TABLE, TABLE["y"])]])
def test_a_validation_set_is_read_with_the_training_schema(eval_set):
    training = {name: column[::-1] for name, column in TABLE.items()}
    ek.fit(EAGER, training, "y", sample_weight="w", eval_set=eval_set)
    features, labels = SEEN["labels"].validation
    assert_array_equal(features.values, SEEN["features"].values[::-1])
    assert (labels.y.tolist(), labels.weights.tolist()) == (TABLE["y"], TABLE["w"])


def test_a_model_with_an_offset_needs_one():
    table = {"x": [0, 1], "years": [1, np.e], "y": [0.5, 2.5]}
    model = ek.fit(EAGER, table, "y", exposure="years", task="regression")
    assert SEEN["labels"].offset.tolist() == SEEN["features"].offset.tolist() == [0, 1]
    assert model.predict(table).tolist() == table["y"]
    assert model.predict({"x": 1}, exposure=1) == model.predict(X[1:2], offset=[0]) == 1.5
    for rows in ({"x": 1}, X):
        with pytest.raises(ek.DataError, match="add the column 'years', or pass exposure="):
            model.predict(rows)
    with pytest.raises(ek.DataError, match="fitted with no offset"):
        fit(X).predict(X, offset=X)
