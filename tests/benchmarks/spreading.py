"""Comparing and tuning beside their peers, and the work that spreads over a cluster."""

import functools

import numpy as np

import ensemblekit as ek
from tests.benchmarks.timing import interleaved


def _rows(n_rows, options):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(int(n_rows * options.scale), 28)).astype(np.float32)
    signal = X[:, 0] * X[:, 1] + np.sin(X[:, 2:6]).sum(axis=1)
    return X, (signal + rng.logistic(size=len(X)) > 0).astype(int)


def _booster(options):
    tree = {"type": "tree", "max_leaves": 31, "min_samples_leaf": 20}
    return {"type": "xgb", "n_estimators": options.trees, "learning_rate": 0.1, "learner": tree}


def _lightgbm(options, threads, **settings):
    from lightgbm import LGBMClassifier

    return LGBMClassifier(n_estimators=options.trees, n_jobs=threads, verbose=-1, **settings)


def _cross_validate(X, y, options, jobs):
    from sklearn.model_selection import cross_validate

    model = _lightgbm(options, max(1, options.threads // abs(jobs)))
    return cross_validate(model, X, y, scoring=["neg_log_loss", "roc_auc"], n_jobs=jobs)


SEARCH = {
    "learning_rate": {"low": 0.01, "high": 0.3, "log": True},
    "learner.max_leaves": {"low": 4, "high": 64, "log": True},
}
TRIALS = 20


def _optuna(X, y, options):
    """The same ranges, sampler and pruner, on folds that LightGBM bins once."""
    import lightgbm
    import optuna
    from sklearn.metrics import log_loss
    from sklearn.model_selection import StratifiedKFold

    splits = StratifiedKFold(shuffle=True, random_state=0).split(X, y)
    folds = [(lightgbm.Dataset(X[train], y[train]), X[held], y[held]) for train, held in splits]

    def objective(trial):
        settings = {"objective": "binary", "verbose": -1, "num_threads": options.threads}
        settings["learning_rate"] = trial.suggest_float("rate", **SEARCH["learning_rate"])
        settings["num_leaves"] = trial.suggest_int("leaves", **SEARCH["learner.max_leaves"])
        losses = []
        for step, (train, rows, truth) in enumerate(folds):
            model = lightgbm.train(settings, train, options.trees)
            losses.append(log_loss(truth, model.predict(rows)))
            trial.report(np.mean(losses), step)
            if trial.should_prune():
                raise optuna.TrialPruned
        return np.mean(losses)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=1)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=0), pruner=pruner)
    study.optimize(objective, TRIALS)


def _is_chosen(name, options):
    return not options.jobs or name in options.jobs


def _print(name, X, jobs, options):
    if _is_chosen(name, options):
        cells = [f"{seconds:.2f} s" for seconds in interleaved(jobs, options)]
        print("|", " | ".join([f"{name}, {len(X):,} rows", *cells]), "|", flush=True)


def selection(options):
    print("\n| Job | ensemblekit | LightGBM under cross_validate or Optuna |\n|---|---|---|")
    spec, threads = _booster(options), options.threads
    X, y = _rows(500, options)
    ek.tune(spec, X, y, trials=1), _cross_validate(X, y, options, threads)  # imports and kernels
    for n_rows in (2000, 100_000):
        X, y = _rows(n_rows, options)
        ours = functools.partial(ek.compare, spec, X, y, threads=threads)
        theirs = functools.partial(_cross_validate, X, y, options, threads)
        _print("compare", X, [ours, theirs], options)
    for n_rows in (2000, 20_000):
        X, y = _rows(n_rows, options)
        ours = functools.partial(ek.tune, spec, X, y, search=SEARCH, trials=TRIALS, threads=threads)
        _print("tune", X, [ours, functools.partial(_optuna, X, y, options)], options)


def _on_dask(job, X, y):
    import joblib

    with joblib.parallel_config("dask"):
        job(X, y)


def cluster(options):
    """One worker process for each thread that the local run has."""
    from sklearn.ensemble import RandomForestClassifier

    from ensemblekit import dask
    from ensemblekit.dask.members import fit_members
    from tests.dask.clusters import local_client

    def row(name, n_rows, local, spread, peer, learner, **keywords):
        jobs = [
            functools.partial(local, learner, threads=threads, **keywords),
            functools.partial(spread, client, learner, **keywords),
            *([functools.partial(_on_dask, peer)] if peer else []),
        ]
        if _is_chosen(name, options):
            X, y = _rows(n_rows, options)
            for job in jobs:  # imports and kernels
                job(X[:300], y[:300])
            _print(name, X, [functools.partial(job, X, y) for job in jobs], options)

    print("\n| Job | One process | Cluster | Peer on the cluster |\n|---|---|---|---|")
    spec, threads = _booster(options), options.threads
    with local_client(n_workers=threads, threads_per_worker=1) as client, client.as_current():
        forest = ek.load_spec("random_forest", {"n_estimators": options.trees})
        theirs = RandomForestClassifier(options.trees, n_jobs=-1)
        row("forest", 50_000, ek.fit, fit_members, theirs.fit, forest)
        validate = functools.partial(_cross_validate, options=options, jobs=threads)
        row("compare", 100_000, ek.compare, dask.compare, validate, spec)
        row("tune", 20_000, ek.tune, dask.tune, None, spec, search=SEARCH, trials=TRIALS)
        if _is_chosen("predict", options):
            _predict(client, options)


def _predict(client, options):
    import dask.array as da
    import xgboost
    import xgboost.dask

    from ensemblekit.dask import predict_proba

    X, y = _rows(20_000, options)
    model = ek.fit(_booster(options), X, y)
    settings = {"max_leaves": 31, "max_depth": 0, "grow_policy": "lossguide"}
    booster = xgboost.XGBClassifier(n_estimators=options.trees, **settings).fit(X, y).get_booster()
    X, _ = _rows(2_000_000, options)
    pieces = [(client.scatter(it, hash=False), it.shape, it.dtype) for it in np.array_split(X, 8)]
    rows = da.concatenate([da.from_delayed(*piece) for piece in pieces])
    jobs = [
        lambda: model.predict_proba(X),
        lambda: client.compute(predict_proba(client, model, rows)).result(),
        lambda: client.compute(xgboost.dask.predict(client, booster, rows)).result(),
    ]
    for job in jobs:
        job()
    _print("predict", X, jobs, options)
