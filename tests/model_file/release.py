"""Saves the model files and specs that every later release must open.

    python -m tests.model_file.release

It writes only what is missing. A file that exists stands for those that users hold, so it is never
made again: to cover a new class, add a recipe under a new name.
"""

import json
import tempfile
from pathlib import Path

import attrs
import numpy as np
import pandas as pd

import ensemblekit as ek
from ensemblekit.model_file.archive import FORMAT_VERSION
from ensemblekit.specs import shipped_specs, to_toml

RELEASED = Path(__file__).parent / "released"
KEPT_ROWS = 20
INPUTS = ["size", "width", "is_new", "colour", "shop", "day"]


def sales(n_rows=2400):
    """Every kind of column, with gaps, and a target for each kind of loss."""
    rng = np.random.default_rng(0)
    size, width = rng.uniform(1, 9, (2, n_rows)).round(2)
    colour, shop, day = (rng.integers(count, size=n_rows) for count in (4, 70, 900))
    signal = 3 * np.sign(size - width) + colour + rng.normal(0, 2, 70)[shop] + 4 * (day % 7 == 2)
    amount = signal + rng.normal(size=n_rows)
    table = {
        "size": np.where(rng.random(n_rows) < 0.05, np.nan, size),
        "width": width,
        "is_new": rng.random(n_rows) < 0.5,
        "colour": np.array(["red", "grün", "青", None])[colour],
        "shop": [f"s{it}" for it in shop],
        "day": (np.datetime64("2022-01-03") + day).astype(str),
        "years": rng.uniform(0.5, 2, n_rows).round(2),
        "query": np.arange(n_rows) // 20,
        "amount": amount,
        "cost": np.exp(amount / 5),
        "count": rng.poisson(np.exp(amount / 8)),
        "share": 1 / (1 + np.exp(-amount / 4)),
        "sold": amount > 2,
        "is_wide": width > 5,
        "grade": np.array(["low", "fair", "high"])[np.digitize(amount, [0, 4])],
    }
    return pd.DataFrame(table)


def some(kind, **settings):
    tree = {"type": "tree", "max_depth": 3}
    return {"type": kind, "n_estimators": 3, "learner": tree, **settings}


def together(*learners, **settings):
    return {"type": "combined", "learners": list(learners), **settings}


def fit(spec, target, inputs=INPUTS, n_rows=400, **roles):
    def recipe():
        table, extras = sales()[:n_rows], [it for it in roles.values() if it in ("years", "query")]
        given = table[inputs + extras]
        return ek.fit(spec, given, table[target], **roles), given

    return recipe


def fit_matrix():
    table = sales()[:400]
    matrix = table[["size", "width", "count"]].to_numpy()
    return ek.fit(some("xgb"), matrix, table["amount"], categorical=[2]), matrix


def imported(save, rows):
    with tempfile.TemporaryDirectory() as folder:
        save(path := f"{folder}/model.json")
        return ek.import_model(path), rows


def from_xgboost():
    import xgboost

    table = sales()[:400]
    rows = table[["size", "width", "shop"]].astype({"shop": "category"})
    options = {"objective": "reg:logistic", "enable_categorical": True}
    theirs = xgboost.XGBRegressor(n_estimators=3, max_depth=3, **options)
    return imported(theirs.fit(rows, table["share"]).save_model, rows)


def from_lightgbm():
    import lightgbm

    table = sales()[:400]
    rows = table[["size", "width", "count"]].to_numpy()
    theirs = lightgbm.LGBMClassifier(n_estimators=3, max_depth=3, zero_as_missing=True, verbose=-1)
    return imported(
        theirs.fit(rows, table["grade"], categorical_feature=[2]).booster_.save_model, rows
    )


_DERIVING = {"type": "auto", "n_estimators": 25, "learning_rate": 0.4}
_CONSTRAINED = {
    "type": "tree",
    "max_leaves": 6,
    "monotone_constraints": {"size": 1},
    "interaction_constraints": [["size", "width"]],
}

