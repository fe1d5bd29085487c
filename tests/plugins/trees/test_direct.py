"""The direct search's short cuts, against the naive twin and against the search without them."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ensemblekit_plugins import Tree
from ensemblekit_plugins.trees.growing.direct import histograms, sparse
from tests.plugins.trees.test_growing import target_of
from tests.plugins.trees.twins import (
    assert_is_greedy,
    assert_routes_alike,
    features_of,
    few_valued,
    grow,
)

every_kind = pytest.mark.parametrize("kind", ["numbers", "two classes", "five classes", "outputs"])


def assert_same_tree(one, other):
    for field in ("column", "threshold", "missing_left", "gain"):
        assert_array_equal(one.nodes[field], other.nodes[field])
    assert_array_equal(one.category_sets, other.category_sets)


def mostly_zeros(rng, n_rows):
    """A full column, a common one, and many rare ones that have gaps and decide the signal."""
    X = few_valued(rng, n_rows, 120, n_values=4, missing=0.2)[0]
    X[:, 2:][rng.random((n_rows, 118)) > 0.02] = 0
    X[:, 1] = np.nan_to_num(X[:, 1]) + (rng.random(n_rows) < 0.95)
    return X, np.nan_to_num(X, nan=2) @ rng.normal(size=120) + rng.normal(size=n_rows)


@every_kind
@pytest.mark.parametrize("room", [3, 64])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"splitter": "random"},
        {"max_leaves": 5000, "max_bins": 400},
        {"colsample_bytree": 0.8, "max_features": 0.6},
    ],
    ids=str,
)
def test_histograms_and_threads_change_no_split(kind, room, settings, monkeypatch):
    rng = np.random.default_rng(0)
    X, signal = few_valued(rng, 9000, 7, missing=0.1)
    X[:, 2] = rng.normal(3 * signal)
    target = target_of(kind, signal, rng, weights=rng.poisson(2, len(X)).astype(float))

    def grown(most, threads):
        monkeypatch.setattr(histograms, "_MOST_HISTOGRAMS", most)
        learner = Tree(min_samples_leaf=30, **settings)
        return grow(learner, features_of(X, {1: 12}), target, threads=threads)[0]

    assert_same_tree(grown(room, 3), grown(0, 1))


@every_kind
@pytest.mark.parametrize("most_links", [0, 2**18])
def test_every_split_of_a_sparse_table_is_the_best_one(kind, most_links, monkeypatch):
    monkeypatch.setattr(sparse, "_MOST_LINKS", most_links)
    rng = np.random.default_rng(0)
    X, signal = mostly_zeros(rng, 90)
    assert len(sparse.entries_of((X != 0).T.astype(np.uint8, order="C")).by_row)
    target = target_of(kind, signal, rng, weights=rng.poisson(1.5, len(X)).astype(float))
    assert_is_greedy(Tree(min_samples_split=12), features_of(X), target)


@every_kind
def test_random_cuts_of_listed_entries_are_those_of_whole_columns(kind, monkeypatch):
    rng = np.random.default_rng(0)
    X, signal = mostly_zeros(rng, 600)
    learner, target = Tree(splitter="random", max_features=9), target_of(kind, signal, rng)
    assert_routes_alike(*grow(learner, features_of(X), target), features_of(X))
    monkeypatch.setattr(sparse, "_MOST_LINKS", 0)  # linked columns are drawn in another order
    listed = grow(learner, features_of(X), target)[0]
    monkeypatch.setattr(sparse, "_MOST_FILLED", 0)
    assert_same_tree(listed, grow(learner, features_of(X), target)[0])
