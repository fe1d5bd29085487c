"""Searching settings: the winner, pruning, limits, resuming and memory."""

import gc
import itertools
import sys
import time

import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.selection.space import Space
from ensemblekit.selection.study import Study
from ensemblekit_plugins.trees import Tree, binning, nursery

SMALL = {"type": "xgb", "n_estimators": 3, "learner": {"type": "tree", "max_depth": 1}}
SEARCH = {
    "learning_rate": {"low": 0.01, "high": 1, "log": True},
    "learner": {"max_depth": {"low": 1, "high": 4}},
}
X = np.random.default_rng(0).normal(size=(150, 3))
Y = X[:, 0] * 2 + X[:, 1]


def tune(spec=SMALL, y=Y, **options):
    return ek.tune(spec, X, y, **{"search": SEARCH, "folds": 3, "threads": 1} | options)


def outline(tuning):
    return [(it.settings, it.state, it.scores) for it in tuning.trials]


def test_the_winner_scores_the_same_as_a_plain_spec(tmp_path):
    found = tune(trials=16)
    found.save(tmp_path / "won.toml")
    again = ek.compare({"won": tmp_path / "won.toml", "start": SMALL}, X, Y, folds=3)
    assert tuple(again["won"].scores["rmse"]) == found.best.scores
    assert tuple(again["start"].scores["rmse"]) == found.trials[0].scores
    assert found.best.score < 0.6 * found.trials[0].score
    assert {len(it.scores) < 3 for it in found.trials if it.state == "pruned"} == {True}


def test_a_metric_that_should_rise_is_maximized():
    found = tune(trials=5, metric="r2")
    assert found.best.score == max(it.score for it in found.trials) > found.trials[0].score


def test_a_resumed_search_equals_an_unbroken_one(tmp_path):
    def interrupt(so_far):
        if len(so_far.trials) == 12:
            raise KeyboardInterrupt

    history, new = tmp_path / "trials.json", []
    with pytest.raises(KeyboardInterrupt):
        tune(trials=15, history=history, on_trial=interrupt)
    other = tune(y=-Y, trials=2, history=history)
    resumed = tune(trials=15, history=history, on_trial=new.append)
    assert (len(other.trials), len(new)) == (2, 3)
    assert outline(resumed) == outline(tune(trials=15, threads=2))


@pytest.mark.parametrize("stop", [5, 13, 15])
def test_a_search_resumes_within_a_wave(tmp_path, stop):
    tune(trials=stop, at_once=4, history=tmp_path / "trials.json")
    resumed = tune(trials=20, at_once=4, history=tmp_path / "trials.json")
    assert outline(resumed) == outline(tune(trials=20, at_once=4))
    assert len({repr(it.settings) for it in resumed.trials}) == 20


def test_an_easy_first_fold_does_not_spare_a_trial():
    study = Study(Space.of(Tree(), {"max_depth": {"low": 1, "high": 9}}), 5, False, 0)
    for depth in range(1, 7):
        study.record(ek.Trial(settings={"max_depth": depth}, state="complete", scores=(1, 5, 5)))
    assert study.is_behind([2, 6]) and not study.is_behind([2, 3])


def test_a_refusal_among_threads_cancels_no_other_trial():
    search = {"learner.monotone_constraints": [{"absent": 1}, {"x0": 1}, {"gone": 1}, {"x1": 1}]}
    with pytest.warns(ek.EnsembleKitWarning, match="2 of 5 trials were refused"):
        tune({"type": "bagging", "n_estimators": 4}, search=search, threads=2)


def test_a_file_that_is_no_history_is_left_alone(tmp_path):
    (path := tmp_path / "notes.json").write_text('{"a": 1}')
    with pytest.raises(ek.DataError, match="no history of trials"):
        tune(history=path)
    assert path.read_text() == '{"a": 1}'