RECIPES = {
    "tree": fit({"type": "tree", "max_depth": 4}, "grade"),
    "linear": fit("linear", "sold"),
    "matrix": fit_matrix,
    "forest": fit(some("bagging", sampler="balanced", combiner="vote"), "grade"),
    "forest_median": fit(some("bagging", sampler="time_blocks", combiner="median"), "amount"),
    "adaboost_classes": fit(some("adaboost"), "grade"),
    "adaboost_numbers": fit(some("adaboost"), "amount"),
    "adaboost_at_chance": lambda: (ek.fit("adaboost", [[0.0]] * 4, [0, 1] * 2), np.zeros((2, 1))),
    "two_classes": fit(
        together(
            some("xgb", loss="logistic", sampler="goss", class_weight="balanced"),
            some("gradient_boosting", loss="exponential", sampler="mvs"),
            some("dart", loss="focal", sampler="subsample"),
        ),
        "sold",
    ),
    "many_classes": fit(some("xgb", loss="softmax", early_stopping_rounds=2), "grade"),
    "several_labels": fit(some("xgb"), ["sold", "is_wide"], task="classification"),
    "several_numbers": fit(some("xgb", multi_strategy="multi_output_tree"), ["amount", "cost"]),
    "numbers": fit(
        together(
            some("residual_boosting", learner="linear"),
            some("smooth_boosting", loss="squared", learner=_CONSTRAINED),
            *(some("xgb", loss=it) for it in ("absolute", "huber", "gamma", "tweedie")),
            weights=[1, 2, 3, 4, 5, 6],
        ),
        "cost",
    ),
    "quantiles": fit(some("xgb", loss={"type": "quantile", "alpha": [0.1, 0.5, 0.9]}), "amount"),
    "normal": fit(some("xgb", loss="normal"), "amount"),
    "offset": fit(some("xgb"), "amount", offset="years"),
    "exposure": fit(some("xgb", loss="poisson"), "count", exposure="years"),
    "ranking": fit(some("xgb", loss="lambdarank", sampler="by_group"), "count", group="query"),
    "stack": fit(together(some("bagging"), "linear", combiner="stack"), "grade"),
    "stack_with_a_learner": fit(
        together(some("xgb"), "linear", combiner={"type": "stack", "learner": "linear"}), "grade"
    ),
    "sigmoid": fit({"type": "calibrated", "learner": some("xgb")}, "sold"),
    "isotonic": fit({"type": "calibrated", "learner": some("xgb"), "method": "isotonic"}, "grade"),
    "conformal": fit(
        {"type": "conformal", "learner": some("xgb"), "spread": some("xgb")}, "amount"
    ),
    "auto": fit(_DERIVING | {"learner": {"type": "tree", "max_depth": 2}}, "amount", n_rows=2400),
    "auto_with_statistics": fit(
        _DERIVING | {"learner": {"type": "tree", "max_depth": 2, "max_bins": 4}},
        "amount",
        inputs=["colour", "shop"],
        n_rows=2400,
    ),
    "blend": fit(
        {"type": "blend", "n_estimators": 4, "members": ["auto", {"type": "auto", "smoothing": 0}]},
        "sold",
    ),
    "from_xgboost": from_xgboost,
    "from_lightgbm": from_lightgbm,
}


def plain(value):
    """A part or a schema as JSON would hold it, with every field, even one that is None."""
    if attrs.has(type(value)):
        named = {"type": value.type_name} if hasattr(value, "type_name") else {}
        return named | plain(attrs.asdict(value, recurse=False))
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return {"shape": list(value.shape)}
    return [*map(plain, value)] if isinstance(value, list | tuple) else value


def answers(model, rows):
    """What a model says of rows: a table's columns by name, or a matrix. None is missing."""
    X = pd.DataFrame(rows) if isinstance(rows, dict) else np.array(rows, float)
    found = {"predict": model.predict(X)}
    if model.task == "classification":
        found["predict_proba"] = model.predict_proba(X)
    if model.learner.type_name == "conformal":
        found["predict_interval"] = np.array(model.predict_interval(X, 0.8))
    return found


def _kept_rows(X):
    """The first rows. The last of a table's has nothing but gaps and unseen levels."""
    table = pd.DataFrame(X)[:KEPT_ROWS].astype(object)
    table = table.where(table.notna(), None)
    if isinstance(X, np.ndarray):
        return table.to_numpy().tolist()
    strange = dict.fromkeys(INPUTS) | {"shop": "unseen"}
    return {name: [*cells, strange.get(name, cells[0])] for name, cells in table.items()}


def _release_model(recipe, path):
    model, X = recipe()
    rows = _kept_rows(X)
    record = {"spec": plain(model.learner), "schema": plain(model.schema), "rows": rows}
    record["answers"] = {name: found.tolist() for name, found in answers(model, rows).items()}
    lines = ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in record.items())
    path.with_suffix(".json").write_text(f"{{\n{lines}\n}}\n")
    model.save(path)


def release(folder):
    """Write what `folder` lacks, and yield each new file."""
    (folder / "specs").mkdir(parents=True, exist_ok=True)
    for name, recipe in RECIPES.items():
        if not (path := folder / f"{name}.ek").exists():
            _release_model(recipe, path)
            yield path
    for name in shipped_specs():
        if not (path := folder / "specs" / f"{name}.toml").exists():
            path.write_text(to_toml(ek.load_spec(name)))
            yield path


if __name__ == "__main__":
    for written in release(RELEASED / f"format-{FORMAT_VERSION}"):
        print(written)
