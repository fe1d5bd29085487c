"""Test losses of the self-tuning specs, against the peers' defaults and with parts taken out."""

import csv
import functools
import statistics
import time

import numpy as np

import ensemblekit as ek
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.workloads import DATA, data_sets

RIVALS = ("chimeraboost", "catboost")
QUICK_SETS = (
    *("adult", "bank_marketing", "higgs", "mammography", "titanic"),
    *("california_housing", "diamonds", "ames", "bike_sharing"),
)
ABLATIONS = {
    "nothing": {},
    "smoothing": {"smoothing": 0.0},
    "row sampling": {"sampler": {"type": "subsample", "fraction": 1.0}},
    "column sampling": {"learner.colsample_bytree": 1.0, "thin_from": None},
    "depth by size (6)": {"learner.max_depth": 6},
    "rate by size (0.1)": {"learning_rate": 0.1},
    "random cuts": {"random_share": 0.0},
    "finer bins": {"refine_below": None},
    "further folds": {"max_folds": 1},
    "crosses": {"derivers": ["calendar", "target_statistics"]},
}


def compare(spec, options):
    """`--peers chimeraboost,catboost` times those in this run, in place of the recorded times."""
    rerun = [name for name in RIVALS if name in (options.peers or ())]
    about = (
        "Test loss over the best peer's, and fit time over each rival's. "
        f"Rivals timed in this run: {', '.join(rerun) or 'none'}; other times are recorded ones."
    )
    names = options.workloads or list(reference())
    start_table(f"The {spec} spec", about, "data", "loss", "fit", *RIVALS)
    table = []
    for name in filter(reference().__contains__, names):
        loss, seconds = measure(name, functools.partial(fit_ours, spec, {}), options.threads)
        theirs = [rival_seconds(name, it, it in rerun, options.threads) for it in RIVALS]
        table.append([loss, *(seconds / it for it in theirs)])
        row(name, f"{loss:.3f}", duration(seconds), *(f"{it:.2f}" for it in table[-1][1:]))
    if table:
        loss, *times = map(statistics.geometric_mean, zip(*table, strict=True))
        row("geometric mean", f"{loss:.3f}", "", *(f"{it:.2f}" for it in times))


def ablate(options):
    names = [name for name in options.workloads or QUICK_SETS if name in reference()]
    start_table("Ablation", "auto's test loss over the best peer's.", "without", *names, "mean")
    for part, overrides in ABLATIONS.items() if names else ():
        fit = functools.partial(fit_ours, "auto", overrides)
        losses = [measure(name, fit, options.threads)[0] for name in names]
        row(part, *(f"{it:.3f}" for it in (*losses, statistics.geometric_mean(losses))))


@functools.cache
def reference():
    """The peers' recorded results, by data set and peer."""
    results, path = {}, DATA / "reference.csv"
    for line in csv.DictReader(path.read_text().splitlines() if path.exists() else ()):
        results.setdefault(line["dataset"], {})[line["peer"]] = line
    return results


def splits(name):
    import polars as pl

    about = data_sets()[name]
    table = pl.read_parquet(DATA / about["file"])
    y, table = table[about["target"]].to_numpy(), table.drop(about["target"])
    if about["task"] in ("binary", "multiclass"):
        y = np.unique(y, return_inverse=True)[1]
    for seed in range(int(reference()[name]["catboost"]["splits"])):
        train, test = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) * 3 // 4])
        yield table[train], y[train], table[test], y[test]


def measure(name, fit, threads):
    """The mean test loss over the best peer's, and the mean time of a fit."""
    task, losses, seconds = data_sets()[name]["task"], [], []
    for X, y, X_test, y_test in splits(name):
        if not losses:  # loads the kernels
            fit(X[:500], np.arange(500) % (3 if task == "multiclass" else 2), task, threads)
        started = time.perf_counter()
        model = fit(X, y, task, threads)
        seconds.append(time.perf_counter() - started)
        losses.append(loss_of(task, y_test, model.raw_predict(X_test)))
    best = min(float(line["loss"]) for line in reference()[name].values())
    return statistics.mean(losses) / best, statistics.mean(seconds)


def loss_of(task, y, predictions):
    means = predictions[:, 0]
    if task == "regression":
        return float(np.sqrt(np.mean((y - means) ** 2)))
    if task == "count":
        return float(2 * np.mean(y * np.log(np.where(y > 0, y, 1) / means) - y + means))
    return float(-np.log(predictions[np.arange(len(y)), y].clip(1e-7)).mean())


def fit_ours(spec, overrides, X, y, task, threads):
    learner = ek.load_spec(spec, overrides | ({"loss": "poisson"} if task == "count" else {}))
    kind = "regression" if task in ("regression", "count") else "classification"
    return ek.fit(learner, X, y, task=kind, threads=threads)


@functools.cache
def rival_seconds(name, peer, rerun, threads):
    if not rerun:
        return float(reference()[name][peer]["fit_seconds"])
    import polars as pl

    task, (table, y, _, _) = data_sets()[name]["task"], next(splits(name))
    categories = [place for place, kind in enumerate(table.dtypes) if kind == pl.String]
    X = table.with_columns(pl.col(pl.String).fill_null("")).to_pandas()
    for rows in (slice(None, None, max(1, len(y) // 3000)), slice(None)):  # the first compiles
        model = rival(peer, task, threads, rounds=None if rows == slice(None) else 5)
        started = time.perf_counter()
        model.fit(X.iloc[rows], y[rows], cat_features=categories or None)
    return time.perf_counter() - started


def rival(peer, task, threads, rounds):
    settings = {"thread_count": threads} | ({"n_estimators": rounds} if rounds else {})
    if peer == "catboost":
        from catboost import CatBoostClassifier as Classifier
        from catboost import CatBoostRegressor as Regressor

        settings |= {"verbose": False, "allow_writing_files": False}
    else:
        from chimeraboost import ChimeraBoostClassifier as Classifier
        from chimeraboost import ChimeraBoostRegressor as Regressor
    if task == "count":
        settings["loss_function" if peer == "catboost" else "loss"] = "Poisson"
    return (Regressor if task in ("regression", "count") else Classifier)(**settings)
