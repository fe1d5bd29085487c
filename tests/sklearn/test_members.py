import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from ensemblekit import sklearn as ours
from tests.sklearn.test_namesakes import CLASSES, NUMBERS, ONE_TREE, X, namesake, target_for


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("RandomForestRegressor", ONE_TREE),
        ("GradientBoostingRegressor", {"n_estimators": 3}),
        ("GradientBoostingClassifier", {"n_estimators": 3}),
        ("XGBClassifier", {"n_estimators": 3}),
    ],
)
def test_apply_groups_the_rows_as_the_namesake_does(name, settings):
    own, theirs = (cls(max_depth=2, **settings) for cls in (getattr(ours, name), namesake(name)))
    leaves, nodes = (it.fit(X, target_for(own)).apply(X) for it in (own, theirs))
    assert leaves.shape == nodes.shape
    trees = zip(*(it.reshape(len(X), -1).T for it in (leaves, nodes)), strict=True)
    assert all(adjusted_rand_score(*pair) == 1 for pair in trees)


@pytest.mark.parametrize("y", [NUMBERS, np.ones(len(X))])
def test_apply_finds_the_leaves_of_constrained_and_of_bare_trees(y):
    forest = ours.RandomForestRegressor(3, max_depth=4, monotonic_cst=[-1, 1, 0, 0]).fit(X, y)
    for tree, leaves in zip(forest.estimators_, forest.apply(X).T, strict=True):
        np.testing.assert_array_equal(tree.model_.predictor.leaf_values[leaves, 0], tree.predict(X))


@pytest.mark.parametrize("name", ["RandomForestClassifier", "BaggingClassifier"])
def test_a_forest_is_the_mean_of_its_estimators(name):
    frame, y = pd.DataFrame(X, columns=list("abcd")), np.array(["no", "yes"])[CLASSES]
    forest = getattr(ours, name)(n_estimators=5).fit(frame, y)
    each = [tree.predict_proba(frame) for tree in forest.estimators_]
    np.testing.assert_allclose(np.mean(each, axis=0), forest.predict_proba(frame))
    assert len(each) == 5 and forest.estimators_[0].score(frame, y) > 0.8
    assert forest.estimators_[0].feature_importances_.sum() == pytest.approx(1)


def test_adaboosts_estimators_are_its_namesakes():
    own, theirs = (
        [it.predict(X) for it in cls(n_estimators=4).fit(X, CLASSES).estimators_]
        for cls in (ours.AdaBoostClassifier, namesake("AdaBoostClassifier"))
    )
    np.testing.assert_array_equal(own, theirs)


def test_estimators_are_those_of_the_last_fit():
    forest = ours.RandomForestRegressor()
    assert not hasattr(forest, "estimators_")
    for count in (2, 3):
        assert len(forest.set_params(n_estimators=count).fit(X, NUMBERS).estimators_) == count


def test_a_booster_of_one_class_has_no_trees():
    booster = ours.GradientBoostingClassifier().fit(X, np.zeros(len(X), int))
    assert (booster.n_estimators_, booster.apply(X).shape) == (0, (len(X), 0, 0))
