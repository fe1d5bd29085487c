"""A fit on the cluster gives the local model, bit for bit."""

import collections
import os
import signal
import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse

import ensemblekit as ek
from ensemblekit.dask.members import fit_members
from ensemblekit_plugins import XGB, Bagging, Tree
from tests.dask.clusters import Spy, table, wait_until

FOREST = {"type": "bagging", "n_estimators": 12, "learner": {"type": "tree", "max_features": 2}}
BOOSTER = {"type": "xgb", "n_estimators": 8}


def assert_same(spread, local, X):
    assert np.array_equal(spread.raw_predict(X), local.raw_predict(X))
    assert (spread.facts, spread.learner, spread.threads) == (local.facts, local.learner, None)


@pytest.mark.parametrize(
    ("spec", "target"),
    [
        (FOREST, "kind"),
        (FOREST, "amount"),
        (FOREST | {"combiner": "median"}, "amount"),
        ({"type": "bagging", "n_estimators": 3, "learner": BOOSTER}, "kind"),
        ({"type": "combined", "learners": [FOREST, BOOSTER], "combiner": "stack"}, "kind"),
        ({"type": "calibrated", "learner": FOREST}, "kind"),
        ({"type": "conformal", "learner": FOREST}, "amount"),
        ({"type": "gradient_boosting", "n_estimators": 2, "learner": FOREST}, "amount"),
        (BOOSTER, "amount"),
    ],
)
def test_any_spec_gives_the_local_model(cluster_client, spec, target):
    X, options = table(), {"sample_weight": "weight", "seed": 3}
    local = ek.fit(spec, X, target, **options)
    assert_same(fit_members(cluster_client, spec, X, target, **options), local, X)
    assert ("oob_score" in local.facts) >= (spec["type"] == "bagging")


def test_rows_may_be_collections_files_or_sparse(cluster_client, tmp_path, monkeypatch):
    X = table()
    local = ek.fit(FOREST, X, "kind")
    frame = dd.from_pandas(X, npartitions=3)
    assert_same(fit_members(cluster_client, FOREST, frame, "kind"), local, X)
    assert_same(fit_members(cluster_client, FOREST, frame, frame["kind"]), local, X)
    monkeypatch.chdir(tmp_path)
    X.to_parquet("rows.parquet")
    assert_same(fit_members(cluster_client, FOREST, "rows.parquet", "kind"), local, X)
    frame.to_parquet("parts", write_index=False)
    assert_same(fit_members(cluster_client, FOREST, "parts", "kind"), local, X)
    matrix, y = X[["a", "b"]].to_numpy(), X["amount"].to_numpy()
    persisted = cluster_client.persist(da.from_array(matrix, (70, 1)))
    spread = fit_members(cluster_client, FOREST, persisted, da.from_array(y, 90))
    assert_same(spread, ek.fit(FOREST, matrix, y), matrix)
    thin = sparse.csr_array(np.where(matrix > 0, matrix, 0))
    assert_same(fit_members(cluster_client, FOREST, thin, y), ek.fit(FOREST, thin, y), thin)


def test_each_worker_gets_the_rows_once_and_members_in_batches(cluster_client, tmp_path):
    member = Spy(folder=str(tmp_path), pause=0.002)
    spec = {"type": "combined", "learners": [member, member], "combiner": "stack"}
    fit_members(cluster_client, spec, table(), "amount")
    assert len(Spy.notes(tmp_path, "binned")) == len({*Spy.notes(tmp_path, "fitted")}) == 2
    (folder := tmp_path / "bagged").mkdir()
    bagging = Bagging(learner=Spy(folder=str(folder)), n_estimators=500)
    fit_members(cluster_client, bagging, table(), "amount")
    fits = collections.Counter(Spy.notes(folder, "fitted"))
    assert fits.total() == 500 and os.getpid() not in fits
    assert sorted(Spy.notes(folder, "binned")) == sorted(fits) and len(fits) == 2
    assert len({*Spy.notes(folder, "task", str)}) < 20


def test_callbacks_and_progress_run_here(cluster_client):
    X, rounds, reports = table(), [], []

    def stop_at_five(finished):
        rounds.append(finished.number)
        return finished.number == 5

    first = fit_members(cluster_client, BOOSTER, X, "amount", callbacks=[stop_at_five])
    assert rounds == [1, 2, 3, 4, 5]
    more = fit_members(cluster_client, None, X, "amount", init_model=first)
    assert_same(more, ek.fit(None, X, "amount", init_model=first), X)
    fit_members(cluster_client, FOREST, X, "kind", progress=lambda *it: reports.append(it))
    assert (reports[0], reports[-1]) == ((1, 12), (12, 12))


