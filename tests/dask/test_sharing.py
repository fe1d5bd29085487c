"""Boosting on rows divided among real worker processes, against the fit of one process."""

import functools
import gc
import operator
import os
import signal

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from dask import delayed
from distributed import Client, Status

import ensemblekit as ek
import ensemblekit.dask
from ensemblekit import cli
from ensemblekit.dask import relay, sharing
from ensemblekit.dask.dividing import runs_of
from ensemblekit_plugins import XGB, GradientBoosting, ResidualBoosting, Tree
from tests.dask.clusters import local_client, wait_until

N_ROWS = 5000
RNG = np.random.default_rng(0)
X = RNG.normal(size=(N_ROWS, 6)).astype(np.float32)
X[RNG.random(X.shape) < 0.02] = np.nan
SIGNAL = np.nan_to_num(X[:, 0] * X[:, 1] + X[:, 2]) + RNG.normal(0, 0.5, N_ROWS)
FRAME = pd.DataFrame(X, columns=list("abcdef")).assign(
    town=np.append(RNG.choice(["Ely", "Rye", "Wye"], N_ROWS - 200), ["Oban"] * 200),
    day=pd.Timestamp("2024-01-01") + pd.to_timedelta(RNG.integers(300, size=N_ROWS), "D"),
    weight=RNG.exponential(0.5, N_ROWS),
)
FRAME["label"] = np.where(SIGNAL + 3 * (FRAME["town"] == "Oban") > 0.5, "yes", "no")
QUICK = XGB(n_estimators=8, learning_rate=0.3, sampler="subsample", learner=Tree(max_leaves=20))


def partitioned(frame, bounds):
    pieces = [
        frame.iloc[start:stop] for start, stop in zip([0, *bounds], [*bounds, None], strict=True)
    ]
    return dd.from_delayed([*map(delayed, pieces)], meta=frame.iloc[:0])


def assert_same(ours, theirs, table):
    assert ours.schema.columns == theirs.schema.columns
    assert ours.predictor.facts() == theirs.predictor.facts()
    for one, other in zip(ours.predictor.members, theirs.predictor.members, strict=True):
        assert one.nodes.tolist() == other.nodes.tolist()
    answer = "predict_proba" if ours.task == "classification" else "predict"
    assert getattr(ours, answer)(table).tobytes() == getattr(theirs, answer)(table).tobytes()


def traces_of_fits(client):
    left = client.run(lambda dask_worker: [*dask_worker.extensions, *dask_worker.handlers])
    return [name for names in left.values() for name in names if "ensemblekit" in name]


@pytest.mark.parametrize("chunks", [(N_ROWS, 6), (333, 4), ((0, 1, 2999, 0, 2000), 6)])
def test_arrays_in_any_chunks(cluster_client, chunks):
    rows, y = da.from_array(X, chunks), da.from_array(SIGNAL, 700)
    model = ek.dask.fit(cluster_client, QUICK, rows, y, seed=5)
    assert_same(model, ek.fit(QUICK, X, SIGNAL, seed=5), X)


@pytest.mark.parametrize(
    "learner",
    [
        XGB(n_estimators=60, learning_rate=0.7, early_stopping_rounds=3, sampler="goss"),
        GradientBoosting(n_estimators=5, class_weight="balanced"),
    ],
)
def test_a_dataframe_with_empty_partitions_and_a_level_in_one(cluster_client, learner):
    frame, reports = partitioned(FRAME, [0, 1200, 1200, 4800]), []
    model = ek.dask.fit(
        cluster_client,
        learner,
        frame,
        "label",
        sample_weight="weight",
        progress=lambda *it: reports.append(it),
    )
    assert_same(model, ek.fit(learner, FRAME, "label", sample_weight="weight"), FRAME)
    assert "Oban" in model.schema.columns[6].levels
    assert reports[-1][1] == learner.n_estimators