def test_the_budget_stops_a_fit_between_rounds(monkeypatch):
    monkeypatch.setattr(time, "monotonic", itertools.count().__next__)
    found = tune(search={"n_estimators": {"choices": [10**9]}}, time_budget=20)
    assert [it.settings for it in found.trials] == [{}]


def test_bins_are_made_once_a_fold_and_buffers_do_not_pile_up(monkeypatch):
    binned, alive, make = [], [], binning._bin
    monkeypatch.setattr(binning, "_bin", lambda *it: binned.append(1) or make(*it))

    def count(so_far):
        if len(so_far.trials) in (2, 8):
            gc.collect()
            alive.append(sum(type(it) is nursery.Nursery for it in gc.get_objects()))

    tune(trials=8, on_trial=count)
    assert len(binned) == 3
    assert alive[0] == alive[1]


def test_a_setting_is_searched_only_for_the_parts_that_have_it():
    search = {"sampler.fraction": {"choices": [0.5, 0.8]}, "sampler": ["none", "subsample"]}
    tried = [it.settings for it in tune(search=search).trials[1:]]
    assert sorted(tried, key=str) == [
        {"sampler": "none"},
        {"sampler": "subsample", "sampler.fraction": 0.5},
        {"sampler": "subsample", "sampler.fraction": 0.8},
    ]


def test_choices_may_be_parts_or_numpy_values(tmp_path):
    search = {"learner": {"choices": [Tree(max_depth=2)]}, "n_estimators": np.arange(1, 4)}
    tune(search=search, trials=2, history=tmp_path / "trials.json")
    found = tune(search=search, history=tmp_path / "trials.json")
    assert (len(found.trials), found.learner.learner) == (4, Tree(max_depth=2))


def test_a_refused_trial_is_reported_and_the_search_goes_on():
    with pytest.warns(ek.EnsembleKitWarning, match="1 of 3 trials were refused"):
        found = tune(search={"loss": ["poisson", "absolute"]})
    assert sorted(it.state for it in found.trials) == ["complete", "complete", "refused"]


def test_the_setting_decides_whether_a_range_is_whole():
    search = {"gamma": {"low": 0, "high": 1}, "learner.max_depth": {"low": 1, "high": 2}}
    ranges = Space.of(ek.load_spec(SMALL), search).ranges
    assert [it.is_whole for it in ranges.values()] == [False, True]


def test_the_usual_ranges_leave_out_what_was_just_set():
    found = tune(search=None, trials=2, overrides={"learning_rate": 0.5})
    assert {"reg_lambda", "learner.max_depth"} <= set(found.trials[1].settings)
    assert found.learner.learning_rate == 0.5


@pytest.mark.parametrize(
    ("search", "message"),
    [
        ({"learner.max_dpeth": [1, 2, 3]}, "search.learner.max_dpeth: .*did you mean max_depth"),
        ({"gamma": [0, 5]}, "could be a range or two choices"),
        ({"gamma": 5}, "is one value"),
        ({"gamma": {"lo": 0, "high": 1}}, "search.gamma.lo: unknown setting; did you mean low"),
        ({"gamma": {"low": 2, "high": 1}}, "must be below high"),
        ({"gamma": {"low": -1, "high": 1}}, "must be at least 0"),
        ({"gamma": {"low": 0, "high": 1, "log": True}}, "needs a low above 0"),
        ({"n_estimators": {"low": 1.5, "high": 9}}, "whole number"),
        ({"data.ignore": [["a"], ["b"]]}, "no setting of the model"),
        ({}, "must be a table of ranges"),
    ],
)
def test_mistakes(search, message):
    with pytest.raises(ek.SpecError, match=message):
        tune(search=search)


def test_fit_says_that_it_does_not_search():
    with pytest.warns(ek.EnsembleKitWarning, match="only for tune"):
        model = ek.fit({"model": SMALL, "search": SEARCH}, X, Y)
    assert model.learner == ek.load_spec(SMALL)


def test_without_optuna_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ek.EnsembleKitError, match='"tune" extra'):
        tune()