def test_mistakes_and_warnings_reach_the_user(cluster_client):
    X = table().assign(id=lambda it: [f"row {at}" for at in it.index])
    for _ in range(2):
        with pytest.warns(ek.EnsembleKitWarning, match="'id' is left out"):
            fit_members(cluster_client, "tree", X, "kind")
    with pytest.raises(ek.DataError, match="did you mean kind"):
        fit_members(cluster_client, FOREST, X, "kin")
    in_a_member = Bagging(learner=Tree(monotone_constraints={"a": 1}))
    with pytest.raises(ek.SpecError, match="two classes") as caught:
        fit_members(cluster_client, in_a_member, table(), "kind")
    assert caught.value.path == "monotone_constraints"
    with pytest.raises(ek.DataError, match=r"absent\.csv: worker tcp.* finds no such file"):
        fit_members(cluster_client, FOREST, "absent.csv", "kind")


@pytest.mark.parametrize("learner", [Bagging(n_estimators=400), XGB(n_estimators=10**6)])
def test_an_interrupted_fit_stops_and_leaves_nothing_behind(cluster_client, learner):
    def interrupt(done, total):
        raise KeyboardInterrupt

    def keys():
        held = cluster_client.run(lambda dask_worker: [*dask_worker.state.tasks])
        return set().union(*held.values())

    before = keys()
    with pytest.raises(KeyboardInterrupt):
        fit_members(cluster_client, learner, table(), "amount", progress=interrupt)
    wait_until(lambda: keys() <= before)


@pytest.mark.parametrize("victim", ["leader", "other"])
def test_a_killed_worker_changes_nothing(cluster_client, tmp_path, victim):
    X, killed = table(), []
    bagging = Bagging(learner=Spy(folder=str(tmp_path), pause=0.02), n_estimators=60)
    (tmp_path / "fitted").touch()

    def leads(dask_worker):
        return bool(dask_worker.state.long_running), os.getpid()

    def kill_once(done, total):
        if not killed:
            killed.append(dict(cluster_client.run(leads).values())[victim == "leader"])
            # A worker that has just been restarted takes longer to reach its first member.
            wait_until(lambda: killed[0] in Spy.notes(tmp_path, "fitted"))
            os.kill(killed[0], signal.SIGKILL)

    spread = fit_members(cluster_client, bagging, X, "amount", progress=kill_once)
    assert killed[0] in Spy.notes(tmp_path, "fitted")
    assert_same(spread, ek.fit(bagging, X, "amount"), X)
    cluster_client.wait_for_workers(2)


SCRIPT = """
import sys
import numpy as np
from distributed import Client
import dask.array as da
import ensemblekit as ek
import ensemblekit.dask
from ensemblekit.dask.members import fit_members

@ek.register
@ek.fitted("own_mean_model")
class Level(ek.Predictor):
    level: float

    def predict(self, features):
        return np.full((features.n_rows, 1), self.level)

@ek.register
@ek.part("own_mean")
class Mean(ek.Learner):
    factor: float = 1.0

    def fit(self, features, target, context):
        labels = target.as_labels()
        return Level(level=self.factor * np.average(labels.y, weights=labels.weights))

client, X, y = Client(sys.argv[1]), np.arange(40.0)[:, None], np.arange(40.0) / 3
spec = {"type": "bagging", "n_estimators": 9, "learner": "own_mean"}
model = fit_members(client, spec, X, y)
assert type(model.predictor.members[0]) is Level
model.save(sys.argv[2])
lazy = ek.dask.predict(client, ek.load(sys.argv[2]), da.from_array(X, 15))
assert np.array_equal(lazy.compute(), ek.fit(spec, X, y).predict(X))
search = {"learner": ["own_mean", {"type": "own_mean", "factor": 2.0}]}
assert len(ek.dask.tune(client, spec, X, y, search=search).trials) == 3
"""


def test_parts_that_a_script_defines_travel(cluster_client, tmp_path):
    arguments = [cluster_client.scheduler.address, tmp_path / "own.ek"]
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
