"""Exact Shapley values of the very same trees, by each library's public call."""

import functools
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks.peers import OURS
from tests.benchmarks.report import Races, duration, row, start_table
from tests.benchmarks.timing import enter
from tests.benchmarks.workloads import scaled

_TRAINING_ROWS, _BATCH_ROWS, _FOREST_ROWS = 10_000, 1000, 128
_OBJECTIVES = {"binary": "binary:logistic", "multiclass": "multi:softprob"}


def run(options):
    batch, few = (scaled(_BATCH_ROWS, options.scale), _FOREST_ROWS)
    about = (
        f"XGBoost trains the boosters, which we import: {options.trees} trees of depth 6 on "
        f"{batch:,} rows, and {options.fewer_trees(0.1)} of depth 16 on {few}. The forest is ours: "
        f"{options.fewer_trees(0.1)} full trees on {few} rows. The shap package is given the trees "
        "as arrays, so that its own code runs, which has one thread. All results must agree."
    )
    races = Races("Explaining", about, options)
    workloads = [it.head(_TRAINING_ROWS).as_numbers() for it in options.load("small", "diamonds")]
    for data in workloads:
        shallow = _booster(data, 6, options.trees, options)
        _race(races, data, "depth 6", *shallow, batch, options)
        _race(races, data, "depth 6, one row", *shallow, 1, options)
        deep = _booster(data, 16, options.fewer_trees(0.1), options)
        _race(races, data, "depth 16", *deep, few, options)
        forest = {"type": "bagging", "n_estimators": options.fewer_trees(0.1), "combiner": "mean"}
        _race(races, data, "forest", _fit(forest, data, options), None, few, options)
    races.close()
    _time_sampling(workloads, options)


def _fit(learner, data, options):
    import ensemblekit as ek

    task = "classification" if data.n_classes else "regression"
    return ek.fit(learner, data.X, data.y, task=task, threads=options.threads)


def _booster(data, depth, trees, options):
    import xgboost

    import ensemblekit as ek

    parameters = {"max_depth": depth, "eta": 0.1, "nthread": options.threads}
    parameters["objective"] = _OBJECTIVES.get(data.task, "reg:squarederror")
    if data.n_classes > 2:
        parameters["num_class"], trees = data.n_classes, max(1, trees // data.n_classes)
    booster = xgboost.train(parameters, xgboost.DMatrix(data.X, data.y), trees)
    with tempfile.TemporaryDirectory() as folder:
        booster.save_model(path := Path(folder, "model.json"))
        return ek.import_model(path, threads=options.threads), booster


def _ours(model, _):
    return lambda X: model.explain(X).values


def _xgboost(_, booster):
    import xgboost

    def explain(X):
        values = booster.predict(xgboost.DMatrix(X), pred_contribs=True)[..., :-1]
        return np.moveaxis(values, -1, 1)

    return booster and explain


def _shap(model, booster):
    import shap

    members = model.predictor.members
    if booster and len(model.predictor.start) > 1:
        return None  # its trees as arrays cannot each have a class
    trees = [_as_arrays(tree, 1 if booster else 1 / len(members)) for tree in members]
    explainer = shap.TreeExplainer({"trees": trees})
    chosen = (
        np.s_[..., 1]
        if model.task == "classification" and len(model.classes) == 2 and not booster
        else ...
    )
    return lambda X: explainer.shap_values(X, check_additivity=False)[chosen]


def _as_arrays(tree, factor):
    nodes = tree.nodes
    is_leaf = nodes["column"] < 0
    left, right = (np.where(is_leaf, -1, nodes["child"] + side) for side in (0, 1))
    return {
        "children_left": left,
        "children_right": right,
        "children_default": np.where(nodes["missing_left"], left, right),
        "features": nodes["column"].copy(),
        "thresholds": nodes["threshold"].copy(),
        "values": tree.leaf_values[np.where(is_leaf, nodes["child"], 0)] * factor,
        "node_sample_weight": nodes["weight"].copy(),
    }


def _race(races, data, job, model, booster, n_rows, options):
    X = np.resize(data.test_X, (n_rows, data.X.shape[1]))
    expected, entries = model.explain(X[:4]).values, {}
    known = {OURS: _ours, "xgboost": _xgboost, "shap": _shap}
    for name, prepare in options.libraries(known).items():
        if explain := prepare(model, booster):
            np.testing.assert_allclose(explain(X[:4]), expected, atol=1e-4 * abs(expected).max())
            entries[name] = enter(functools.partial(explain, X))
    races.add(data, job, entries)


def _time_sampling(workloads, options):
    about = "The default number of samples, on the booster of depth 6."
    start_table("Explaining by sampling", about, "workload", "columns", "a row")
    for data in workloads:
        model = _booster(data, 6, options.trees, options)[0]
        job = functools.partial(model.explain, data.test_X[:512], method="sampling")
        job()
        row(data.name, data.X.shape[1], duration(enter(job).seconds / len(data.test_X[:512])))
