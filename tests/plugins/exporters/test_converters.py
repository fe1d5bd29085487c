"""Every built-in part predicts the same in onnxruntime."""

from pathlib import Path

import lightgbm
import numpy as np
import pytest
import xgboost
from onnxruntime import InferenceSession

import ensemblekit as ek
from ensemblekit.exporting.graph import Graph
from ensemblekit.registry import registry
from ensemblekit_plugins import Focal
from ensemblekit_plugins.derived import Arithmetic, CalendarField, Derived, DerivedColumn, Lookup
from ensemblekit_plugins.derived.statistics import KEY_BASE
from ensemblekit_plugins.exporters import BuiltInOnnx, trees
from tests.exporting.running import assert_exports, later_trips, targets_of, trips

X, y = trips()
TARGETS = targets_of(y)
LATER = later_trips()
SPECS = sorted(path.stem for path in (Path(__file__).parents[3] / "specs").glob("*.toml"))

TREE = {"type": "tree", "max_depth": 3}
XGB = {"type": "xgb", "n_estimators": 5}
FOREST = {"type": "bagging", "n_estimators": 4, "learner": TREE}
MIXED = {"type": "combined", "learners": [XGB, "linear", FOREST]}


@pytest.mark.parametrize("target", ["number", "binary", "classes"])
@pytest.mark.parametrize("name", SPECS)
def test_shipped_specs(name, target, tmp_path):
    learner = ek.load_spec(name, {"n_estimators": 8})
    if target == "classes" and learner.implied_task() == "regression":
        target = "numbers"
    assert_exports(ek.fit(learner, X, TARGETS[target]), LATER, tmp_path)


@pytest.mark.parametrize(
    ("loss", "target"),
    [
        *((it, "positive") for it in ("poisson", "gamma", "tweedie", "normal")),
        *((it, "number") for it in ("absolute", "huber", "quantile")),
        ({"type": "quantile", "alpha": [0.45, 0.5, 0.55]}, "number"),
        *((it, "binary") for it in ("exponential", "focal", "softmax")),
        ("logistic", "labels"),
        ("squared", "numbers"),
    ],
    ids=str,
)
def test_losses(loss, target, tmp_path):
    assert_exports(ek.fit(XGB | {"loss": loss}, X, TARGETS[target]), LATER, tmp_path)


@pytest.mark.parametrize("target", ["number", "binary", "classes"])
@pytest.mark.parametrize(
    "spec",
    [
        {"type": "tree"},
        {"type": "tree", "min_samples_leaf": 1000},
        {"type": "linear"},
        {"type": "dart", "n_estimators": 5},
        FOREST | {"combiner": "median"},
        FOREST | {"learner": XGB},
        {"type": "gradient_boosting", "n_estimators": 2, "learner": "linear"},
        {"type": "gradient_boosting", "n_estimators": 2, "learner": FOREST},
        MIXED | {"weights": [1, 2, 3], "combiner": "median"},
        MIXED | {"combiner": "stack"},
        MIXED | {"combiner": {"type": "stack", "learner": "linear"}},
    ],
    ids=lambda spec: spec["type"],
)
def test_compositions(spec, target, tmp_path):
    assert_exports(ek.fit(spec, X, TARGETS[target]), LATER, tmp_path)


@pytest.mark.parametrize("target", ["binary", "classes", "labels"])
@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_calibration(method, target, tmp_path):
    spec = {"type": "calibrated", "method": method, "learner": FOREST}
    assert_exports(ek.fit(spec, X, TARGETS[target]), LATER, tmp_path)


def test_a_conformal_model_gives_its_predictions(tmp_path):
    assert_exports(ek.fit({"type": "conformal", "learner": XGB}, X, y), LATER, tmp_path)


@pytest.mark.parametrize("target", ["number", "classes"])
def test_trees_in_many_batches(target, tmp_path, monkeypatch):
    monkeypatch.setattr(trees, "_BATCH_COLUMNS", 20)
    model = ek.fit(FOREST | {"n_estimators": 9, "learner": "tree"}, X, TARGETS[target])
    assert_exports(model, LATER, tmp_path)


