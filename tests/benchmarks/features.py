"""Each way of training that has no suite of its own, beside what a user would otherwise pick."""

import functools
import importlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse, special
from sklearn import calibration, ensemble, linear_model, metrics, pipeline, preprocessing, tree

from tests.benchmarks import feature_data as tables
from tests.benchmarks.forests import FORESTS
from tests.benchmarks.parts import given, lightgbm, ours, xgboost
from tests.benchmarks.peers import BOOSTERS, OURS, RATE, fit_estimator, fit_ours, our_learner
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter_fits
from tests.benchmarks.workloads import Workload, scaled

SMALL, LEAVES, PATIENCE, MEMBERS = 3000, 31, 10, 5
BRIER = Workload.root_squared_error


def spec(build):
    """Our fit of `build(booster, settings)`, where `booster` is the spec that the peers match."""

    def fit(data, settings):
        return fit_ours(build(our_learner(data, settings).to_spec(), settings), data, settings)

    return {OURS: fit}


def tree_with(**changes):
    return spec(lambda booster, _: booster | {"learner": booster["learner"] | changes})


def estimator(build, name="scikit-learn"):
    """A peer's fit of `build(booster, data, settings)`, where `booster` is LightGBM's."""

    def fit(data, settings):
        model = build(_lightgbm_estimator(data, settings), data, settings).fit(data.X, data.y)
        return model.predict_proba if data.n_classes else model.predict

    return {name: fit}


def _lightgbm_estimator(data, settings):
    module = importlib.import_module("lightgbm")
    kind = module.LGBMClassifier if data.n_classes else module.LGBMRegressor
    matched = {"min_child_samples": 1, "min_child_weight": 1, "reg_lambda": 1, "verbose": -1}
    return kind(n_estimators=settings.trees, n_jobs=settings.threads, **matched)


def _holding_out(share, data, settings, **changes):
    """LightGBM, with the last rows as its validation set."""
    cut, booster = round(len(data.y) * (1 - share)), _lightgbm_estimator(data, settings)
    held = {"eval_set": [(data.X[cut:], data.y[cut:])]} if changes else {}
    booster.set_params(**changes).fit(data.X[:cut], data.y[:cut], **held)
    return booster.predict_proba if data.n_classes else booster.predict


