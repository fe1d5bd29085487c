"""Naive twins of the tree engine, and the data that its tests share."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET


def features_of(X, levels=None, repeats=None):
    """Columns x0, x1 ... `levels` maps a category's place to its number of levels."""
    names = {place: tuple(f"l{code}" for code in range(n)) for place, n in (levels or {}).items()}
    columns = tuple(ek.Column(f"x{place}", names.get(place)) for place in range(X.shape[1]))
    return ek.TrainingFeatures(X, columns, repeats=repeats)


def few_valued(rng, n_rows=300, n_columns=5, n_values=12, missing=0.0):
    """Columns that bin exactly, and a noisy signal in the first and the last of them."""
    X = rng.integers(n_values, size=(n_rows, n_columns)).astype(float)
    signal = np.sin(X[:, 0] * 9 / n_values) + X[:, -1] / n_values + rng.normal(0, 0.5, n_rows)
    X[rng.random(X.shape) < missing] = np.nan
    return X, signal


def grow(learner, features, target, seed=0, threads=1):
    return learner.grow(features, target, ek.Context(seed=seed, threads=threads))


def goes_left(tree, node, values):
    if node["category_set"] == NO_SET:
        values = values.astype(float)
        return np.where(np.isnan(values), node["missing_left"] == 1, values <= node["threshold"])
    members = np.unpackbits(tree.category_sets[node["category_set"]], bitorder="little")
    return np.isin(values, np.flatnonzero(members)) != bool(node["missing_left"])


def visits(tree, X):
    """Each node's index, the rows that reach it, and the splits above it."""
    pending = [(0, np.arange(len(X)), ())]
    while pending:
        index, rows, above = pending.pop()
        yield index, rows, above
        node = tree.nodes[index]
        if node["column"] != LEAF:
            left = goes_left(tree, node, X[rows, node["column"]])
            pending.append((node["child"], rows[left], (*above, index)))
            pending.append((node["child"] + 1, rows[~left], (*above, index)))


def leaves_of(tree, X):
    leaves = np.empty(len(X), int)
    for index, rows, _ in visits(tree, X):
        if tree.nodes["column"][index] == LEAF:
            leaves[rows] = tree.nodes["child"][index]
    return leaves


class BruteForce:
    """CART and the second-order objective from their definitions, trying every split."""

    def __init__(self, learner, features, target):
        self.learner, self.X, self.columns = learner, features.values, features.columns
        self.weights = target.row_weights()
        self.counts = self.weights if target.repeats is None else target.repeats
        is_objective = isinstance(target, ek.Objective)
        values = target.gradients if is_objective else -target.as_matrix()
        hessians = target.hessians if is_objective and target.hessians is not None else 1.0
        self.targets = np.column_stack([values, np.broadcast_to(hessians, len(values))])
        self.sums = np.column_stack([self.targets * self.weights[:, None], self.counts])
        self.is_penalized = is_objective and target.penalty is not None
        self.penalty = target.penalty if self.is_penalized else ek.Penalty()

    def value(self, sums):
        pull = -sums[..., :-2]
        pull = np.sign(pull) * np.maximum(np.abs(pull) - self.penalty.reg_alpha, 0)
        return pull / (sums[..., -2:-1] + self.penalty.reg_lambda)

    def merit(self, sums):
        """By how much a leaf with these sums lowers the objective."""
        value, size = self.value(sums), sums[..., -2] + self.penalty.reg_lambda
        if self.learner.criterion == "entropy":
            return (value * np.log(np.where(value > 0, value, 1))).sum(axis=-1) * size
        return np.square(value).sum(axis=-1) * size / 2

    def gains(self, rows, sides):
        """The gain of each row of `sides`, a mask of those that go left, if it is allowed."""
        left, right = sides @ self.sums[rows], ~sides @ self.sums[rows]
        allowed = sides.any(axis=1) & ~sides.all(axis=1)
        for side in (left, right):
            allowed &= side[:, -2] >= self.penalty.min_child_weight
            if self.learner.min_samples_leaf > 1:
                allowed &= side[:, -1] >= self.learner.min_samples_leaf
        gains = np.full(len(sides), -np.inf)
        gains[allowed] = self.merit(left[allowed]) + self.merit(right[allowed])
        return gains - self.merit(self.sums[rows].sum(axis=0))

    def sides(self, rows, place):
        values = self.X[rows, place]
        distinct = np.unique(values[~np.isnan(values)])
        if self.columns[place].levels is None:
            sides = values <= distinct[:, None]
        else:
            subsets = itertools.product([False, True], repeat=len(distinct))
            sides = np.array([np.isin(values, distinct[np.array(s, bool)]) for s in subsets])
        return np.vstack([sides, sides | np.isnan(values)])

    def best_gain(self, rows, depth):
        fewest = self.learner.min_samples_split
        too_few = fewest > 2 and self.counts[rows].sum() < fewest
        is_pure = (self.targets[rows] == self.targets[rows[0]]).all()
        if too_few or is_pure or depth == self.learner.max_depth:
            return -np.inf
        sides = np.vstack([self.sides(rows, place) for place in range(len(self.columns))])
        return self.gains(rows, sides).max(initial=-np.inf)


def assert_is_greedy(learner, features, target, threads=1):
    """Grow a tree and hold every node to the brute-force search. Ties may go either way."""
    tree, leaves = grow(learner, features, target, threads=threads)
    tree.validate(features.columns)
    assert_routes_alike(tree, leaves, features)
    twin = BruteForce(learner, features, target)
    floor = twin.penalty.gamma if twin.is_penalized else -np.inf
    slack = 1e-7 * np.square(twin.targets[twin.weights > 0, :-1]).max()
    is_full, best = len(tree.leaf_values) == learner.max_leaves, {}
    for index, reached, above in visits(tree, features.values):
        node, rows = tree.nodes[index], reached[twin.weights[reached] > 0]
        best[index] = twin.best_gain(rows, len(above))
        assert node["weight"] == pytest.approx(twin.counts[rows].sum(), rel=1e-4)
        if node["column"] == LEAF:
            expected = twin.value(twin.sums[rows].sum(axis=0))
            assert_allclose(tree.leaf_values[node["child"]], expected, rtol=1e-4, atol=1e-5)
            assert is_full or best[index] <= floor + slack, f"leaf {index} should be split"
            continue
        left = goes_left(tree, node, features.values[rows, node["column"]])
        gain = twin.gains(rows, left[None])[0]
        assert gain > floor - slack, f"node {index} should be a leaf"
        assert gain == pytest.approx(best[index], rel=1e-4, abs=slack), f"node {index}"
    if learner.max_leaves:
        _assert_best_first(tree, best, slack)
    return tree


def _assert_best_first(tree, best, slack):
    splits = np.flatnonzero(tree.nodes["column"] != LEAF)
    waiting = {0}
    while choices := waiting.intersection(splits):
        chosen = max(choices, key=best.get)
        assert best[chosen] >= max(best[index] for index in waiting) * (1 - 1e-4) - slack
        child = tree.nodes["child"][chosen]
        waiting ^= {chosen, child, child + 1}


def assert_routes_alike(tree, leaves, features):
    """Growing, a Python walk and predicting put every row in the same leaf."""
    assert_array_equal(leaves, leaves_of(tree, features.values))
    assert_array_equal(tree.predict(features), tree.leaf_values[leaves])
