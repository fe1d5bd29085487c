import numpy as np
import pytest
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, Bagging, GradientBoosting
from tests.plugins.ensemble_parts import few_valued

X, Y, _ = few_valued("binary")


@pytest.mark.parametrize("ensemble", [XGB, GradientBoosting, AdaBoost, Bagging])
def test_class_weights_are_sample_weights_by_class(ensemble):
    by_class = ek.fit(ensemble(n_estimators=4, class_weight={1: 3}), X, Y)
    by_row = ek.fit(ensemble(n_estimators=4), X, Y, sample_weight=1 + 2 * Y)
    assert_allclose(by_class.predict_proba(X), by_row.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("classes", "key"),
    [
        (["no", "yes"], "yes"),
        ([1, 2], "2"),
        ([1.0, 2.0], "2"),
        ([False, True], "true"),
        (["1", "2"], 2),
    ],
)
def test_a_class_is_found_as_toml_spells_it_and_after_a_reload(classes, key, tmp_path):
    model = ek.fit(XGB(n_estimators=1, class_weight={key: 3}), np.ones((4, 1)), classes * 2)
    model.save(tmp_path / "model.ek")
    for fitted in (model, ek.fit(ek.load(tmp_path / "model.ek").learner, X[:2, 3:] * 0, classes)):
        assert_allclose(fitted.predict_proba([[1]]), [[0.25, 0.75]])


def test_balanced_evens_out_weighted_classes_in_validation_too():
    X, y, weights = np.ones((6, 1)), list("aaabbc"), [1, 2, 3, 4, 5, 6]
    learner = XGB(n_estimators=1, class_weight="balanced")
    model = ek.fit(learner, X, y, sample_weight=weights, eval_set=(X, y))
    assert_allclose(model.predict_proba(X), 1 / 3)


def test_class_weights_that_cannot_apply_are_refused():
    with pytest.raises(ek.SpecError, match="class_weight: is for classes"):
        XGB(loss="poisson", class_weight="balanced")
    with pytest.raises(ek.SpecError, match="class_weight: needs one class per row"):
        ek.fit(XGB(class_weight="balanced"), X, X[:, 0] + 0.5)
    with pytest.raises(ek.SpecError, match="'yse' is not a class; did you mean yes"):
        ek.fit(XGB(class_weight={"yse": 2}), X[:2], ["no", "yes"])
