from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import ensemblekit as ek
from ensemblekit_plugins import Tree
from ensemblekit_plugins.trees import TreeModel
from ensemblekit_plugins.trees.predicting import packed
from tests.plugins.trees.twins import features_of, grow, leaves_of

LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "reversed": lambda X: X[::-1].copy()[::-1],
    "read-only": lambda X: np.broadcast_to(X, X.shape),
}


def awkward_rows(rng, n_rows, n_levels):
    X = rng.normal(size=(n_rows, 4))
    X[:, 1] = rng.choice([-np.inf, -1e300, 0, 1e-50, 2, 1e300, np.inf], n_rows)
    X[:, 3] = rng.integers(n_levels, size=n_rows)
    X[rng.random(X.shape) < 0.1] = np.nan
    return X


def forest(rng, n_trees=24, n_levels=20, width=1, **settings):
    features = features_of(awkward_rows(rng, 1500, n_levels), {3: n_levels})
    learner = Tree(max_features=1, max_bins=2000, category_penalty=0, **settings)
    targets = (ek.Labels(y=rng.normal(size=(1500, width))) for _ in range(n_trees))
    return [grow(learner, features, target, seed)[0] for seed, target in enumerate(targets)]


def probes(rng, trees, n_levels=20, dtype=np.float64):
    """Rows with unseen levels, and with values on and just above the trees' thresholds."""
    X = awkward_rows(rng, 1300, n_levels + 300)
    X[::2, 3] %= n_levels
    nodes = np.concatenate([tree.nodes for tree in trees])
    on = rng.choice(np.r_[0, nodes["threshold"][nodes["column"] == 0]], 400)
    X[:800, 0] = np.r_[on, np.nextafter(on, np.inf)]
    X[800:][rng.random((500, 4)) < 0.7] = 0
    with np.errstate(over="ignore"):
        return X.astype(dtype)


def assert_sums_as_python_does(trees, X, first_columns=None):
    """Many rows of small trees are swept, a few go abreast if the CPU can, and others walk."""
    first_columns = first_columns or [0] * len(trees)
    width = trees[0].leaf_values.shape[1]
    start = np.arange(max(first_columns) + width) + 0.1
    expected = np.tile(start, (len(X), 1))
    for tree, first in zip(trees, first_columns, strict=True):
        expected[:, first : first + width] += tree.leaf_values[leaves_of(tree, X)]
    predict, features = TreeModel.summed(trees, first_columns, start), features_of(X)
    for size in (len(X), 257, 7):
        blocks = [features.take(slice(first, first + size)) for first in range(0, len(X), size)]
        assert_array_equal(np.vstack([predict(block) for block in blocks]), expected)
    for few in (0, 1):
        assert_array_equal(predict(features.take(slice(few))), expected[:few])
    with mock.patch.object(packed, "can_shuffle_bytes", lambda: False):
        walk = TreeModel.summed(trees, first_columns, start)
    assert_array_equal(walk(features.take(slice(40))), expected[:40])
    wide = sparse.csr_array(np.pad(X, ((0, 0), (0, 20 * X.shape[1]))))
    for some in (len(X), 35):
        assert_array_equal(predict(ek.Features(wide[:some], ())), expected[:some])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("max_leaves", [2, 31, 255, 256, 257, None])
def test_trees_of_any_size(max_leaves, dtype, rng):
    trees = forest(rng, max_leaves=max_leaves)
    assert_sums_as_python_does(trees, probes(rng, trees, dtype=dtype))


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_any_memory_layout(layout, rng):
    trees = forest(rng, max_leaves=20)
    assert_sums_as_python_does(trees, layout(probes(rng, trees)))


@pytest.mark.parametrize("n_levels", [2, 8, 9, 254, 255, 256, 257, 600])
def test_any_number_of_levels(n_levels, rng):
    trees = forest(rng, n_levels=n_levels, max_leaves=20)
    assert_sums_as_python_does(trees, probes(rng, trees, n_levels))


def test_odd_codes_as_an_imported_model_may_get_them(rng):
    trees = forest(rng, max_leaves=20)
    odd = (X := probes(rng, trees)).copy()
    odd[:, 3] = np.resize([-1, -7.5, 2.7, 0.5, np.inf], len(X))
    X[:, 3] = np.resize([np.nan, np.nan, 2, 0, np.nan], len(X))
    for some in (trees, trees[:3]):
        predict = TreeModel.summed(some, [0] * len(some), np.zeros(1))
        for rows in (slice(5), slice(None)):
            assert_array_equal(predict(features_of(odd[rows])), predict(features_of(X[rows])))


def test_more_thresholds_on_a_column_than_a_byte_can_number(rng):
    trees = forest(rng, n_trees=30, max_leaves=200)
    nodes = np.concatenate([tree.nodes for tree in trees])
    assert len(np.unique(nodes["threshold"][nodes["column"] == 0])) > 2 * 255
    assert_sums_as_python_does(trees, probes(rng, trees))


@pytest.mark.parametrize("width", [1, 3])
def test_trees_add_to_their_own_columns(width, rng):
    trees = forest(rng, width=width, max_leaves=20)
    assert_sums_as_python_does(trees, probes(rng, trees), [0, 1, 2] * 8)


def test_votes(rng):
    trees = forest(rng, max_leaves=20)
    voters = [tree.with_leaf_values(np.eye(4, 3)[rng.integers(4, size=20)]) for tree in trees]
    assert_sums_as_python_does(voters, probes(rng, trees))


def test_trees_without_splits_alone_and_among_others(rng):
    bare, trees = forest(rng, min_samples_leaf=1000), forest(rng, max_leaves=5)
    assert_sums_as_python_does(bare, probes(rng, trees))
    assert_sums_as_python_does([*bare[:2], *trees, *bare[2:]], probes(rng, trees))


def test_more_trees_than_are_walked_at_once(rng):
    trees = forest(rng, max_leaves=3) * 45
    assert_sums_as_python_does(trees, probes(rng, trees)[:20])


@pytest.mark.parametrize("n_columns", [64, 65, 200, 300])
def test_more_columns_than_a_register_has_codes(n_columns, rng):
    X = rng.normal(size=(300, n_columns)) * (rng.random((300, n_columns)) < 0.3)
    learner, features = Tree(max_features=1, max_leaves=40), features_of(X)
    targets = (ek.Labels(y=rng.normal(size=300)) for _ in range(70))
    trees = [grow(learner, features, target, seed)[0] for seed, target in enumerate(targets)]
    assert_sums_as_python_does(trees, X[:130])
