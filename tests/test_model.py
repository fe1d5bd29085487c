import pickle

import attrs
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit.model_file import load_file, save_file
from tests.nearest import Remembered, fit, nearest_registry  # noqa: F401

TABLE = {"size": [1.0, 2, 3], "kind": ["a", "b", "a"], "age": [7, 8, 9], "y": ["u", "v", "w"]}


def with_predictor(model, predictor):
    return ek.Model(learner=model.learner, schema=model.schema, predictor=predictor)


@pytest.mark.parametrize("n_rows", [0, 1, 300, 40_000])
def test_any_number_of_rows(n_rows):
    model = fit(np.eye(2), ["a", "b"], threads=2)
    X = np.eye(2)[np.arange(n_rows) % 2]
    assert_array_equal(model.predict_proba(X), X)
    assert model.predict(X).tolist() == ["ab"[at % 2] for at in range(n_rows)]
    assert fit(np.eye(2)).predict(X).shape == (n_rows,)


def test_a_tie_goes_to_the_first_class():
    even = Remembered(rows=np.zeros((1, 1)), answers=np.full((1, 2), 0.5))
    assert with_predictor(fit([0, 1], ["b", "a"]), even).predict([0]) == "a"


def test_regression_has_no_probabilities():
    model = fit(np.eye(2))
    for method in (model.predict_proba, model.staged_predict_proba):
        with pytest.raises(ek.EnsembleKitError, match="use predict"):
            method(np.eye(2))


def test_stages_end_at_the_prediction():
    model = fit(TABLE, "y")
    assert [stage.tolist() for stage in model.staged_predict(TABLE)] == [TABLE["y"]]
    assert_array_equal(list(model.staged_predict_proba(TABLE)), [np.eye(3)])


def test_importances_are_shares_by_name():
    assert fit(TABLE, "y").feature_importances == {"size": 0, "kind": 1 / 3, "age": 2 / 3}


def test_evaluate_finds_the_target_and_weights_of_the_fit():
    model = fit(TABLE, "y", sample_weight="age")
    assert model.evaluate(TABLE | {"y": ["u", "u", "u"]})["accuracy"] == pytest.approx(7 / 24)
    with pytest.raises(ek.DataError, match="add the column 'y'"):
        model.evaluate({"size": [1], "kind": ["a"]})


def test_describe_reaches_the_innermost_members():
    @attrs.frozen
    class Node(ek.Predictor):
        name: str
        members: tuple = ()
        predict = None

        def inner(self):
            return self.members

        def describe(self, columns):
            return self.name

    nested = Node("all", (Node("pair", (Node("a"), Node("b"))), Node("c")))
    model = with_predictor(fit(TABLE, "y"), nested)
    assert [model.describe(member) for member in (None, 0, 1, 2)] == ["all", "a", "b", "c"]
    with pytest.raises(ek.EnsembleKitError, match="from 0 to 2"):
        model.describe(3)


@pytest.mark.parametrize("y", ["y", [True, False, True], [1, 2, 1], [0.5, 1, 2], np.eye(3)])
def test_a_model_survives_saving_and_pickling(y, tmp_path):
    model = fit(TABLE, y)
    model.predict({name: column[0] for name, column in TABLE.items()})  # fills its caches
    model.save(tmp_path / "m.ek")
    for copy in (ek.load(tmp_path / "m.ek"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(TABLE), model.predict(TABLE), strict=True)
        assert copy.learner == model.learner
        np.testing.assert_equal(attrs.asdict(copy.schema), attrs.asdict(model.schema))


@pytest.mark.parametrize(
    "edit",
    [
        lambda it: {"predictor": attrs.evolve(it["predictor"], rows=np.zeros((3, 1)))},
        lambda it: {"predictor": attrs.evolve(it["predictor"], answers=np.zeros((3, 5)))},
        lambda it: {"schema": attrs.evolve(it["schema"], classes=("u", "v"))},
        lambda it: {"schema": attrs.evolve(it["schema"], classes=("u", "v", "v"))},
        lambda it: {"schema": None},
        lambda it: {"predictor": it["schema"]},
        lambda it: {"extra": 1},
    ],
)
def test_an_inconsistent_file_is_refused(edit, tmp_path):
    path = tmp_path / "m.ek"
    fit(TABLE, "y").save(path)
    contents = load_file(path)
    save_file(path, contents | edit(contents))
    with pytest.raises(ek.ModelFileError, match=r"m\.ek: it is damaged"):
        ek.load(path)
