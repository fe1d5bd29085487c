"""Each library, at matched settings: `fit(workload, settings)` returns a function that predicts.

A library is imported on first use, so that a process which measures one does not hold the others.
"""

import functools
import importlib
from dataclasses import dataclass
from importlib import metadata

import numpy as np

OURS = "ensemblekit"
PACKAGES = {
    "xgboost": ("xgboost-cpu", "xgboost"),
    "lightgbm": ("lightgbm",),
    "lightgbm-quantized": ("lightgbm",),
    "scikit-learn": ("scikit-learn",),
    "hessboost": ("hessboost",),
    "bonsai": ("bonsai-gbt",),
    "catboost": ("catboost",),
    "chimeraboost": ("chimeraboost",),
    "intelex": ("scikit-learn-intelex",),
    "ydf": ("ydf",),
    "shap": ("shap",),
}
RATE, BINS = 0.1, 255


@dataclass(frozen=True)
class Settings:
    trees: int
    threads: int
    leaves: int | None = 63  # best-first; None grows level by level to `depth`
    depth: int = 6
    min_leaf: int = 1
    fraction: float = 1.0
    extra_trees: bool = False
    seed: int = 0


class UnmatchedError(Exception):
    """The library has no equivalent of these settings."""


@functools.cache
def version_of(name):
    for package in PACKAGES.get(name, (name,)):
        for found in metadata.distributions(name=package):
            return found.version
    return None


def fit_ours(learner, data, settings):
    import ensemblekit as ek

    task = "classification" if data.n_classes else "regression"
    given = {"categorical": data.categories, "threads": settings.threads, "seed": settings.seed}
    given |= {"group": data.queries, "sample_weight": data.weights}
    model = ek.fit(learner, data.X, data.y, task=task, **given)
    return model.predict_proba if data.n_classes else model.predict


def fit_estimator(classifier, regressor, data, **parameters):
    model = (classifier if data.n_classes else regressor)(**parameters).fit(data.X, data.y)
    return model.predict_proba if data.n_classes else model.predict


def our_booster(data, settings, loss=None, sampler=None, **others):
    return fit_ours(our_learner(data, settings, loss, sampler, **others), data, settings)


def our_learner(data, settings, loss=None, sampler=None, **others):
    from ensemblekit_plugins import XGB, Softmax, Subsample, Tree

    tree = Tree(
        max_leaves=settings.leaves,
        max_depth=None if settings.leaves else settings.depth,
        min_samples_leaf=settings.min_leaf,
        max_bins=BINS,
    )
    return XGB(
        learner=tree,
        n_estimators=settings.trees,
        learning_rate=RATE,
        reg_lambda=1.0,
        min_child_weight=1.0,
        loss=Softmax(hessian_factor=2.0) if data.n_classes > 2 else loss,
        sampler=Subsample(fraction=settings.fraction) if settings.fraction < 1 else sampler,
        **others,
    )


def _softmax_scale(data, hessian_factor):
    """XGBoost doubles the softmax hessian, as we do. A library with another factor takes the very
    same steps once its rate, its penalty and its least hessian are multiplied by this."""
    return hessian_factor / 2 if data.n_classes > 2 else 1.0


def _xgboost_style(library, data, settings, **changes):
    if settings.min_leaf > 1:
        raise UnmatchedError
    module = importlib.import_module(library)
    objectives = {"binary": "binary:logistic", "multiclass": "multi:softprob"}
    parameters = {
        "objective": objectives.get(data.task, "reg:squarederror"),
        "eta": RATE,
        "max_bin": BINS,
        "subsample": settings.fraction,
        "nthread": settings.threads,
        "max_depth": settings.depth,
    }
    if settings.leaves:
        parameters |= {"max_depth": 0, "max_leaves": settings.leaves, "grow_policy": "lossguide"}
    if data.n_classes > 2:
        parameters["num_class"] = data.n_classes
    parameters |= changes
    kinds = ["c" if place in data.categories else "q" for place in range(data.X.shape[1])]
    if library == "xgboost":
        rows = module.QuantileDMatrix(
            data.X,
            data.y,
            weight=data.weights,
            group=data.query_sizes,
            feature_types=kinds,
            max_bin=BINS,
            nthread=settings.threads,
        )
        return module.train(parameters, rows, settings.trees).inplace_predict
    rows = module.DMatrix(data.X, data.y, weight=data.weights, feature_types=kinds)
    model = module.train(parameters, rows, settings.trees, verbose_eval=False)
    return lambda X: model.predict_row(X[0]) if X.shape[0] == 1 else model.predict(X)


