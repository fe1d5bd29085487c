"""Boosting on a local Dask cluster of single-threaded workers, and what it sends."""

import functools
import pickle
from dataclasses import replace

from tests.benchmarks.peers import BINS, OURS, RATE, our_booster, our_learner
from tests.benchmarks.report import Races, duration, row, start_table
from tests.benchmarks.timing import enter, enter_fits
from tests.benchmarks.workloads import scaled, synthetic

_PARTITIONS = 20


def _ours(client, X, y, data, settings):
    import ensemblekit.dask

    return ensemblekit.dask.fit(client, our_learner(data, settings), X, y).predict_proba


def _xgboost(client, X, y, data, settings):
    import xgboost.dask

    parameters = {"objective": "binary:logistic", "eta": RATE, "max_bin": BINS}
    parameters["max_depth"] = 0 if settings.leaves else settings.depth
    if settings.leaves:
        parameters |= {"max_leaves": settings.leaves, "grow_policy": "lossguide"}
    rows = xgboost.dask.DaskQuantileDMatrix(client, X, y, max_bin=BINS)
    return xgboost.dask.train(client, parameters, rows, settings.trees)["booster"].inplace_predict


def _lightgbm(client, X, y, data, settings):
    import lightgbm

    model = lightgbm.DaskLGBMClassifier(
        client=client,
        n_estimators=settings.trees,
        learning_rate=RATE,
        reg_lambda=1.0,
        min_child_weight=1.0,
        min_child_samples=1,
        num_leaves=settings.leaves or 2**settings.depth,
        max_depth=-1 if settings.leaves else settings.depth,
        max_bin=BINS,
        tree_learner="data",
        verbose=-1,
    )
    return model.fit(X, y).to_local().predict_proba


def _counting_exchanges():
    """On a worker: count the exchanges, and the bytes that this worker puts into them."""
    from ensemblekit.dask.relay import Relay

    def exchange(relay, value, join, plain=Relay.exchange):
        Relay.traffic += [len(pickle.dumps(value))]
        return plain(relay, value, join)

    Relay.traffic, Relay.exchange = [], exchange


def _take_traffic():
    from ensemblekit.dask.relay import Relay

    sizes, Relay.traffic = Relay.traffic, []
    return len(sizes), sum(sizes)


def _exchange_seconds(client):
    """Stumps on few rows do next to nothing but exchange."""
    import dask.array as da

    import ensemblekit.dask
    from ensemblekit_plugins import XGB, Tree

    data, found = synthetic("tiny", 4096, 4), []
    for trees in (2, 2, 302):
        learner = XGB(n_estimators=trees, learner=Tree(max_depth=1))
        fit = functools.partial(ensemblekit.dask.fit, client, learner, da.asarray(data.X), data.y)
        found.append((enter(fit).seconds, max(client.run(_take_traffic).values())[0]))
    return (found[2][0] - found[1][0]) / (found[2][1] - found[1][1])


def _traffic(client, fits, data, shapes):
    client.run(_counting_exchanges)
    latency = duration(_exchange_seconds(client))
    about = f"One worker's part. An exchange of a few bytes takes {latency}."
    start_table(
        "Traffic", about, "job", "exchanges a tree", "MB sent a tree", "MB before the first"
    )
    for job, settings in shapes.items():
        counts = []
        for trees in (1, 21):
            fits[OURS](data, replace(settings, trees=trees))
            counts.append(max(client.run(_take_traffic).values()))
        trips, sent = ((more - fewer) / 20 for fewer, more in zip(*counts, strict=True))
        row(job, f"{trips:.1f}", f"{sent / 1e6:.2f}", f"{(counts[0][1] - sent) / 1e6:.0f}")


def run(options):
    import dask.array as da
    from distributed import wait

    from tests.dask.clusters import local_client

    data = synthetic("tall", scaled(5_000_000, options.scale), 28)
    shapes = {"63 leaves": options.settings(), "depth 6": options.settings(leaves=None)}
    with (
        local_client(n_workers=options.threads, threads_per_worker=1) as client,
        client.as_current(),
    ):

        @functools.cache
        def on_workers(n_rows):
            step = -(-n_rows // _PARTITIONS)
            pieces = [
                [it[first : first + step] for first in range(0, n_rows, step)]
                for it in (data.X[:n_rows], data.y[:n_rows])
            ]
            X, y = (
                da.concatenate(
                    [
                        da.from_delayed(future, piece.shape, piece.dtype)
                        for future, piece in zip(client.scatter(some), some, strict=True)
                    ]
                )
                for some in pieces
            )
            wait(held := client.persist([X, y]))
            return held

        def on_cluster(fit):
            return lambda data, settings: fit(client, *on_workers(len(data.y)), data, settings)

        on_workers(len(data.y))
        known = {OURS: _ours, "xgboost": _xgboost, "lightgbm": _lightgbm}
        fits = {name: on_cluster(fit) for name, fit in options.libraries(known).items()}
        about = (
            f"{len(data.y):,} x 28 in {_PARTITIONS} partitions that {options.threads} worker "
            "processes of one thread already hold."
        )
        races, alone = Races("Boosting on a cluster", about, options), {}
        for job, settings in shapes.items():
            races.add(data, job, enter_fits(fits, data, settings, data.loss))
            our_booster(data.head(2000), settings)
            alone[job] = duration(enter(functools.partial(our_booster, data, settings)).seconds)
        races.close()
        print(f"\nOurs in one process of {options.threads} threads: {alone}")
        _traffic(client, fits, data, shapes)