def test_series_values_in_memory_and_a_validation_set(cluster_client):
    frame, learner = partitioned(FRAME, [900]), XGB(n_estimators=30, early_stopping_rounds=2)
    kept, weights = frame[frame["weight"] > 0.1], np.arange(sum(FRAME["weight"] > 0.1)) % 3
    held = FRAME[FRAME["weight"] <= 0.1]
    model = ek.dask.fit(
        cluster_client,
        learner,
        kept.drop(columns="label"),
        kept["label"],
        sample_weight=weights,
        eval_set=(partitioned(held, [3]), held["label"]),
    )
    whole = FRAME[FRAME["weight"] > 0.1]
    alone = ek.fit(learner, whole, "label", sample_weight=weights, eval_set=held)
    assert_same(model, alone, FRAME)


def test_values_without_a_shape_are_divided_too(cluster_client):
    rows, weights = da.from_array(X, (999, 6)), range(N_ROWS)
    model = ek.dask.fit(cluster_client, QUICK, rows, pa.array(SIGNAL), sample_weight=weights)
    assert_same(model, ek.fit(QUICK, X, SIGNAL, sample_weight=weights), X)


@pytest.mark.parametrize("method", ["p2p", "disk"])
def test_arrays_of_a_shuffled_dataframe_must_share_its_shuffle(cluster_client, method):
    frame = dd.from_pandas(FRAME[["a", "b", "weight"]], npartitions=3)
    with dask.config.set({"dataframe.shuffle.method": method}):
        for mixed in (frame.shuffle("b"), frame.merge(frame[["weight"]], broadcast=False)):
            for y in (mixed["weight"], mixed["weight"].to_dask_array(), SIGNAL):
                with pytest.raises(ek.DataError, match="not shuffle X and y alike"):
                    ek.dask.fit(cluster_client, QUICK, mixed[["a"]].to_dask_array(), y)
            with pytest.raises(ek.DataError, match="not shuffle X and y alike"):
                ek.dask.fit(cluster_client, "random_forest", mixed, SIGNAL)
            with pytest.raises(ek.DataError, match="not shuffle X and y alike"):
                ek.dask.compare(cluster_client, ["tree"], mixed, SIGNAL)
        both = frame.shuffle("b").to_dask_array()
    model = ek.dask.fit(cluster_client, XGB(n_estimators=20), both, both[:, 2])
    rows = FRAME[["a", "b", "weight"]].to_numpy()
    assert np.corrcoef(model.predict(rows), rows[:, 2])[0, 1] > 0.95


def test_a_loss_from_the_users_script_and_adding_rounds(cluster_client):
    @ek.part("pseudo_huber")
    class PseudoHuber(ek.Loss):
        def value(self, y, scores):
            return np.hypot(1, scores - y)

        def derivatives(self, y, scores):
            return (scores - y) / self.value(y, scores), self.value(y, scores) ** -3

    learner, rows = XGB(n_estimators=4, loss=PseudoHuber()), da.from_array(X, (999, 6))
    first = ek.dask.fit(cluster_client, learner, rows, SIGNAL)
    more = ek.dask.fit(cluster_client, None, rows, SIGNAL, init_model=first)
    assert_same(more, ek.fit(None, X, SIGNAL, init_model=ek.fit(learner, X, SIGNAL)), X)


def test_constant_features_give_a_constant_model(cluster_client):
    model = ek.dask.fit(cluster_client, QUICK, da.ones((N_ROWS, 2), chunks=999), SIGNAL)
    assert_same(model, ek.fit(QUICK, np.ones((N_ROWS, 2)), SIGNAL), X[:, :2])
    assert model.predict(X[:, :2]) == pytest.approx(SIGNAL.mean(), abs=0.02)


def test_fewer_rows_than_workers_can_share(cluster_client):
    learner = ResidualBoosting(n_estimators=3)
    model = ek.dask.fit(cluster_client, learner, da.from_array(X[:30], 7), SIGNAL[:30])
    assert_same(model, ek.fit(learner, X[:30], SIGNAL[:30]), X)