def _conformal_by_hand(data, settings):
    predict, held = _holding_out(0.2, data, settings), slice(-len(data.y) // 5, None)
    np.sort(np.abs(predict(data.X[held]) - data.y[held]))
    return predict


def _focal_by_hand(data, settings):
    """LightGBM with our derivatives as its objective, since it has no focal loss."""
    from ensemblekit_plugins import Focal

    def objective(scores, _):
        gradients, hessians = Focal().derivatives(data.y, scores)
        return gradients, np.maximum(hessians, 0)

    predict = BOOSTERS["lightgbm"](data, settings, objective=objective)
    return lambda X: special.expit(predict(X))


def _balanced_by_hand(data, settings):
    shares = {"neg_bagging_fraction": data.y.mean() / (1 - data.y.mean()), "bagging_freq": 1}
    return BOOSTERS["lightgbm"](data, settings, **shares)


def _their_stack(booster, _, settings):
    forest = ensemble.RandomForestClassifier(MEMBERS, max_depth=8, n_jobs=settings.threads)
    members = {"linear": linear_model.LogisticRegression(), "booster": booster, "forest": forest}
    return ensemble.StackingClassifier(list(members.items()))


def _our_stack(booster, _):
    shallow = {"type": "tree", "max_depth": 8, "max_features": "sqrt"}
    forest = {"type": "bagging", "n_estimators": MEMBERS, "learner": shallow, "combiner": "mean"}
    stack = {"type": "stack", "learner": "linear"}  # as scikit-learn's is
    return {"type": "combined", "learners": ["linear", booster, forest], "combiner": stack}


def _boosted_forest(booster, _):
    sampler = {"type": "subsample", "fraction": 0.8}
    forest = {"type": "bagging", "n_estimators": MEMBERS, "sampler": sampler}
    forest["learner"] = booster["learner"]
    kept = {name: booster[name] for name in ("n_estimators", "learning_rate")}
    return {"type": "gradient_boosting", "learner": forest, **kept}


def _their_linear(_, data, __):
    model = (
        linear_model.LogisticRegression(max_iter=1000) if data.n_classes else linear_model.Ridge()
    )
    scaler = preprocessing.StandardScaler(with_mean=not sparse.issparse(data.X))
    return pipeline.make_pipeline(scaler, model)


def _their_tree(data, _):
    return fit_estimator(tree.DecisionTreeClassifier, tree.DecisionTreeRegressor, data)


def _their_adaboost(_, data, settings):
    if data.n_classes:
        return ensemble.AdaBoostClassifier(
            tree.DecisionTreeClassifier(max_depth=3), n_estimators=settings.trees
        )
    return ensemble.AdaBoostRegressor(n_estimators=settings.trees)


def _our_adaboost(_, settings):
    member = {"type": "tree", "max_depth": 3}
    return {"type": "adaboost", "n_estimators": settings.trees, "learner": member}


def lost_auc(data, predict):
    chances = predict(data.test_X).reshape(len(data.test_y), -1)[:, -1]
    return 1 / metrics.roc_auc_score(data.test_y, chances)


def error_rate(data, predict):
    return float(np.mean(predict(data.test_X).argmax(axis=1) != data.test_y))


def error_of_columns(data, predict):
    return float(np.sqrt(np.mean(np.square(predict(data.test_X) - data.test_y))))


@dataclass(frozen=True)
class Case:
    job: str
    fits: dict[str, Callable]
    table: Callable = tables.customers
    large: int = 100_000
    trees: float = 1.0  # a share of --trees
    judge: Callable = Workload.loss
    changes: dict | None = None  # to the settings


AMOUNTS = functools.partial(tables.customers, n_classes=0)
TEN_CLASSES = functools.partial(tables.customers, n_classes=10)
BOOSTED = ours() | given("lightgbm") | given("hessboost")
RISING, GROUPS = [1] * 3 + [0] * (tables.COLUMNS - 3), np.arange(tables.COLUMNS).reshape(4, -1)
VECTORS = {"multi_strategy": "multi_output_tree"}
LEVELWISE = {"leaves": None}
FOREST = {name: FORESTS[name] for name in (OURS, "scikit-learn", "intelex")}
SPARSE_FOREST = {name: FORESTS[name] for name in (OURS, "scikit-learn")}
TREE = spec(lambda *_: "tree") | {"scikit-learn": _their_tree}
ADABOOST = spec(_our_adaboost) | estimator(_their_adaboost)
LINEAR = spec(lambda *_: "linear") | estimator(_their_linear)
BAGGED_ROWS = given("lightgbm", bagging_fraction=0.632, bagging_freq=1)

CASES = [
    Case(
        "monotone",
        tree_with(monotone_constraints={f"x{place}": 1 for place in range(3)})
        | given("lightgbm", monotone_constraints=RISING)
        | xgboost(monotone_constraints=tuple(RISING)),
    ),
    Case(
        "interactions",
        tree_with(interaction_constraints=[[f"x{it}" for it in group] for group in GROUPS])
        | given("lightgbm", interaction_constraints=GROUPS.tolist())
        | given("hessboost", interaction_constraints=GROUPS.tolist()),
    ),
    Case("20 rows a leaf", ours() | lightgbm() | given("bonsai"), changes={"min_leaf": 20}),
    Case("1,024 bins", tree_with(max_bins=1024) | given("lightgbm", max_bin=1024)),
    Case("weights", BOOSTED, tables.weighted),
    Case(
        "early stopping",
        ours(early_stopping_rounds=PATIENCE)
        | {"lightgbm": functools.partial(_holding_out, 0.1, early_stopping_round=PATIENCE)},
        trees=5,
    ),
    Case("focal", ours(loss="focal") | {"lightgbm": _focal_by_hand}, tables.rare, judge=lost_auc),
    Case(
        "balanced",
        ours(sampler="balanced") | {"lightgbm": _balanced_by_hand},
        tables.rare,
        judge=lost_auc,
    ),
    Case("by_group", ours(sampler="by_group") | BAGGED_ROWS, tables.grouped),
    Case("time_blocks", ours(sampler="time_blocks") | BAGGED_ROWS),
    Case(
        "dart",
        spec(lambda booster, _: booster | {"type": "dart"})
        | given("lightgbm", boosting="dart", xgboost_dart_mode=True, uniform_drop=True),
        large=50_000,
    ),
    Case("100 classes", BOOSTED, functools.partial(tables.customers, n_classes=100), 30_000, 0.1),
    Case(
        "vector leaves",
        ours(**VECTORS) | xgboost(**VECTORS),
        TEN_CLASSES,
        50_000,
        0.3,
        changes=LEVELWISE,
    ),
    Case("multi-output", ours() | xgboost(), tables.outputs, 50_000, 0.3, error_of_columns),
    Case(
        "multi-output, vector leaves",
        ours(**VECTORS) | xgboost(**VECTORS),
        tables.outputs,
        50_000,
        0.3,
        error_of_columns,
        LEVELWISE,
    ),
    Case("multi-label", ours() | xgboost(), tables.tags, 50_000, 0.3, error_of_columns),
    Case("one tree", TREE, judge=BRIER),
    Case("one regression tree", TREE, AMOUNTS),
    Case("extra trees", FOREST, trees=0.2, judge=BRIER, changes={"extra_trees": True}),
    Case("regression forest", FOREST, AMOUNTS, 50_000, 0.2),
    Case("multiclass AdaBoost", ADABOOST, TEN_CLASSES, 30_000, 0.2, error_rate),
    Case("regression AdaBoost", ADABOOST, AMOUNTS, 30_000, 0.2),
    Case(
        "bagged boosters",
        spec(
            lambda booster, _: {
                "type": "bagging",
                "n_estimators": MEMBERS,
                "learner": booster,
                "combiner": "mean",
            }
        )
        | estimator(lambda booster, *_: ensemble.BaggingClassifier(booster, MEMBERS), "lightgbm"),
        large=50_000,
        trees=0.5,
    ),
    Case(
        "boosted forests",
        spec(_boosted_forest) | xgboost(num_parallel_tree=MEMBERS, subsample=0.8),
        AMOUNTS,
        50_000,
        0.3,
        changes=LEVELWISE,
    ),
    Case("stacking", spec(_our_stack) | estimator(_their_stack), large=30_000, trees=0.5),
    Case(
        "calibration",
        spec(lambda booster, _: {"type": "calibrated", "learner": booster})
        | estimator(
            lambda booster, *_: calibration.CalibratedClassifierCV(booster, ensemble=False),
            "lightgbm",
        ),
        large=50_000,
        trees=0.5,
    ),
    Case(
        "conformal",
        spec(lambda booster, _: {"type": "conformal", "learner": booster})
        | {"lightgbm": _conformal_by_hand},
        AMOUNTS,
    ),
    Case("linear", LINEAR, large=300_000),
    Case("linear, ten classes", LINEAR, TEN_CLASSES),
    Case("linear regression", LINEAR, AMOUNTS, 300_000),
    Case("linear, words", LINEAR, tables.words, 20_000),
    Case("many levels", BOOSTED, tables.many_levels),
    Case("one-hot", ours() | given("lightgbm"), tables.one_hot),
    Case("one-hot forest", SPARSE_FOREST, tables.one_hot, 20_000, 0.1, BRIER),
    Case("words", ours() | given("lightgbm"), tables.words, 20_000, 0.5),
    Case("words forest", SPARSE_FOREST, tables.words, 20_000, 0.1, BRIER),
]


def run(options):
    about = (
        f"Boosters grow {LEAVES} leaves, or to depth 6 with vector leaves or forests, at a rate of "
        f"{RATE}. The slower jobs take a share of the {options.trees} trees, in every library."
    )
    races = Races("Features: fit", about, replace(options, budget=options.budget / 3))
    for case in CASES:
        for size, n_rows in (("small", SMALL), ("large", case.large)):
            if options.jobs and not any(word in f"{case.job} {size}" for word in options.jobs):
                continue
            data = case.table(scaled(n_rows, options.scale))
            changes = {"leaves": LEAVES, "trees": max(1, round(options.trees * case.trees))}
            settings = options.settings(**changes | (case.changes or {}))
            judge = functools.partial(case.judge, data)
            races.add(
                data, case.job, enter_fits(options.libraries(case.fits), data, settings, judge)
            )
    races.close()
