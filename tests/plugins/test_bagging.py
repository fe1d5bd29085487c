import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import accuracy_score, r2_score

import ensemblekit as ek
from ensemblekit_plugins import Bagging, Bootstrap, Mean, Median, Subsample, Tree, Vote
from tests.plugins.ensemble_parts import LeastSquares, answers, few_valued, some_weights

SMALL = Tree(max_depth=3)


def members_answers(model, X):
    features = ek.Features(X, tuple(ek.Column(f"x{at}") for at in range(X.shape[1])))
    return np.array([member.predict(features) for member in model.predictor.inner()])


def recording(samples):
    class Recording(ek.Sampler):
        def sample(self, labels, objective, rng):
            samples.append(Bootstrap().sample(labels, objective, rng))
            return samples[-1]

    return Recording()


def test_the_random_forest_spec():
    forest = ek.load_spec("random_forest")
    assert (forest.sampler, forest.combiner) == (Bootstrap(), None)
    assert forest.learner.max_features == "auto"
    assert (forest.learner.max_depth, forest.learner.max_leaves) == (None, None)


@pytest.mark.parametrize("learner", [SMALL, LeastSquares()])
def test_members_vote_equally(learner):
    X, y, task = few_valued("multiclass")
    model = ek.fit(Bagging(learner=learner, n_estimators=7), X, y, task=task)
    votes = np.eye(3)[members_answers(model, X).argmax(axis=2)]
    assert_allclose(model.predict_proba(X), votes.mean(axis=0))


@pytest.mark.parametrize("learner", [SMALL, LeastSquares()])
@pytest.mark.parametrize(("combiner", "twin"), [(None, np.mean), (Median(), np.median)])
def test_numbers_are_combined(learner, combiner, twin):
    X, y, _ = few_valued("regression")
    model = ek.fit(Bagging(learner=learner, n_estimators=6, combiner=combiner), X, y)
    assert_allclose(model.predict(X), twin(members_answers(model, X), axis=0)[:, 0])


@pytest.mark.parametrize("combiner", [Vote(), Mean(), Median()])
def test_probabilities_add_up_to_one(combiner):
    X, y, task = few_valued("multiclass")
    bagging = Bagging(learner=Tree(max_depth=6), n_estimators=9, combiner=combiner)
    probabilities = answers(ek.fit(bagging, X, y, task=task), X)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert 0 <= probabilities.min() <= probabilities.max() <= 1


@pytest.mark.parametrize(
    ("job", "combiner", "twin"),
    [
        ("regression", Mean(), np.nanmean),
        ("regression", Median(), np.nanmedian),
        ("multiclass", Mean(), np.nanmean),
    ],
)
def test_out_of_bag_score_skips_rows_that_no_member_left_out(job, combiner, twin):
    X, y, task = few_valued(job)
    samples, weights = [], some_weights()
    bagging = Bagging(learner=SMALL, n_estimators=3, sampler=recording(samples), combiner=combiner)
    model = ek.fit(bagging, X, y, task=task, sample_weight=weights, threads=1)
    unseen = np.array(samples) == 0
    rows = unseen.any(axis=0)
    combined = twin(np.where(unseen[..., None], members_answers(model, X), np.nan)[:, rows], axis=0)
    score, given = (
        (r2_score, combined) if task == "regression" else (accuracy_score, combined.argmax(1))
    )
    assert model.facts["oob_rows"] == rows.sum() < len(y)
    assert model.facts["oob_score"] == pytest.approx(
        score(y[rows], given, sample_weight=weights[rows])
    )


def test_no_out_of_bag_score_when_members_see_every_row():
    X, y, _ = few_valued("regression")
    bagging = Bagging(learner=SMALL, n_estimators=2, sampler=Subsample(fraction=1))
    assert "oob_score" not in ek.fit(bagging, X, y).facts


def test_parts_that_cannot_work_together_are_refused():
    class ByGradient(Bootstrap):
        needs_gradients = True

    with pytest.raises(ek.SpecError, match="sampler: needs gradients"):
        Bagging(learner=SMALL, sampler=ByGradient())
    with pytest.raises(ek.SpecError, match="combiner: is for classification"):
        Bagging(learner={"type": "residual_boosting", "learner": SMALL}, combiner=Vote())


@pytest.mark.parametrize(
    ("counts", "message"),
    [
        (np.arange(5), "how many times"),
        (-np.ones(600), "how many times"),
        (np.zeros(600), "no rows"),
    ],
)
def test_a_broken_sampler_is_named(counts, message):
    class Broken(ek.Sampler):
        def sample(self, labels, objective, rng):
            return counts

    with pytest.raises(ek.EnsembleKitError, match=f"Broken.*{message}"):
        ek.fit(Bagging(learner=SMALL, sampler=Broken()), *few_valued("regression")[:2])


def test_the_out_of_bag_score_does_not_leak_within_groups():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(300, 2)).repeat(2, axis=0), rng.normal(size=300).repeat(2)
    member = {"type": "xgb", "n_estimators": 2, "learning_rate": 1, "validation_fraction": 0.01}
    spec = {"type": "bagging", "n_estimators": 30, "learner": {**member, "learner": "tree"}}
    assert ek.fit(spec, X, y, group=np.arange(600) // 2).facts["oob_score"] < 0  # y is noise


def test_the_out_of_bag_accuracy_ignores_class_weights():
    spec = {"type": "bagging", "n_estimators": 40, "class_weight": {"1": 100}}
    model = ek.fit(spec, np.ones((200, 1)), (np.arange(200) < 40).astype(int))
    assert model.facts["oob_score"] == pytest.approx(0.2)
