import numpy as np
import pytest
from sklearn import metrics as peer

import ensemblekit as ek
from ensemblekit.specs import read_spec

WEIGHTS = [None, np.random.default_rng(1).uniform(0, 3, 200)]


@pytest.mark.parametrize("weights", WEIGHTS)
def test_regression_scores(weights):
    y, predicted = np.random.default_rng(0).normal(size=(2, 200))
    twins = {
        "rmse": peer.root_mean_squared_error,
        "mae": peer.mean_absolute_error,
        "r2": peer.r2_score,
    }
    expected = {name: twin(y, predicted, sample_weight=weights) for name, twin in twins.items()}
    assert ek.metrics.score(ek.Labels(y=y, weights=weights), predicted[:, None]) == pytest.approx(
        expected
    )


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("n_classes", [2, 4])
def test_classification_scores(n_classes, weights):
    rng = np.random.default_rng(0)
    y, odds = rng.integers(n_classes, size=200), rng.integers(1, 5, (200, n_classes))
    predicted = odds / odds.sum(axis=1, keepdims=True)
    expected = {
        "accuracy": peer.accuracy_score(y, predicted.argmax(axis=1), sample_weight=weights),
        "log_loss": peer.log_loss(y, predicted, sample_weight=weights),
    }
    if n_classes == 2:
        expected["auc"] = peer.roc_auc_score(y, predicted[:, 1], sample_weight=weights)
    labels = ek.Labels(y=y, n_classes=n_classes, weights=weights)
    assert ek.metrics.score(labels, predicted) == pytest.approx(expected)


def test_undefined_scores_are_left_out():
    one_class = ek.Labels(y=np.zeros(3, int), n_classes=2)
    assert set(ek.metrics.score(one_class, np.full((3, 2), 0.5))) == {"accuracy", "log_loss"}
    assert set(ek.metrics.score(ek.Labels(y=np.full(3, 0.1)), np.ones((3, 1)))) == {"rmse", "mae"}


def test_a_spec_can_turn_a_metric_off_but_a_column_may_be_called_none():
    spec = read_spec({"model": {"type": "xgb", "metric": "none"}, "data": {"weight": "none"}})
    assert (spec.learner.metric, spec.data.weight) == (None, "none")
