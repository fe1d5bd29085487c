"""Each loss and sampler that a peer also has, judged by that loss on the test rows."""

import functools
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from sklearn import metrics

from tests.benchmarks.peers import BINS, BOOSTERS, OURS, RATE, fit_estimator, fit_ours
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter_fits
from tests.benchmarks.workloads import DATA, Workload, data_sets

LEVELS = [0.1, 0.5, 0.9]
DELTA = 1000.0  # in dollars, for diamonds
LEAVES, FOLDS = 31, 4


def scored_by(metric):
    return lambda data, predict: float(metric(data.test_y, predict(data.test_X)))


def huber(y, predictions):
    errors = np.abs(y - predictions)
    return np.where(errors < DELTA, errors**2 / 2, DELTA * (errors - DELTA / 2)).mean()


def pinballs(y, predictions):
    pairs = zip(predictions.T, LEVELS, strict=True)
    return np.mean([metrics.mean_pinball_loss(y, column, alpha=level) for column, level in pairs])


def normal_nll(y, predictions):
    means, stds = predictions.T
    return np.mean(((y - means) / stds) ** 2 / 2 + np.log(stds * np.sqrt(2 * np.pi)))


def lost_ndcg(data, predict):
    """One over NDCG at 10, so that lower is better and a percent is a percent of NDCG."""
    grades, queries = data.test_y, data.queries
    scores, each = predict(data.test_X), [queries == query for query in np.unique(queries)]
    judged = [rows for rows in each if rows.sum() > 1 and grades[rows].any()]
    return 1 / statistics.mean(
        [float(metrics.ndcg_score([2 ** grades[it] - 1], [scores[it]], k=10)) for it in judged]
    )


def cross_fitted(fit, data, settings):
    """A model for each fold of the queries, which predicts the training rows that it left out."""
    folds = data.queries % FOLDS
    models = [
        fit(replace(data, X=data.X[rows], y=data.y[rows], queries=data.queries[rows]), settings)
        for rows in (folds != fold for fold in range(FOLDS))
    ]
    return lambda X: np.choose(folds, [predict(X) for predict in models])


def given(library, **changes):
    return {library: functools.partial(BOOSTERS[library], **changes)}


def ours(**parts):
    return given(OURS, **parts)


def histograms(**changes):
    return given("scikit-learn", **changes)


def lightgbm(**changes):
    return given("lightgbm", **changes) | given("lightgbm-quantized", **changes)


def xgboost(**changes):
    return given("xgboost", **changes) | given("hessboost", **changes)


def _catboost_normal(data, settings):
    import catboost

    model = catboost.CatBoostRegressor(
        loss_function="RMSEWithUncertainty",
        iterations=settings.trees,
        learning_rate=RATE,
        grow_policy="Depthwise",
        depth=settings.depth,
        l2_leaf_reg=1,
        border_count=BINS - 1,
        bootstrap_type="No",
        thread_count=settings.threads,
        verbose=False,
        allow_writing_files=False,
    ).fit(data.X, data.y)
    return lambda X: model.predict(X) ** [1, 0.5]  # it predicts the variance


def _our_exponential(data, settings):
    learner = {"type": "gradient_boosting", "loss": "exponential", "n_estimators": settings.trees}
    return fit_ours(learner, data, settings)


def _classic_exponential(data, settings):
    from sklearn.ensemble import GradientBoostingClassifier

    parameters = {"loss": "exponential", "n_estimators": settings.trees}
    return fit_estimator(GradientBoostingClassifier, None, data, **parameters)


@dataclass(frozen=True)
class Case:
    job: str
    workload: str
    fits: dict[str, Callable]
    judge: Callable = Workload.loss
    leaves: int | None = LEAVES


