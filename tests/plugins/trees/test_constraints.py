import numpy as np
import pytest
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit_plugins import XGB, AdaBoost, Bagging, GradientBoosting, Tree
from ensemblekit_plugins.trees.nodes import LEAF
from tests.plugins.trees.twins import features_of, few_valued, grow, visits

both_growers = pytest.mark.parametrize("max_depth", [5, None])


@both_growers
@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("ensemble", [None, Bagging, AdaBoost, GradientBoosting, XGB])
def test_predictions_move_only_in_the_given_direction(max_depth, task, ensemble):
    X, y = few_valued(np.random.default_rng(0), 500, 3, missing=0.1)
    names = [column.name for column in ek.fit(Tree(max_depth=1), X, y).schema.columns]
    tree = Tree(max_depth=max_depth, monotone_constraints={names[0]: -1, names[2]: 1})
    learner = ensemble(learner=tree, n_estimators=10) if ensemble else tree
    model = ek.fit(learner, X, y if task == "regression" else y > 0.6, task=task)
    for column, direction in ((0, -1), (2, 1)):
        rows = np.repeat(X, 12, axis=0)
        rows[:, column] = np.tile(np.arange(12), len(X))
        answers = model.predict(rows) if task == "regression" else model.predict_proba(rows)[:, 1]
        steps = direction * np.diff(answers.reshape(-1, 12))
        assert steps.min() >= -1e-12
        assert steps.max() > 0


@both_growers
def test_a_constraint_that_the_data_obeys_costs_nothing(max_depth):
    X = np.arange(16.0)[:, None]
    learner = Tree(max_depth=max_depth, monotone_constraints={"x0": -1})
    tree, _ = grow(learner, features_of(X), ek.Objective(gradients=X[:, 0]))
    assert_allclose(tree.predict(features_of(X)), -X, atol=1e-6)


@both_growers
def test_missing_values_can_be_split_off_under_a_constraint(max_depth):
    X = np.tile([[1.0], [np.nan]], (20, 1))
    learner = Tree(max_depth=max_depth, monotone_constraints={"x0": 1})
    tree, _ = grow(learner, features_of(X), ek.Objective(gradients=np.tile([1.0, -1], 20)))
    assert_allclose(tree.predict(features_of(X[:2])), [[-1], [1]], atol=1e-6)


@both_growers
@pytest.mark.parametrize("n_idle_groups", [0, 70])
def test_a_branch_keeps_to_one_group_of_columns(max_depth, n_idle_groups):
    rng = np.random.default_rng(0)
    X, groups = rng.normal(size=(400, 6)), [{0, 1}, {1, 2}, {3}, {4, 5}]
    named = (("x3",),) * n_idle_groups + (("x0", "x1"), ("x1", "x2"), ("x3",))
    learner, branches = Tree(max_depth=max_depth, interaction_constraints=named), set()
    for _ in range(20):
        target = ek.Objective(gradients=X @ rng.normal(size=6))
        tree, _ = grow(learner, features_of(X), target)
        for index, _, above in visits(tree, X):
            if tree.nodes["column"][index] == LEAF:
                branches.add(frozenset(tree.nodes["column"][list(above)].tolist()))
    assert all(any(branch <= group for group in groups) for branch in branches)
    assert all(group in branches for group in map(frozenset, groups))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone_constraints": {"x11": 1}}, "did you mean"),
        ({"interaction_constraints": (("x0", "x11"),)}, "not a feature"),
        ({"monotone_constraints": {"x0": 1}}, "is a category"),
        ({"monotone_constraints": {"x1": 1}}, "two classes"),
    ],
)
def test_constraints_that_cannot_hold_are_refused(settings, message):
    features = features_of(np.eye(3), {0: 2})
    with pytest.raises(ek.SpecError, match=message):
        grow(Tree(**settings), features, ek.Labels(y=np.arange(3, dtype=np.int32), n_classes=3))