def test_every_built_in_has_a_converter():
    converters = BuiltInOnnx().converters()
    methods = {ek.Predictor: "predict", ek.Loss: "inverse_link", DerivedColumn: "compute"}
    lacking = {
        name
        for base, method in methods.items()
        for name in registry().names(base)
        if registry().find(name).distribution == "ensemblekit"
        and getattr(registry().find(name).cls, method) not in converters
    }
    assert lacking == {"sklearn_model", "spread_model"}  # the second serves only intervals


def computed(method, *sources):
    graph = Graph(BuiltInOnnx().converters())
    inputs = [graph.input(f"x{at}", float, 1, "") for at in range(len(sources))]
    session = InferenceSession(graph.serialized({"y": graph.call(method, *inputs)}, {}))
    return session.run(None, {f"x{at}": it[:, None] for at, it in enumerate(sources)})[0]


@pytest.mark.parametrize("field", ["hour", "weekday", "day", "day_of_year"])
def test_calendar_fields_are_exact(field):
    days = np.arange(-150_000, 150_000)
    moments = np.append(days + days % 1441 / 1440, [np.nan, np.inf, 1e12, -2e9])
    column = CalendarField(sources=(0,), field=field)
    np.testing.assert_array_equal(computed(column.compute, moments)[:, 0], column.compute(moments))


@pytest.mark.parametrize("operator", "+-*/")
def test_arithmetic_is_exact(operator):
    pairs = [it.ravel() for it in np.meshgrid(*[[0, 0.1, -3, 1e300, np.inf, np.nan]] * 2)]
    column = Arithmetic(sources=(0, 1), operator=operator)
    np.testing.assert_array_equal(computed(column.compute, *pairs)[:, 0], column.compute(*pairs))


def test_pairs_of_levels_are_looked_up():
    keys, values = np.array([2, KEY_BASE, 3 * KEY_BASE + 1]), np.array([0.1, 0.2, 0.3])
    column = Lookup(sources=(0, 1), statistic="effect", keys=keys, values=values)
    found = computed(column.compute, np.array([np.nan, 0, 2, 2]), np.array([1, np.nan, 0, 1]))
    assert found[:, 0].tolist() == [0.1, 0.2, 0.3, 0]


def test_the_focal_link_holds_for_sure_scores():
    scores, loss = np.linspace(-80, 80, 321), Focal()
    expected = loss.inverse_link(scores[:, None].copy())
    np.testing.assert_allclose(computed(loss.inverse_link, scores), expected, rtol=1e-6)


def test_auto_with_derived_columns(tmp_path):
    model = ek.fit(ek.load_spec("auto", {"n_estimators": 30}), *trips(2500))
    assert isinstance(model.predictor, Derived)
    assert_exports(model, LATER, tmp_path)


def test_imported_models(tmp_path):
    rng = np.random.default_rng(0)
    matrix = np.column_stack([rng.integers(-2, 3, 400), rng.integers(9, size=400)]).astype(float)
    shares = (matrix[:, 0] % 2 + matrix[:, 1] % 3) / 3
    later = np.vstack([matrix, [[np.nan, np.nan], [0, -1], [1, 99], [1, 2.5]]])
    settings = {"objective": "cross_entropy", "zero_as_missing": True, "verbose": -1}
    data = lightgbm.Dataset(matrix, shares, categorical_feature=[1])
    lightgbm.train(settings | {"num_threads": 1}, data, 4).save_model(tmp_path / "a.txt")
    data = xgboost.DMatrix(matrix, shares, feature_types=["q", "c"], enable_categorical=True)
    xgboost.train({"nthread": 1}, data, 4).save_model(tmp_path / "b.json")
    for name in ("a.txt", "b.json"):
        assert_exports(ek.import_model(tmp_path / name), later, tmp_path)
