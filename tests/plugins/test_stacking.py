import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit.model_file import save_file
from ensemblekit_plugins import XGB, AdaBoost, Bagging, Combined, Linear, Normal, Stack, Tree
from tests.plugins.ensemble_parts import JOBS, answers, few_valued

MEMBERS = (Tree(max_depth=3), Linear(), XGB(n_estimators=5))


def test_members_are_averaged_by_their_weights():
    X, y, _ = few_valued("regression")
    each = [ek.fit(member, X, y).predict(X) for member in MEMBERS]
    model = ek.fit(Combined(learners=MEMBERS, weights=(1, 2, 5)), X, y)
    assert_allclose(model.predict(X), np.average(each, axis=0, weights=(1, 2, 5)))


def test_the_weights_are_the_best_for_out_of_fold_answers():
    X, y, _ = few_valued("regression")
    learners, errors = (Linear(), Tree(max_depth=5)), np.empty((2, 600))
    for train, held in ek.folds(ek.Labels(y=y), 5, ek.Context().child(-1).rng()):
        for learner, row in zip(learners, errors, strict=True):
            row[held] = ek.fit(learner, X[train], y[train]).predict(X[held]) - y[held]
    gap = errors[1] - errors[0]
    model = ek.fit(Combined(learners=learners, combiner="stack"), X, y)
    assert model.facts["member_weights"][0] == pytest.approx(
        errors[1] @ gap / (gap @ gap), abs=0.01
    )


@pytest.mark.parametrize("top", [None, Linear()])
@pytest.mark.parametrize("classes", [False, True])
def test_a_member_that_memorizes_rows_or_groups_earns_no_trust(classes, top):
    rng = np.random.default_rng(0)
    X, noise = rng.normal(size=(300, 3)), rng.normal(size=300)
    X, y, groups = (it.repeat(4, axis=0) for it in (X, X[:, 0] + noise, np.arange(300)))
    learner = Combined(learners=(Tree(), Linear()), combiner=Stack(learner=top))
    y = y > 0 if classes else y
    fresh = rng.normal(size=(500, 3))
    sound = answers(ek.fit(Linear(), X, y), fresh)
    grouped, leaky = (ek.fit(learner, X, y, group=it) for it in (groups, None))
    distances = [np.abs(answers(it, fresh) - sound).mean() for it in (grouped, leaky)]
    assert distances[0] < distances[1] / 4


@pytest.mark.parametrize("top", [None, Linear(), Tree(max_depth=3)])
@pytest.mark.parametrize("job", JOBS)
def test_a_stack_learns_on_any_threads_and_is_saved(job, top, tmp_path):
    X, y, task = few_valued(job)
    learner = Combined(learners=MEMBERS, combiner=Stack(learner=top, folds=3, by_time=True))
    model = ek.fit(learner, X, y, task=task, threads=1)
    scores = model.evaluate(*few_valued(job, seed=1)[:2])
    assert scores.get("r2", scores.get("accuracy")) > 0.7
    assert np.argmax(list(model.feature_importances.values())) == 0
    ek.fit(learner, X, y, task=task, threads=3).save(tmp_path / "model.ek")
    loaded = ek.load(tmp_path / "model.ek")
    assert loaded.learner == learner
    assert_array_equal(answers(loaded, X), answers(model, X))


def test_the_top_model_of_a_file_is_checked_against_its_own_columns(tmp_path):
    X, y, _ = few_valued("regression")
    model = ek.fit(Combined(learners=MEMBERS[:2], combiner=Stack(learner=Tree(max_depth=1))), X, y)
    top = attrs.evolve(model.predictor.top, predictor=ek.fit(Tree(), X, y).predictor)
    model.predictor.__dict__["top"] = top
    save_file(
        tmp_path / "model.ek",
        {"width": 1} | {name: getattr(model, name) for name in ("learner", "schema", "predictor")},
    )
    with pytest.raises(ek.ModelFileError, match="a tree is damaged"):
        ek.load(tmp_path / "model.ek")


@pytest.mark.parametrize(
    ("learner", "settings", "message"),
    [
        (Bagging, {"combiner": "stack"}, "combined"),
        (AdaBoost, {"combiner": "stack"}, "combined"),
        (Combined, {"learners": ()}, "is empty"),
        (Combined, {"learners": MEMBERS, "weights": (1,)}, "3 numbers"),
        (Combined, {"learners": MEMBERS, "weights": (1, 1, 1), "combiner": "stack"}, "learns"),
        (Combined, {"learners": ("residual_boosting", XGB(loss="logistic"))}, "some are for"),
        (Combined, {"learners": (Linear(), XGB(loss=Normal()))}, "different things"),
    ],
)
def test_what_cannot_work_is_refused(learner, settings, message):
    with pytest.raises(ek.SpecError, match=message):
        learner(**settings)


def test_stacked_quantiles_are_weighed_as_quantiles():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4600, 3))
    y = X[:, 0] + rng.normal(size=4600)
    loss = {"type": "quantile", "alpha": 0.9}
    members = [XGB(loss=loss, n_estimators=60, learner=Tree(max_depth=it)) for it in (1, 8)]
    model = ek.fit(Combined(learners=members, combiner="stack"), X[:600], y[:600])
    assert model.facts["member_weights"][0] > 0.7  # the overfitted member is nearer to the mean
    assert np.mean(y[600:] < model.predict(X[600:])) == pytest.approx(0.9, abs=0.04)
    with_top = ek.fit(Combined(learners=members, combiner=Stack(learner="linear")), X[:99], y[:99])
    assert "pinball" not in with_top.evaluate(X, y)  # it predicts the mean
