"""The ways in and out: scikit-learn's estimators, the command line, files, ONNX and imports.

ONNX is compared with onnxmltools and skl2onnx if they are installed.
"""

import operator
import pickle
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import ensemblekit as ek
from tests.benchmarks.peers import OURS, RATE, version_of
from tests.benchmarks.report import Races, row, start_table
from tests.benchmarks.timing import enter

# The module and class of each estimator, and what matches its settings to the others'.
_BOOSTERS = {
    OURS: ("ensemblekit.sklearn", "XGBClassifier", {}),
    "xgboost": ("xgboost", "XGBClassifier", {}),
    "lightgbm": (
        "lightgbm",
        "LGBMClassifier",
        {"num_leaves": 64, "min_child_samples": 1, "min_child_weight": 1, "verbose": -1},
    ),
}
_FORESTS = {
    OURS: ("ensemblekit.sklearn", "RandomForestClassifier", {}),
    "scikit-learn": ("sklearn.ensemble", "RandomForestClassifier", {}),
}
_SCRIPT = """
import sys, lightgbm, pandas as pd
table = pd.read_csv("rows.csv")
X, y = table.drop(columns="y"), table["y"]
if sys.argv[1] == "fit":
    settings = dict(objective="binary", num_leaves=64, max_depth=6, verbose=-1)
    lightgbm.train(settings, lightgbm.Dataset(X, y), int(sys.argv[2])).save_model("cli.txt")
    sys.exit()
chances = lightgbm.Booster(model_file="cli.txt").predict(X)
if sys.argv[1] == "predict":
    pd.DataFrame({"y": chances > 0.5, "chance": chances}).to_csv("out.csv", index=False)
else:
    from sklearn.metrics import accuracy_score, log_loss, roc_auc_score
    print(accuracy_score(y, chances > 0.5), log_loss(y, chances), roc_auc_score(y, chances))
"""


def _estimators(kind, options):
    shared = {"n_estimators": options.trees, "n_jobs": options.threads, "random_state": 0}
    if kind == "booster":
        shared |= {"max_depth": 6, "learning_rate": RATE, "reg_lambda": 1}
    else:  # a deep tree is some hundred times the size of a booster's
        shared["n_estimators"] = options.fewer_trees(0.1)
    known = options.libraries(_BOOSTERS if kind == "booster" else _FORESTS)
    return {
        name: getattr(import_module(module), cls)(**shared, **own)
        for name, (module, cls, own) in known.items()
    }


def _race(races, data, title, job, contestants):
    """Time `job` on each contestant, after a call that pays for imports and caches."""
    for contestant in contestants.values():
        job(contestant)
    races.add(data, title, {name: enter(partial(job, it)) for name, it in contestants.items()})


def _fits(races, data, kind, estimators):
    from sklearn.model_selection import GridSearchCV, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    X, y, grid = data.X, data.y, {"max_depth": [3, 5]}
    few = data.head(20_000)
    for title, rows, job in (
        ("Pipeline", few, lambda it: make_pipeline(StandardScaler(), it).fit(few.X, few.y)),
        ("cross_val_score", few, lambda it: cross_val_score(it, few.X, few.y, cv=3)),
        ("GridSearchCV", few, lambda it: GridSearchCV(it, grid, cv=2).fit(few.X, few.y)),
        ("fit", data, lambda it: it.fit(X, y)),
    ):
        _race(races, data, f"{kind} {title}, {len(rows.y):,} rows", job, estimators)


def _early_stopping(races, data, estimators):
    from sklearn.base import clone

    def fit(name):
        quiet = {} if name == "lightgbm" else {"verbose": False}
        estimator = clone(estimators[name]).set_params(early_stopping_rounds=20)
        estimator.fit(data.X, data.y, eval_set=[(data.test_X, data.test_y)], **quiet)

    _race(races, data, "booster fit with eval_set", fit, {name: name for name in estimators})


def _predictions(races, data, kind, estimators):
    import pandas as pd
    from sklearn.base import clone

    race = partial(_race, races, data)
    race(f"{kind} predict", lambda it: it.predict_proba(data.test_X), estimators)
    race(f"{kind} predict a row", lambda it: it.predict_proba(data.test_X[:1]), estimators)
    frame = pd.DataFrame(data.X[:1000]).add_prefix("x")
    named = {name: clone(it).fit(frame, data.y[:1000]) for name, it in estimators.items()}
    first = frame[:1]
    race(f"{kind} predict a pandas row", lambda it: it.predict_proba(first), named)