def _lightgbm(data, settings, quantized=False, **changes):
    import lightgbm

    scale = _softmax_scale(data, data.n_classes / max(1, data.n_classes - 1))
    parameters = {
        "objective": data.task,
        "num_class": data.n_classes if data.n_classes > 2 else 1,
        "learning_rate": RATE * scale,
        "lambda_l2": scale,
        "min_sum_hessian_in_leaf": scale,
        "min_data_in_leaf": settings.min_leaf,
        "num_leaves": settings.leaves or 2**settings.depth,
        "max_depth": -1 if settings.leaves else settings.depth,
        "max_bin": BINS,
        "bagging_fraction": settings.fraction,
        "bagging_freq": int(settings.fraction < 1),
        "use_quantized_grad": quantized,
        "num_threads": settings.threads,
        "verbose": -1,
    }
    rows = lightgbm.Dataset(
        data.X,
        data.y,
        weight=data.weights,
        group=data.query_sizes,
        categorical_feature=list(data.categories),
    )
    model = lightgbm.train(parameters | changes, rows, settings.trees)
    return functools.partial(model.predict, num_threads=settings.threads)


@functools.cache
def _openmp():
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="openmp")


def _histogram_boosting(data, settings, **changes):
    from sklearn import ensemble

    if settings.fraction < 1:
        raise UnmatchedError
    _openmp().limit(limits=settings.threads)
    scale = _softmax_scale(data, 1)
    few_levels = [place for place in data.categories if np.nanmax(data.X[:, place]) < BINS]
    return fit_estimator(
        ensemble.HistGradientBoostingClassifier,
        ensemble.HistGradientBoostingRegressor,
        data,
        max_iter=settings.trees,
        learning_rate=RATE * scale,
        l2_regularization=scale,
        max_leaf_nodes=settings.leaves,
        max_depth=None if settings.leaves else settings.depth,
        min_samples_leaf=settings.min_leaf,
        max_bins=BINS,
        categorical_features=few_levels or None,
        early_stopping=False,
        **changes,
    )


def _bonsai(data, settings):
    import bonsai

    scale = _softmax_scale(data, 1)
    return fit_estimator(
        bonsai.BonsaiClassifier,
        bonsai.BonsaiRegressor,
        data,
        n_iters=settings.trees,
        learning_rate=RATE * scale,
        grower="leafwise" if settings.leaves else "depthwise",
        max_depth=settings.leaves or settings.depth,
        max_leaves=settings.leaves or 2**settings.depth,
        max_bin=BINS,
        subsample=settings.fraction if settings.fraction < 1 else None,
        n_threads=settings.threads,
        params={
            "tree.min_data_in_leaf": settings.min_leaf,
            "tree.lambda_l2": scale,
            "tree.min_child_hess": scale,
        },
    )


def _catboost(data, settings):
    import catboost

    if settings.leaves or settings.min_leaf > 1:
        raise UnmatchedError
    return fit_estimator(
        catboost.CatBoostClassifier,
        catboost.CatBoostRegressor,
        data,
        iterations=settings.trees,
        learning_rate=RATE,
        depth=settings.depth,
        l2_leaf_reg=1,
        bootstrap_type="Bernoulli",
        subsample=settings.fraction,
        thread_count=settings.threads,
        verbose=False,
        allow_writing_files=False,
    )


BOOSTERS = {
    OURS: our_booster,
    "xgboost": functools.partial(_xgboost_style, "xgboost"),
    "lightgbm": _lightgbm,
    "lightgbm-quantized": functools.partial(_lightgbm, quantized=True),
    "scikit-learn": _histogram_boosting,
    "hessboost": functools.partial(_xgboost_style, "hessboost"),
    "bonsai": _bonsai,
    "catboost": _catboost,
}
# Its trees are symmetric, so it does other work: it is shown on request, and never the one to beat.
FOR_REFERENCE = ("catboost",)
