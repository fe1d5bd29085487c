import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import ensemblekit as ek
from ensemblekit_plugins import XGB, Bagging, Calibrated, Tree
from ensemblekit_plugins.uncertainty.calibration import IsotonicModel, SigmoidModel
from tests.plugins.ensemble_parts import few_valued

OVERCONFIDENT = [XGB(n_estimators=30, learning_rate=1.0), Bagging(n_estimators=5), Tree()]


def calibration_error(probabilities, y):
    """The gap between confidence and accuracy, in ten bands of confidence."""
    confidence = probabilities.max(axis=1)
    gaps = np.bincount((confidence * 10).astype(int), confidence - (probabilities.argmax(1) == y))
    return np.abs(gaps).sum() / len(y)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
@pytest.mark.parametrize("job", ["binary", "multiclass"])
@pytest.mark.parametrize("learner", OVERCONFIDENT)
def test_probabilities_come_true_on_new_rows(learner, job, method, tmp_path):
    (X, y, task), (X_new, y_new, _) = few_valued(job, 1500), few_valued(job, 8000, seed=1)
    plain = ek.fit(learner, X, y, task=task).predict_proba(X_new)
    ek.fit(Calibrated(learner=learner, method=method), X, y).save(tmp_path / "model.ek")
    corrected = ek.load(tmp_path / "model.ek").predict_proba(X_new)
    assert calibration_error(corrected, y_new) < 0.04 < calibration_error(plain, y_new)
    assert_allclose(corrected.sum(axis=1), 1)
    assert corrected.min() > 0


def test_both_methods_match_scikit_learn():
    rng = np.random.default_rng(0)
    given = rng.uniform(0.01, 0.99, 20_000)
    y = (rng.random(20_000) < given**2).astype(np.int32)
    answers, labels = np.column_stack([1 - given, given]), ek.Labels(y=y, n_classes=2)
    log_odds = np.diff(np.log(answers))
    sigmoid = SigmoidModel.of(None, answers, labels, ek.Context())
    expected = LogisticRegression(C=1e9).fit(log_odds, y).predict_proba(log_odds)
    assert_allclose(sigmoid.correct(answers), expected, atol=1e-3)
    centers, shares = IsotonicModel.of(None, answers, labels).curves[1]
    assert_allclose(shares, IsotonicRegression().fit(given, y).predict(centers), atol=1e-4)


@pytest.mark.parametrize("method", ["sigmoid", "isotonic"])
def test_several_labels_and_a_single_class(method):
    X = few_valued("binary")[0]
    learner = Calibrated(learner=XGB(n_estimators=3), method=method)
    assert_allclose(ek.fit(learner, X, X[:, :2] > 3).predict_proba(X), X[:, :2] > 3, atol=0.1)
    assert_array_equal(ek.fit(learner, X, ["only"] * 600).predict_proba(X), 1)


def test_a_regressor_is_refused():
    with pytest.raises(ek.SpecError, match="conformal for numbers"):
        Calibrated(learner="residual_boosting")
