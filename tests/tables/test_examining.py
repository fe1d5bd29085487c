import numpy as np
import polars as pl
import pytest

import ensemblekit as ek
from ensemblekit.tables import batches

TREE = {"type": "tree", "max_depth": 2}
ROW = np.arange(200)


def table(**columns):
    return pl.DataFrame({"x": np.sin(ROW), "y": np.cos(ROW), **columns})


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("id", ROW), ("PassengerId", ROW[::-1]), ("ORDER_KEY", ROW * 7), ("Account No.", ROW + 5000)],
)
def test_a_running_number_is_left_out(name, numbers):
    with pytest.warns(ek.EnsembleKitWarning, match="named like an id.*rename it"):
        model = ek.fit(TREE, table(**{name: numbers}), "y")
    assert model.schema.names == ("x",)


@pytest.mark.parametrize(
    ("name", "numbers"),
    [("paid", ROW), ("week number", ROW), ("store_id", ROW // 2), ("id", ROW / 3)],
)
def test_other_numbers_stay_features(name, numbers):
    assert ek.fit(TREE, table(**{name: numbers}), "y").schema.names == ("x", name)


def test_a_text_id_in_batches_is_never_read_whole(monkeypatch):
    frame = table(name=[f"u{it}" for it in ROW])
    monkeypatch.setattr(batches, "end_to_end", None)
    with pytest.warns(ek.EnsembleKitWarning, match="text differs in every row"):
        ek.fit(TREE, batches.joined([frame[:80].drop("y"), frame[80:].drop("y")]), np.cos(ROW))


def test_classes_that_differ_only_in_case_are_refused_unless_meant():
    frame = table(y=["Yes", "No"] * 99 + ["yes", "No"])
    with pytest.raises(
        ek.DataError, match="'yes' and not 'Yes' in 1 of 200 rows, first in row 198"
    ):
        ek.fit(TREE, frame, "y")
    assert ek.fit(TREE, frame, "y", categorical="y").classes.tolist() == ["No", "Yes", "yes"]


def test_one_number_is_every_rows_exposure():
    frame = table(y=ROW % 3, years=1.0 + ROW % 2)
    learner = {"type": "xgb", "loss": "poisson", "n_estimators": 2}
    model = ek.fit(learner, frame, "y", exposure="years")
    expected = model.predict(frame) / frame["years"].to_numpy()
    np.testing.assert_allclose(model.predict(frame, exposure=1), expected)