# The peers inflate the Poisson hessian by default, which is a lower learning rate in disguise.
CASES = [
    Case(
        "absolute",
        "california_housing",
        ours(loss="absolute")
        | lightgbm(objective="l1")
        | xgboost(objective="reg:absoluteerror")
        | histograms(loss="absolute_error"),
        scored_by(metrics.mean_absolute_error),
    ),
    Case(
        "huber",
        "diamonds",
        ours(loss={"type": "huber", "delta": DELTA}) | lightgbm(objective="huber", alpha=DELTA),
        scored_by(huber),
    ),
    Case(
        "quantile",
        "diamonds",
        ours(loss={"type": "quantile", "alpha": 0.9})
        | lightgbm(objective="quantile", alpha=0.9)
        | xgboost(objective="reg:quantileerror", quantile_alpha=0.9)
        | histograms(loss="quantile", quantile=0.9),
        scored_by(functools.partial(metrics.mean_pinball_loss, alpha=0.9)),
    ),
    Case(
        "three quantiles",
        "california_housing",
        ours(loss={"type": "quantile", "alpha": LEVELS})
        | xgboost(objective="reg:quantileerror", quantile_alpha=LEVELS),
        scored_by(pinballs),
    ),
    Case(
        "poisson",
        "motor_claims",
        ours(loss="poisson")
        | lightgbm(objective="poisson", poisson_max_delta_step=1e-9)
        | xgboost(objective="count:poisson", max_delta_step=0)
        | histograms(loss="poisson"),
        scored_by(metrics.mean_poisson_deviance),
    ),
    Case(
        "gamma",
        "diamonds",
        ours(loss="gamma")
        | lightgbm(objective="gamma")
        | xgboost(objective="reg:gamma")
        | histograms(loss="gamma"),
        scored_by(metrics.mean_gamma_deviance),
    ),
    Case(
        "tweedie",
        "bike_sharing",
        ours(loss="tweedie") | lightgbm(objective="tweedie") | xgboost(objective="reg:tweedie"),
        scored_by(functools.partial(metrics.mean_tweedie_deviance, power=1.5)),
    ),
    Case(
        "normal, depth 6",
        "california_housing",
        ours(loss="normal", validation_fraction=0) | {"catboost, level-wise": _catboost_normal},
        scored_by(normal_nll),
        leaves=None,
    ),
    Case(
        "exponential, depth 3",
        "higgs",
        {OURS: _our_exponential, "scikit-learn": _classic_exponential},
    ),
    Case(
        f"lambdarank, {FOLDS} folds",
        "lambdarank",
        ours(loss="lambdarank")
        | lightgbm(objective="lambdarank")
        | given("xgboost", objective="rank:ndcg", lambdarank_num_pair_per_sample=30),
        lost_ndcg,
    ),
    Case("goss", "flights", ours(sampler="goss") | lightgbm(data_sample_strategy="goss")),
    Case(
        "mvs",
        "adult",
        ours(sampler={"type": "mvs", "fraction": 0.3})
        | xgboost(sampling_method="gradient_based", subsample=0.3),
    ),
]


def ranking_workload():
    """Every query is tested, by `cross_fitted`: a quarter of them is too few to judge by."""
    import polars as pl

    table = pl.read_parquet(DATA / data_sets()["lambdarank"]["file"])
    X = table.drop("relevance", "query").cast(pl.Float32).to_numpy(order="c")
    y, queries = table["relevance"].to_numpy().astype(float), table["query"].to_numpy()
    return Workload("lambdarank", X, y, X, y, 0, queries=queries)


def run(options):
    about = (
        f"{options.trees} rounds of {LEAVES} leaves, otherwise set as for boosting, with "
        "categories as numbers. The loss is the job's own: deviance, pinball or 1 / NDCG at 10."
    )
    races = Races("Losses and samplers: fit", about, replace(options, budget=options.budget / 2))
    for case in CASES:
        if case.workload not in (options.workloads or data_sets()):
            continue
        (data,) = replace(options, workloads=None).load(case.workload)
        data = ranking_workload() if case.workload == "lambdarank" else data.as_numbers()
        chosen = options.libraries({name.split(",")[0]: name for name in case.fits})
        fits = {name: case.fits[name] for name in chosen.values()}
        if data.queries is not None:
            fits = {name: functools.partial(cross_fitted, fit) for name, fit in fits.items()}
        judge = functools.partial(case.judge, data)
        races.add(
            data, case.job, enter_fits(fits, data, options.settings(leaves=case.leaves), judge)
        )
    races.close()
