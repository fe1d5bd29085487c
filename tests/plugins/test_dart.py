import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import Dart, Tree
from tests.plugins.ensemble_parts import JOBS, answers, few_valued


def test_dropping_every_round_matches_xgboost():
    from xgboost import XGBRegressor

    X, y, _ = few_valued("regression")
    shared = {"n_estimators": 6, "learning_rate": 0.5, "rate_drop": 1.0, "skip_drop": 0.0}
    peer = XGBRegressor(**shared, booster="dart", max_depth=2, base_score=y.mean()).fit(X, y)
    model = ek.fit(Dart(**shared, learner=Tree(max_depth=2)), X, y)
    assert_allclose(model.predict(X), peer.predict(X), atol=1e-4)


@pytest.mark.parametrize("job", JOBS)
def test_early_stopping_gives_the_model_as_it_stood_at_its_best_round(job):
    X, y, task = few_valued(job, 200)
    X_valid, y_valid, _ = few_valued(job, 200, seed=1)
    learner = Dart(learning_rate=0.7, rate_drop=0.3, skip_drop=0.3, early_stopping_rounds=5)
    learner = attrs.evolve(learner, metric="rmse" if job == "regression" else "log_loss")
    model = ek.fit(learner, X, y, task=task, eval_set=(X_valid, y_valid))
    best, history = model.facts["best_round"], model.facts["validation_history"]
    assert len(history) == best + 5
    assert model.evaluate(X_valid, y_valid)[learner.metric] == pytest.approx(np.min(history))
    short = attrs.evolve(learner, n_estimators=best, early_stopping_rounds=None, metric=None)
    assert_array_equal(answers(model, X), answers(ek.fit(short, X, y, task=task), X))
