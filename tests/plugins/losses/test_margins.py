import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import GradientBoostingClassifier

import ensemblekit as ek
from ensemblekit_plugins import XGB, Focal, GradientBoosting
from tests.plugins.ensemble_parts import few_valued

X, Y, _ = few_valued("binary")


def test_exponential_matches_scikit_learn():
    ours = ek.fit(GradientBoosting(loss="exponential", n_estimators=10), X, Y)
    peer = GradientBoostingClassifier(loss="exponential", n_estimators=10).fit(X, Y)
    assert_allclose(ours.predict_proba(X), peer.predict_proba(X), atol=1e-6)


def test_focal_without_focus_is_logistic():
    fits = (ek.fit(XGB(loss=loss, n_estimators=5), X, Y) for loss in (Focal(gamma=0), "logistic"))
    assert_allclose(*(model.predict_proba(X) for model in fits), atol=1e-6)


@pytest.mark.parametrize("loss", ["focal", "exponential"])
def test_probabilities_are_the_classes_shares(loss):
    x, y = np.repeat([[0.0], [1.0]], 100, axis=0), np.arange(200) % 100 < np.repeat([3, 80], 100)
    model = ek.fit(XGB(loss=loss, learning_rate=0.5), x, y)
    assert_allclose(model.predict_proba([[0.0], [1.0]])[:, 1], [0.03, 0.8], atol=1e-4)


@pytest.mark.parametrize("loss", ["logistic", "focal", "exponential"])
def test_several_labels_are_each_fitted_as_if_alone_and_many_classes_are_refused(loss):
    learner, labels = XGB(loss=loss, n_estimators=4), np.column_stack([Y, X[:, 3] > 5])
    alone = [ek.fit(learner, X, y).predict_proba(X)[:, 1] for y in labels.T]
    assert_allclose(ek.fit(learner, X, labels).predict_proba(X).T, alone, atol=1e-6)
    with pytest.raises(ek.DataError, match="cannot score 3 classes"):
        ek.fit(learner, *few_valued("multiclass")[:2])