def _file_format(name, estimator):
    """A library's usual file: its name, how to save it and how to load a model that predicts."""
    if name == OURS:
        return "model.ek", estimator.model_.save, ek.load
    if name == "scikit-learn":
        joblib = import_module("joblib")
        return "model.joblib", partial(joblib.dump, estimator), joblib.load
    booster = import_module(name).Booster
    if name == "xgboost":
        return "model.ubj", estimator.save_model, lambda path: booster(model_file=path)
    return "model.txt", estimator.booster_.save_model, lambda path: booster(model_file=path)


def _files(races, data, kind, estimators, sizes):
    formats = {name: _file_format(name, it) for name, it in estimators.items()}
    pickles = {name: pickle.dumps(it) for name, it in estimators.items()}
    race = partial(_race, races, data)
    race(f"{kind} save", lambda it: it[1](it[0]), formats)
    race(f"{kind} load", lambda it: it[2](it[0]), formats)
    race(f"{kind} pickle", pickle.dumps, estimators)
    race(f"{kind} unpickle", pickle.loads, pickles)
    for name, (path, *_) in formats.items():
        sizes.append((data.name, kind, name, Path(path).stat().st_size, len(pickles[name])))


def _export(name, estimator, X):
    path = Path(f"{name}.onnx")
    if name == OURS:
        estimator.model_.export_onnx(path)
    elif name == "scikit-learn":
        graph = import_module("skl2onnx").to_onnx(estimator, X[:1], options={"zipmap": False})
        path.write_bytes(graph.SerializeToString())
    else:
        tools = import_module("onnxmltools")
        inputs = [("X", tools.convert.common.data_types.FloatTensorType([None, X.shape[1]]))]
        settings = {"zipmap": False} if name == "lightgbm" else {}
        graph = getattr(tools, f"convert_{name}")(estimator, initial_types=inputs, **settings)
        path.write_bytes(graph.SerializeToString())


def _onnx(races, data, kind, estimators, options):
    import onnxruntime

    has_peers = version_of("onnxmltools") and version_of("skl2onnx")
    names = {name: name for name in estimators if name == OURS or has_peers}
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads, settings.log_severity_level = options.threads, 3
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    race = partial(_race, races, data)
    race(f"{kind} ONNX export", lambda name: _export(name, estimators[name], data.X), names)
    for title, rows in (("predict", data.test_X), ("predict a row", data.test_X[:1])):
        runs = {
            name: partial(
                onnxruntime.InferenceSession(f"{name}.onnx", settings).run,
                None,
                {"X": rows.astype(np.float64 if name == OURS else np.float32)},
            )
            for name in names
        }
        race(f"{kind} ONNX {title}", operator.call, runs)


def _imports(races, data, estimators):
    for name in [name for name in estimators if name != OURS]:
        path, save, load = _file_format(name, estimators[name])
        save(path := path.replace("ubj", "json"))
        readers = {OURS: partial(ek.import_model, path), name: partial(load, path)}
        _race(races, data, f"import {name}", operator.call, readers)


def _python(arguments):
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _command_line(races, data, options):
    import polars as pl

    pl.DataFrame(data.X).with_columns(y=data.y).write_csv("rows.csv")
    for command, rest in {
        "fit": f"rows.csv --target y --spec xgb --set n_estimators={options.trees} -o cli.ek",
        "predict": "cli.ek rows.csv -o out.csv",
        "evaluate": "cli.ek rows.csv",
    }.items():
        commands = {
            OURS: ["-m", OURS, command, *rest.split()],
            "lightgbm": ["-c", _SCRIPT, command, str(options.trees)],
        }
        _race(races, data, f"command line {command}", _python, options.libraries(commands))


def run(options):
    about = "Boosters of depth 6, and full-depth forests of a tenth as many trees."
    races, sizes = Races("Interfaces", about, options), []
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for data in options.load("tiny", "medium"):
            for kind in ("booster", "forest"):
                estimators = _estimators(kind, options)
                _fits(races, data, kind, estimators)
                _predictions(races, data, kind, estimators)
                _files(races, data, kind, estimators, sizes)
                _onnx(races, data, kind, estimators, options)
                if kind == "booster":
                    _early_stopping(races, data, estimators)
                    _imports(races, data, estimators)
            _command_line(races, data, options)
        imports = {name: ["-c", f"import {name}"] for name in options.libraries(_BOOSTERS)}
        _race(races, data, "import the package", _python, imports)
    start_table("Sizes", "In kB.", "workload", "model", "library", "its file", "a pickle")
    for *names, saved, pickled in sizes:
        row(*names, f"{saved / 1000:,.0f}", f"{pickled / 1000:,.0f}")
