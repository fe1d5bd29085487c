import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import Tree
from ensemblekit_plugins.trees.binning import bins_of
from ensemblekit_plugins.trees.growing.pooled import bundles, grower, scattered
from tests.plugins.trees.twins import features_of


def mixed_table(rng, n_rows=30_000):
    """One-hot columns, small counts with gaps, a category and two plain numbers."""
    one_hot = np.eye(40)[rng.integers(40, size=n_rows)]
    counts = rng.poisson(1.0, (n_rows, 5)) * np.where(rng.random((n_rows, 5)) < 0.1, np.nan, 1)
    X = np.column_stack([rng.integers(6, size=n_rows), one_hot, counts, rng.random((n_rows, 2))])
    columns = [ek.Column("kind", tuple("abcdef")), *(ek.Column(f"x{i}") for i in range(47))]
    return ek.TrainingFeatures(X, tuple(columns))


def layout_of(features, max_bins, context):
    return grower._lay_out(bins_of(features, max_bins, context), context)


def test_one_hot_columns_share_lanes_once_the_rows_repay_it(monkeypatch):
    rng, context = np.random.default_rng(4), ek.Context(threads=2)
    X = np.hstack([np.eye(size)[rng.integers(size, size=9000)] for size in (90, 60, 20)])
    target, learner = ek.Objective(gradients=X @ rng.normal(size=170)), Tree(max_leaves=40)
    listed, lanes, _ = layout_of(features_of(X), 255, context)
    assert not len(listed.members) and len(lanes.lanes) < 8
    bundled = learner.fit(features_of(X), target, context)
    monkeypatch.setattr(grower, "_ROWS_PER_COLUMN_TO_BUNDLE", 100)
    assert len(layout_of(features_of(X), 255, context)[0].members) > 160
    assert_array_equal(bundled.nodes, learner.fit(features_of(X), target, context).nodes)


def test_each_columns_bins_can_be_read_back_from_its_lane():
    bins = bins_of(mixed_table(np.random.default_rng(0)), 255, ek.Context())
    found = list(bundles.bundled(bins, np.arange(48)))
    layout, codes = bundles.lay_out_lanes(found), [bundle.codes for bundle in found]
    assert len(layout.lanes) < 10
    assert sorted(layout.members["column"]) == list(range(48))
    for lane, lane_codes in zip(layout.lanes, codes, strict=True):
        for member in layout.members[lane["first_member"] :][: lane["n_members"]]:
            decode = np.arange(256) if lane["n_members"] == 1 else np.full(256, member["usual_bin"])
            shares = layout.shares[member["first_share"] :][: member["n_shares"]]
            decode[shares["combination"]] = shares["bin"]
            assert_array_equal(decode[lane_codes], bins.codes[member["column"]])


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("min_samples_leaf", [1, 50])
def test_bundling_does_not_change_a_tree(min_samples_leaf, threads, monkeypatch):
    def grown():
        rng = np.random.default_rng(1)
        features = mixed_table(rng)
        signal = np.nan_to_num(features.matrix, nan=3.0) / np.nanstd(features.matrix, axis=0)
        signal = signal @ rng.normal(size=48)
        target = ek.Objective(gradients=signal, hessians=rng.uniform(0.5, 1, features.n_rows))
        learner = Tree(max_leaves=100, min_samples_leaf=min_samples_leaf)
        return learner.fit(features, target, ek.Context(threads=threads))

    bundled = grown()
    monkeypatch.setattr(bundles, "_join", lambda bundle, single: None)
    plain = grown()
    assert len(set(plain.nodes["column"])) > 15
    assert_array_equal(bundled.nodes, plain.nodes)
    assert_allclose(bundled.leaf_values, plain.leaf_values, rtol=0)


@pytest.mark.parametrize(("threads", "max_bins"), [(1, 255), (3, 1000)])
@pytest.mark.parametrize("min_samples_leaf", [1, 9])
def test_listing_exceptions_does_not_change_a_tree(
    min_samples_leaf, threads, max_bins, monkeypatch
):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(5003, 150)) * (rng.random((5003, 150)) < np.linspace(0.001, 0.2, 150))
    X[:, ::7][X[:, ::7] == 0] = np.nan
    X[:, 1] = (np.abs(X[:, 50]) * 3).astype(int).clip(max=5)
    columns = tuple(ek.Column(f"x{at}", tuple("abcdef") if at == 1 else None) for at in range(150))
    target = ek.Objective(
        gradients=np.nan_to_num(X) @ rng.normal(size=150) + 3 * (X[:, 1] % 2),
        hessians=rng.uniform(0.5, 1, 5003),
        weights=rng.integers(3, size=5003).astype(float),
    )
    learner = Tree(max_leaves=200, min_samples_leaf=min_samples_leaf, max_bins=max_bins)
    features, context = ek.TrainingFeatures(X, columns), ek.Context(threads=threads)
    found = layout_of(features, max_bins, context)[0]
    assert len(found.members) > 64 and len(found.groups) >= threads
    listed = learner.fit(features, target, context)
    monkeypatch.setattr(scattered, "_FEWEST_COLUMNS", 10**6)
    plain = learner.fit(ek.TrainingFeatures(X, columns), target, context)
    assert len(set(found.members["column"]) & set(plain.nodes["column"])) > 5
    assert_array_equal(listed.nodes, plain.nodes)


@pytest.mark.parametrize("max_bins", [255, 1000])
def test_a_tree_on_few_drawn_columns_is_the_tree_on_those_columns_alone(max_bins):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(70_000, 41))
    target = ek.Objective(gradients=X.sum(axis=1))
    learner = Tree(max_depth=7, max_bins=max_bins)
    sampling = attrs.evolve(learner, colsample_bytree=0.15)
    features = features_of(X)
    for seed in range(2):  # the second tree reuses the first one's memory
        tree, leaves = sampling.grow(features, target, ek.Context(seed=seed, threads=3))
        used = np.flatnonzero(tree.importances(41))
        assert len(used) == 6
        assert_array_equal(leaves, learner.grow(features_of(X[:, used]), target, ek.Context())[1])
