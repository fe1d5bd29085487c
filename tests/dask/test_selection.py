"""Comparing and tuning on the cluster give what they do locally."""

import os
import signal

import attrs
import dask.dataframe as dd
import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.dask import compare, tune
from tests.dask.clusters import Spy, table

BOOSTER = {"type": "xgb", "n_estimators": 6}


def untimed(tuning):
    return [attrs.evolve(trial, seconds=0) for trial in tuning.trials], tuning.to_toml()


def test_compare_gives_the_local_scores_and_predictions(cluster_client):
    X, specs = table(), ["xgb", "random_forest"]
    options = {"overrides": {"n_estimators": 6}, "sample_weight": "weight", "folds": 3, "seed": 2}
    local = ek.compare(specs, X, "kind", **options)
    spread = compare(cluster_client, specs, dd.from_pandas(X, npartitions=2), "kind", **options)
    assert spread.out_of_fold().equals(local.out_of_fold()) and spread.best == local.best
    for name in specs:
        np.testing.assert_equal(spread[name].scores, local[name].scores)


def test_an_error_in_a_fold_names_its_spec(cluster_client):
    specs = {"rising": {"type": "tree", "monotone_constraints": {"a": 1}}}
    with pytest.raises(ek.SpecError, match=r"^rising: monotone_constraints"):
        compare(cluster_client, specs, table(), "kind")


@pytest.mark.parametrize("at_once", [1, 3])
def test_tune_gives_the_local_trials(cluster_client, at_once):
    options, seen = {"trials": 16, "at_once": at_once, "seed": 1}, []
    local = ek.tune(BOOSTER, table(), "amount", **options)
    spread = tune(cluster_client, BOOSTER, table(), "amount", on_trial=seen.append, **options)
    assert untimed(spread) == untimed(local)
    assert {trial.state for trial in local.trials} == {"complete", "pruned"}
    assert [len(it.trials) for it in seen] == [*range(1, 17)]


def test_a_local_search_resumes_on_the_cluster(cluster_client, tmp_path):
    search = {
        "sampler": ["none", "subsample"],
        "sampler.fraction": {"low": 0.5, "high": 0.9, "step": 0.4},
        "learner.monotone_constraints": [{"a": 1}, {"absent": 1}],
    }
    arguments, options, seen = (BOOSTER, table(), "amount"), {"search": search, "folds": 2}, []
    history = tmp_path / "trials.json"
    ek.tune(*arguments, trials=1, history=history, **options)
    with pytest.warns(ek.EnsembleKitWarning, match="were refused"):
        local = ek.tune(*arguments, **options)
    with pytest.warns(ek.EnsembleKitWarning, match="were refused"):
        spread = tune(cluster_client, *arguments, history=history, on_trial=seen.append, **options)
    assert untimed(spread) == untimed(local) and len(seen) == len(local.trials) - 1


def test_a_time_budget_stops_a_running_trial(cluster_client):
    search = {"n_estimators": {"low": 10**6, "high": 10**7}}
    tuning = tune(cluster_client, BOOSTER, table(), "amount", search=search, time_budget=0.5)
    assert len(tuning.trials) == 1


def test_folds_are_binned_once_a_worker_and_a_kill_changes_nothing(cluster_client, tmp_path):
    arguments, killed = (Spy(folder=str(tmp_path), pause=0.01), table(), "amount"), []
    options = {"search": {"max_depth": {"low": 1, "high": 8}}, "folds": 3}
    unharmed = tune(cluster_client, *arguments, **options)
    assert len(Spy.notes(tmp_path, "binned")) <= 2 * 3 < len(Spy.notes(tmp_path, "fitted"))

    def kill_once(tuning):
        if len(tuning.trials) == 2 and not killed:
            killed.append(Spy.notes(tmp_path, "fitted")[-1])
            os.kill(killed[0], signal.SIGKILL)

    harmed = tune(cluster_client, *arguments, on_trial=kill_once, **options)
    assert killed and untimed(harmed) == untimed(unharmed)
    cluster_client.wait_for_workers(2)
