import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, GradientBoosting, ResidualBoosting, Tree
from tests.plugins.ensemble_parts import answers, few_valued

TREE = Tree(max_depth=4)
CASES = [
    (ResidualBoosting, "regression", "rmse"),
    (GradientBoosting, "binary", "log_loss"),
    (XGB, "multiclass", "log_loss"),
    (AdaBoost, "binary", "auc"),
    (AdaBoost, "regression", "mae"),
]


@pytest.mark.parametrize(("booster", "job", "metric"), CASES)
def test_the_model_is_cut_at_its_best_round(booster, job, metric, tmp_path):
    X, y, task = few_valued(job, 300)
    X_valid, y_valid, _ = few_valued(job, 300, seed=1)
    learner = booster(learner=TREE, learning_rate=0.5, early_stopping_rounds=4, metric=metric)
    model = ek.fit(learner, X, y, task=task, eval_set=(X_valid, y_valid))
    best, history = model.facts["best_round"], model.facts["validation_history"]
    assert len(history) == best + 4
    assert history[best - 1] == (max if metric == "auc" else min)(history)

    labels = ek.Labels(y=y_valid, n_classes=None if job == "regression" else y.max() + 1)
    measured = ek.metrics.score(labels, answers(model, X_valid).reshape(300, -1))[metric]
    assert measured == pytest.approx(history[best - 1], rel=1e-4)
    short = ek.fit(booster(learner=TREE, learning_rate=0.5, n_estimators=best), X, y, task=task)
    assert_array_equal(answers(model, X_valid), answers(short, X_valid))
    assert len(list(model.staged_predict(X))) == best
    model.save(tmp_path / "model.ek")
    loaded = ek.load(tmp_path / "model.ek")
    assert_array_equal(answers(loaded, X), answers(model, X))
    assert loaded.facts == model.facts


@pytest.mark.parametrize(("booster", "job"), [case[:2] for case in CASES])
def test_a_held_out_fraction_acts_as_a_validation_set(booster, job):
    X, y, task = few_valued(job)
    labels = ek.Labels(y=y, n_classes=None if job == "regression" else y.max() + 1)
    held = ek.hold_out(labels, 0.25, ek.Context().child(-1).rng()).held
    learner = booster(learner=Tree(max_depth=2), n_estimators=12, early_stopping_rounds=3)
    inside = ek.fit(attrs.evolve(learner, validation_fraction=0.25), X, y, task=task)
    outside = ek.fit(learner, X[~held], y[~held], task=task, eval_set=(X[held], y[held]))
    assert_allclose(
        inside.facts["validation_history"], outside.facts["validation_history"], rtol=1e-4
    )


def test_settings_that_would_have_no_effect_are_refused():
    X, y, _ = few_valued("regression")
    with pytest.raises(ek.SpecError, match="did you mean auc"):
        XGB(learner=TREE, metric="aucc")
    with pytest.raises(ek.SpecError, match="auc is for classification"):
        ResidualBoosting(learner=TREE, metric="auc")
    with pytest.raises(ek.SpecError, match="no rows to measure"):
        ek.fit(XGB(learner=TREE, metric="mae"), X, y)
    with pytest.raises(ek.SpecError, match="validation_fraction"):
        ek.fit(XGB(learner=TREE, validation_fraction=0.2), X, y, eval_set=(X, y))


@ek.register
@ek.part("test_hits")
class Hits(ek.Metric):
    higher_is_better = True
    within: float = 1.0

    def measure(self, labels, predictions):
        return np.mean(np.abs(predictions[:, 0] - labels.y) < self.within)


@pytest.mark.parametrize("metric", [Hits(), "test_hits", {"type": "test_hits", "within": 1}])
@pytest.mark.parametrize("booster", [XGB, AdaBoost])
def test_a_users_metric_picks_the_round_and_is_saved(booster, metric, tmp_path):
    X, y, _ = few_valued("regression")
    learner = booster(learner=TREE, early_stopping_rounds=3, metric=metric)
    ek.fit(learner, X[:400], y[:400], eval_set=(X[400:], y[400:])).save(tmp_path / "model.ek")
    model = ek.load(tmp_path / "model.ek")
    hits = np.mean(np.abs(model.predict(X[400:]) - y[400:]) < 1)
    assert (model.learner, max(model.facts["validation_history"])) == (learner, hits)


@pytest.mark.parametrize(("by_time", "latest"), [(True, slice(80, None)), ("day", slice(20))])
def test_by_time_the_latest_rows_validate(by_time, latest):
    table = {"day": np.arange(100.0)[::-1], "y": np.zeros(100)}
    table["y"][latest] = 7.0
    learner = XGB(n_estimators=2, validation_fraction=0.2, by_time=by_time, metric="mae")
    assert ek.fit(learner, table, "y", task="regression").facts["validation_history"] == [7, 7]
    with pytest.raises(ek.SpecError, match="did you mean day"):
        ek.fit(attrs.evolve(learner, by_time="days"), table, "y", task="regression")
    with pytest.raises(ek.SpecError, match="by_time: has no rows"):
        XGB(by_time=by_time)


def test_a_metric_on_groups_can_judge_a_validation_set():
    rng = np.random.default_rng(0)
    X, y, group = rng.normal(size=(60, 2)), rng.random(60), np.arange(60) // 6
    spec = {"type": "xgb", "n_estimators": 2, "metric": "ndcg"}
    model = ek.fit(spec, X, y, group=group, eval_set=(X, y, {"group": group}))
    expected = ek.metrics.ndcg(ek.Labels(y=y, groups=group), model.raw_predict(X))
    assert max(model.facts["validation_history"]) == pytest.approx(expected)
