"""Callbacks, checkpoints, and adding rounds to a model."""

import os
import subprocess
import sys

import attrs
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import (
    XGB,
    AdaBoost,
    Bagging,
    Dart,
    GradientBoosting,
    Huber,
    Linear,
    Subsample,
    Tree,
)
from tests.plugins.ensemble_parts import JOBS, answers, few_valued

SETTINGS = {
    "n_estimators": 12,
    "learner": Tree(max_depth=3, max_features=2),
    "sampler": Subsample(),
}
BOOSTERS = [
    XGB(**SETTINGS, multi_strategy="multi_output_tree"),
    GradientBoosting(**SETTINGS),
    Dart(**SETTINGS, rate_drop=0.4, skip_drop=0.2),
    Dart(n_estimators=12, learner=Linear(), rate_drop=0.4),
]


def stop_at(number):
    return lambda finished: finished.number == number


@pytest.mark.parametrize("booster", [XGB, AdaBoost])
def test_a_callback_sees_each_round_and_can_stop_the_fit(booster):
    X, y, _ = few_valued("binary")
    seen = []
    model = ek.fit(booster(validation_fraction=0.2), X, y, callbacks=[stop_at(4), seen.append])
    assert [(it.number, it.total) for it in seen] == [(number, 100) for number in (1, 2, 3, 4)]
    assert [it.validation for it in seen] == model.facts["validation_history"]
    assert seen[-1].best_round == len(list(model.staged_predict(X)))


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("learner", BOOSTERS)
def test_a_resumed_fit_gives_the_very_same_model(learner, job, tmp_path):
    X, y, task = few_valued(job, 200)
    learner = attrs.evolve(learner, early_stopping_rounds=9, record_training_loss=True)
    options = {"task": task, "eval_set": few_valued(job, 99, 1)[:2] if job != "binary" else None}
    whole = ek.fit(learner, X, y, **options)
    options["checkpoint"] = tmp_path / "progress"
    ek.fit(learner, X, y, callbacks=stop_at(5), **options)
    for first_round in ([6], []):
        seen = []
        resumed = ek.fit(learner, X, y, callbacks=seen.append, **options)
        assert [it.number for it in seen[:1]] == first_round
        assert_array_equal(answers(resumed, X), answers(whole, X))
        assert resumed.facts == whole.facts


KILLED = """
import os, time, numpy as np, ensemblekit as ek
def kill(finished):
    time.sleep(1.5 * (finished.number == 3))
    return finished.number == 6 and os.kill(os.getpid(), 9)
ek.fit("xgb", np.load("X.npy"), np.load("y.npy"), checkpoint="progress", callbacks=kill)
"""


def test_a_checkpoint_survives_a_kill(tmp_path):
    X, y, _ = few_valued("regression")
    np.save(tmp_path / "X", X), np.save(tmp_path / "y", y)
    assert subprocess.run([sys.executable, "-c", KILLED], cwd=tmp_path, env=os.environ).returncode
    seen = []
    resumed = ek.fit("xgb", X, y, checkpoint=tmp_path / "progress", callbacks=seen.append)
    assert seen[0].number > 1
    assert_array_equal(resumed.predict(X), ek.fit("xgb", X, y).predict(X))


def test_another_fits_file_is_neither_used_nor_overwritten(tmp_path):
    X, y, _ = few_valued("regression")
    path, learner = tmp_path / "progress", XGB(n_estimators=2)
    model = ek.fit(learner, X, y, checkpoint=path)
    saved = path.read_bytes()
    same = {"learner": learner, "X": X, "y": y, "checkpoint": path}
    for change in ({"X": X + 1}, {"y": -y}, {"seed": 1}, {"learner": XGB()}, {"init_model": model}):
        with pytest.raises(ek.ModelFileError, match="no checkpoint of this fit"):
            ek.fit(**same | change)
    assert path.read_bytes() == saved
    with pytest.raises(ek.ModelFileError, match="checkpoint"):
        ek.load(path)


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("learner", BOOSTERS)
def test_two_halves_make_the_whole(learner, job, tmp_path):
    X, y, task = few_valued(job)
    ek.fit(attrs.evolve(learner, n_estimators=6), X, y, task=task).save(tmp_path / "half.ek")
    continued = ek.fit(X=X, y=y, init_model=tmp_path / "half.ek")
    assert_allclose(answers(continued, X), answers(ek.fit(learner, X, y, task=task), X), atol=1e-5)


def test_new_rows_are_read_with_the_earlier_levels_and_classes():
    old = pd.DataFrame({"kind": list("aaabbc") * 9, "label": list("xxxyyz") * 9})
    new = pd.DataFrame({"label": list("zzzy") * 9, "kind": list("cccb") * 9})
    model = ek.fit(XGB(n_estimators=3), X=new, init_model=ek.fit(XGB(n_estimators=9), old, "label"))
    assert list(model.predict(old)) == list(old.label)
    assert len(list(model.staged_predict(old))) == 12


def test_rounds_that_only_harm_leave_the_earlier_model():
    X, y, _ = few_valued("regression")
    first = ek.fit(XGB(), X, y)
    second = ek.fit(XGB(early_stopping_rounds=3), X, -y, init_model=first, eval_set=(X, y))
    assert second.facts["best_round"] == 0
    assert_array_equal(second.predict(X), first.predict(X))


def test_what_cannot_be_continued_is_refused():
    X, y, _ = few_valued("regression", 50)
    booster, forest = ek.fit(XGB(n_estimators=2), X, y), ek.fit(Bagging(n_estimators=2), X, y)
    for learner, options, message in [
        (XGB(), {"init_model": forest}, "no booster"),
        (XGB(loss=Huber()), {"init_model": booster}, "fitted with the loss"),
        (XGB(), {"init_model": booster, "offset": y}, "no offset"),
        (XGB(), {"init_model": booster, "ignore": 0}, "leave it so"),
        (XGB(), {"callbacks": [3]}, "must be functions"),
        (Bagging(), {"init_model": booster}, "init_model: this Bagging would ignore"),
        (Bagging(), {"callbacks": print}, "callbacks: this Bagging would ignore"),
        (AdaBoost(), {"checkpoint": "progress"}, "checkpoint: this AdaBoost would ignore"),
    ]:
        with pytest.raises(ek.EnsembleKitError, match=message):
            ek.fit(learner, X, y, **options)