@pytest.mark.parametrize("spec", ["xgb", "bagged.toml"])
def test_the_command_reads_parquet_on_the_workers(spec, cluster_client, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows").mkdir()
    for number, start in enumerate(range(0, N_ROWS, 450)):
        FRAME[start : start + 450].to_parquet(f"rows/part.{number}.parquet")
    booster = 'type = "xgb", n_estimators = 5, early_stopping_rounds = 2'
    bagged = f'[model]\ntype = "bagging"\nlearner = {{ {booster} }}'
    (tmp_path / "bagged.toml").write_text(bagged)
    arguments = f"fit rows --target label --spec {spec} --set n_estimators=5"
    arguments += " --validation rows/part.3.parquet"
    arguments += " --set early_stopping_rounds=2" if spec == "xgb" else ""
    for more in ("-o alone.ek", f"-o m.ek --cluster {cluster_client.scheduler.address}"):
        with pytest.raises(SystemExit, match="0"):
            cli.main([*arguments.split(), *more.split()])
    assert (ek.load("m.ek").predict_proba(FRAME) == ek.load("alone.ek").predict_proba(FRAME)).all()


def test_independent_members_are_spread_instead(cluster_client):
    learner = ek.load_spec("random_forest", {"n_estimators": 4})
    model = ek.dask.fit(cluster_client, learner, da.from_array(X, (999, 6)), SIGNAL)
    assert (model.predict(X) == ek.fit(learner, X, SIGNAL).predict(X)).all()


@pytest.mark.parametrize(
    ("learner", "changes", "message"),
    [
        ("adaboost", {}, "adaboost needs all rows in one place"),
        (XGB(loss="absolute"), {}, "loss: absolute needs all rows"),
        (XGB(learner=Tree()), {}, "over 4096 leaves"),
        (XGB(learner=Tree(max_depth=12)), {"X": da.random.random((N_ROWS, 600))}, "over 8 GiB"),
        (QUICK, {"group": np.arange(N_ROWS)}, "group: cannot be used"),
        (QUICK, {"y": {"signal": SIGNAL}}, "y is a dict, which cannot be divided"),
        (QUICK, {"y": SIGNAL[:10]}, "y has 10 rows, but X has 5000"),
        (QUICK, {"y": np.append(SIGNAL[1:], np.nan)}, "in 1 of 5000 rows, first in row 4999"),
        (XGB(loss="poisson"), {}, "y is negative in .* of 5000 rows"),
        (QUICK, {"X": delayed(X)}, "X is a Delayed"),
        (QUICK, {"X": da.zeros((0, 3)), "y": SIGNAL[:0]}, "X has 0 rows"),
    ],
)
def test_refusals(cluster_client, learner, changes, message):
    arguments = {"X": da.from_array(X, (999, 6)), "y": SIGNAL} | changes
    with pytest.raises(ek.EnsembleKitError, match=message):
        ek.dask.fit(cluster_client, learner, **arguments)


def test_an_error_on_one_worker_ends_the_fit_everywhere(cluster_client):
    @ek.part("faulty")
    class Faulty(ek.Loss):
        def value(self, y, scores):
            return (scores - y) ** 2

        def derivatives(self, y, scores):
            if y[0] != SIGNAL[0]:
                raise ZeroDivisionError("only on the second worker")
            return scores - y, 1.0

    with pytest.raises(ZeroDivisionError, match="second worker"):
        ek.dask.fit(cluster_client, XGB(loss=Faulty()), da.from_array(X, (999, 6)), SIGNAL)
    assert not traces_of_fits(cluster_client)


def test_workers_drop_their_rows_when_the_driver_vanishes(cluster_client, monkeypatch):
    def vanish(fit, name, tasks):
        driver.gather([*tasks.values()])
        assert traces_of_fits(cluster_client)
        driver.close()
        driver.cancel = driver.run = lambda *_, **__: None  # a dead process cleans nothing up
        wait_until(lambda: not traces_of_fits(cluster_client))
        raise SystemExit

    monkeypatch.setattr(sharing.SharedFit, "_as_finished", vanish)
    driver = Client(cluster_client.scheduler.address, set_as_default=False)
    with pytest.raises(SystemExit):
        ek.dask.fit(driver, QUICK, da.from_array(X, (999, 6)), SIGNAL)


def test_a_worker_paused_for_lack_of_memory_is_not_awaited_for_ever(cluster_client, monkeypatch):
    def set_status(status, dask_worker):
        dask_worker.status = status

    monkeypatch.setattr(sharing, "_SECONDS_BETWEEN_STALL_CHECKS", 0)
    full = max(cluster_client.nthreads())
    cluster_client.run(set_status, Status.paused, workers=[full])
    try:
        with pytest.raises(ek.dask.ClusterError, match=f"{full} stays paused"):
            ek.dask.fit(cluster_client, QUICK, da.from_array(X, (999, 6)), SIGNAL)
    finally:
        cluster_client.run(set_status, Status.running, workers=[full])


def test_workers_keep_no_raw_rows_while_they_boost(cluster_client):
    def raw_rows():
        gc.collect()
        held = (it for holder in gc.get_objects() for it in gc.get_referents(holder))
        return sum(
            len(it)
            for it in held
            if type(it) is np.ndarray
            and it.shape[1:] == (23,)
            and it.dtype == np.float32
            and len(it) > 100
        )

    class Seen(Exception):
        pass

    def look(done, total):
        if done > 1:
            raise Seen(cluster_client.run(raw_rows))

    rows = da.random.default_rng(0).random((N_ROWS, 23), np.float32, chunks=(700, 23))
    with pytest.raises(Seen) as seen:
        ek.dask.fit(cluster_client, XGB(n_estimators=10**5), rows, SIGNAL, progress=look)
    assert set(seen.value.args[0].values()) == {0}


@pytest.mark.parametrize("victim", [0, -1], ids=["the leader", "another"])
def test_a_killed_worker_changes_nothing(cluster_client, victim):
    learner, rounds = XGB(n_estimators=120, sampler="subsample", validation_fraction=0.1), []
    cluster_client.wait_for_workers(2)

    def kill_once(done, total):
        if not rounds:
            assert done < total
            os.kill(sorted(cluster_client.run(os.getpid).items())[victim][1], signal.SIGTERM)
        rounds.append(done)

    frame = partitioned(FRAME, [1000, 2000, 4000])
    model = ek.dask.fit(cluster_client, learner, frame, "label", progress=kill_once)
    assert_same(model, ek.fit(learner, FRAME, "label"), FRAME)
    cluster_client.wait_for_workers(2)


def test_a_fit_that_must_always_start_over_gives_up(cluster_client, monkeypatch):
    attempts = []

    def lose_a_worker_after_saving(self):
        attempts.append(self._state)
        self._state = bytes([len(attempts)])
        assert len(attempts) < 10
        raise relay.BrokenRelayError

    monkeypatch.setattr(sharing.SharedFit, "_attempt", lose_a_worker_after_saving)
    shuffled = partitioned(FRAME, [2500]).shuffle("a", shuffle_method="p2p")
    with pytest.raises(ek.EnsembleKitError, match="4 times in a row"):
        ek.dask.fit(cluster_client, QUICK, shuffled, "label")
    assert attempts == [None] * 4


def test_a_deep_tree_of_workers(monkeypatch):
    monkeypatch.setattr(relay, "FAN_IN", 2)
    with local_client(
        n_workers=6, threads_per_worker=1, processes=False, protocol="tcp://"
    ) as client:
        model = ek.dask.fit(client, QUICK, da.from_array(X, (999, 6)), SIGNAL)
    assert_same(model, ek.fit(QUICK, X, SIGNAL), X)


@pytest.mark.parametrize("count", [1, 2, 9, 10, 64, 200])
def test_values_are_joined_in_row_order(count):
    parents = relay.parents_of(count)

    def joined(place):
        children = [child for child, parent in enumerate(parents) if parent == place]
        assert len(children) <= relay.FAN_IN
        return functools.reduce(operator.add, map(joined, children), [place])

    assert joined(0) == list(range(count))


def test_rows_are_divided_by_threads_at_whole_chunks():
    assert runs_of(10_000, [1, 3]) == [range(2560), range(2560, 10_000)]
    assert runs_of(1025, [64, 1, 1]) == [range(512), range(512, 1024), range(1024, 1025)]
