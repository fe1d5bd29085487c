"""What goes into a graph, what comes out, and what is refused."""

import json
import unicodedata

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor

import ensemblekit as ek
from ensemblekit import cli
from ensemblekit.exporting import graph
from ensemblekit.support import extras
from ensemblekit_plugins import XGB, Bagging, Sklearn, Squared
from tests.exporting.running import assert_exports, later_trips, session_of, targets_of, trips

X, y = trips()
SMALL = XGB(n_estimators=5)


def test_rows_on_and_beside_each_threshold(tmp_path):
    matrix = np.column_stack([20240100.0 + np.arange(40), np.random.default_rng(0).random(40)])
    model = ek.fit("tree", matrix, np.arange(40) % 2 + matrix[:, 1])
    on = model.predictor.nodes["threshold"]
    values = np.concatenate([on, np.nextafter(on, np.inf), np.nextafter(on, -np.inf)])
    grid = np.column_stack([it.ravel() for it in np.meshgrid(values, values)])
    session = assert_exports(model, np.vstack([matrix, grid]), tmp_path)
    assert [(it.name, it.shape) for it in session.get_inputs()] == [("X", ["rows", 2])]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_matrix_with_categories_and_ignored_columns(dtype, tmp_path):
    matrix = np.random.default_rng(0).choice([0.1, 7, -3, 0, np.nan], (200, 4)).astype(dtype)
    target = np.sin(np.nan_to_num(matrix, nan=1) * 9).sum(axis=1)
    model = ek.fit(SMALL, matrix, target, categorical=[1, 3], ignore=[0])
    matrix[:5], matrix[5:9] = 8, -0.0
    assert_exports(model, matrix, tmp_path)


def test_an_array_of_text_takes_columns(tmp_path):
    model = ek.fit(SMALL, X[["city", "dist, km"]].to_numpy(), y)
    assert_exports(model, X[["city", "dist, km"]].set_axis(model.schema.names, axis=1), tmp_path)


def test_levels_are_matched_by_value(tmp_path):
    cells = [" Private", "São Paulo", "a  b", "7", "2.50", "True", "c d", None]
    model = ek.fit("tree", {"c": cells * 3}, [0.5 * it for it in range(8)] * 3, task="regression")
    later = [*cells, "Private  ", unicodedata.normalize("NFD", "São Paulo"), "a b", "7.0", "2.5"]
    later += ["TRUE", "true", "c\N{NO-BREAK SPACE}d", "private", "  "]
    for table in (later, [None, " "]):
        assert_exports(model, pd.DataFrame({"c": table}), tmp_path)


def test_columns_named_like_the_graphs_own_values(tmp_path):
    names = ["label", "probabilities", "_0", "_1", "age<30 [y]", "a\nb"]
    table = X.set_axis(names, axis=1).assign(blank=np.nan)
    session = assert_exports(ek.fit(SMALL, table, y > 4), table, tmp_path)
    assert [it.name for it in session.get_inputs()] == names
    assert [it.name for it in session.get_outputs()] == ["label_", "probabilities_"]


def test_a_nameless_column_takes_no_other_ones_name(tmp_path):
    session = session_of(ek.fit(SMALL, {"": X["city"], "_": X["面积"]}, y), tmp_path)
    types = {it.name: it.type for it in session.get_inputs()}
    assert types == {"_": "tensor(double)", "__": "tensor(string)"}


@pytest.mark.parametrize("classes", [[False, True], [-1, 2**40], [0.5, 2.5], ["no", "sí"], ["a"]])
def test_labels_come_out_as_given(classes, tmp_path):
    model = ek.fit(SMALL, X, np.array(classes).take(y > 4, mode="clip"), task="classification")
    session = assert_exports(model, X, tmp_path)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == classes


@pytest.mark.parametrize("role", ["offset", "exposure"])
def test_offsets_as_columns_and_as_arguments(role, tmp_path):
    spec, years = {"type": "xgb", "n_estimators": 5, "loss": "poisson"}, np.linspace(0.1, 2, len(X))
    table, counts = X.assign(years=years), targets_of(y)["positive"]
    assert_exports(ek.fit(spec, table, counts, **{role: "years"}), table, tmp_path)
    assert_exports(ek.fit(spec, X, counts, **{role: years}), X, tmp_path, **{role: years})


def test_an_offset_for_each_class(tmp_path):
    offset = np.random.default_rng(0).normal(size=(len(X), 3))
    model = ek.fit(SMALL, X, targets_of(y)["classes"], offset=offset)
    assert_exports(model, X, tmp_path, offset=offset)


@ek.part("same_link")
class SameLink(Squared):
    pass


@ek.part("doubled")
class Doubled(Squared):
    def inverse_link(self, scores):
        return 2 * scores


@ek.part("highest")
class Highest(ek.Combiner):
    def combine(self, predictions, weights):
        return predictions.max(axis=0)


def test_a_loss_that_keeps_its_link_needs_no_converter(tmp_path):
    assert_exports(ek.fit(XGB(n_estimators=5, loss=SameLink()), X, y), later_trips(), tmp_path)


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (XGB(n_estimators=2, loss=Doubled()), "the loss 'doubled' .* Doubled.inverse_link"),
        (Bagging(n_estimators=2, combiner=Highest()), "the combiner 'highest' .* Highest.combine"),
        (Sklearn(estimator=DummyRegressor()), "the predictor 'sklearn_model'"),
    ],
)
def test_a_part_without_a_converter_is_refused_by_name(learner, message, tmp_path):
    (path := tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(ek.EnsembleKitError, match=message):
        ek.fit(learner, X, y).export_onnx(path)
    assert [it.read_text() for it in tmp_path.iterdir()] == ["earlier"]


def test_a_model_too_large_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(graph, "_MAX_BYTES", 1000)
    with pytest.raises(ek.EnsembleKitError, match="2 GB"):
        session_of(ek.fit(SMALL, X, y), tmp_path)


def test_the_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(extras, "find_spec", lambda name: None)
    with pytest.raises(ek.EnsembleKitError, match='"onnx" extra'):
        ek.fit(SMALL, X, y).export_onnx(tmp_path / "model.onnx")


def test_the_command_writes_the_same_file_and_never_over_the_model(tmp_path):
    def export(name):
        with pytest.raises(SystemExit) as stop:
            cli.main(["export", str(tmp_path / "m.ek"), "-o", str(tmp_path / name)])
        return stop.value.code

    model = ek.fit(SMALL, X, y)
    model.save(tmp_path / "m.ek")
    model.export_onnx(tmp_path / "a.onnx")
    assert (export("b.onnx"), export("m.ek")) == (0, 1)
    assert (tmp_path / "a.onnx").read_bytes() == (tmp_path / "b.onnx").read_bytes()
    with pytest.raises(ek.EnsembleKitError, match="would be overwritten"):
        model.export_onnx(tmp_path / "m.ek")
    np.testing.assert_array_equal(ek.load(tmp_path / "m.ek").predict(X), model.predict(X))
