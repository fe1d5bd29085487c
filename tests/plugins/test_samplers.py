import numpy as np
import pytest
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit_plugins import GOSS, MVS, Balanced, Bootstrap, ByGroup, Subsample, TimeBlocks


def sample(sampler, n_rows, weights=None):
    labels = ek.Labels(y=np.zeros(n_rows), weights=weights)
    return sampler.sample(labels, None, np.random.default_rng(0))


def test_bootstrap_draws_n_rows_with_replacement():
    counts = sample(Bootstrap(), 100_000)
    assert counts.sum() == 100_000
    assert (counts > 0).mean() == pytest.approx(0.632, abs=0.005)


@pytest.mark.parametrize("kind", [Bootstrap, Subsample])
def test_samplers_draw_their_share_of_the_rows_of_positive_weight(kind):
    weights = np.arange(100_001) % 2 * 3.0
    counts = sample(kind(fraction=0.3), len(weights), weights)
    assert not counts[weights == 0].any()
    assert counts.sum() == pytest.approx(15_000, rel=0.02)


@pytest.mark.parametrize("kind", [Bootstrap, Subsample])
def test_a_sample_is_never_empty(kind):
    assert list(sample(kind(fraction=1e-6), 3, np.array([0.0, 1.0, 0.0]))) == [0, 1, 0]


def test_balanced_draws_as_many_of_each_class_as_the_rarest_has():
    y, weights = np.tile([0, 0, 0, 0, 3, 3, 1], 40), 1.0 * (np.arange(280) < 140)
    labels = ek.Labels(y=y, n_classes=4, weights=weights)
    counts = Balanced(fraction=1.5).sample(labels, None, np.random.default_rng(0))
    assert list(np.bincount(y, counts * weights)) == [30, 30, 0, 30]


@pytest.mark.parametrize("replace", [True, False])
def test_by_group_keeps_groups_whole(replace):
    labels = ek.Labels(y=np.zeros(300), groups=np.arange(300) % 100)
    sampler = ByGroup(fraction=0.5, replace=replace)
    counts = sampler.sample(labels, None, np.random.default_rng(0)).reshape(3, 100)
    assert (counts == counts[0]).all()
    assert (counts[0].sum(), counts.max() > 1) == (50, replace)


def test_time_blocks_are_runs_that_give_every_row_the_same_chance():
    labels, rng = ek.Labels(y=np.zeros(20)), np.random.default_rng(0)
    draws = np.array(
        [TimeBlocks(length=5, fraction=0.25).sample(labels, None, rng) for _ in range(2000)]
    )
    assert set(draws.sum(axis=1)) == {5}
    assert set((draws != np.roll(draws, 1, axis=1)).sum(axis=1)) == {2}
    assert_allclose(draws.mean(axis=0), 0.25, atol=0.04)
    assert list(sample(TimeBlocks(length=99), 3)) == [1, 1, 1]


def by_gradient(sampler, gradients, seed=0):
    labels = ek.Labels(y=np.zeros(len(gradients)))
    return sampler.sample(labels, ek.Objective(gradients=gradients), np.random.default_rng(seed))


def test_goss_keeps_the_top_and_scales_up_the_rest():
    counts = by_gradient(GOSS(), -np.arange(1000.0))
    assert set(counts[800:]) == {1}
    assert set(counts[:800]) == {0, 8}


@pytest.mark.parametrize("sampler", [GOSS(), MVS(fraction=0.3)])
@pytest.mark.parametrize("shape", [np.exp, np.sign, np.zeros_like, lambda it: it * 1e-30])
def test_gradient_samplers_keep_their_share_without_bias(sampler, shape):
    gradients = shape(np.random.default_rng(0).normal(size=20_000))
    draws = np.array([by_gradient(sampler, gradients, seed) for seed in range(20)])
    assert (draws > 0).mean() == pytest.approx(0.3, abs=0.01)
    assert draws.mean() == pytest.approx(1, abs=0.02)
    assert (draws @ np.abs(gradients)).mean() == pytest.approx(np.abs(gradients).sum(), rel=0.02)


def test_mvs_sums_gradients_more_precisely_than_goss_does():
    gradients = np.random.default_rng(0).standard_t(3, 2000)
    mvs, goss = (
        np.std([by_gradient(sampler, gradients, seed) @ gradients for seed in range(100)])
        for sampler in (MVS(fraction=0.3), GOSS())
    )
    assert mvs < goss


def test_balanced_counts_weights_as_repeats():
    y = np.arange(300) % 3 // 2
    weights = np.where(y, 20.0, 2.0)
    labels = ek.Labels(y=y, n_classes=2, weights=weights)
    counts = Balanced().sample(labels, None, np.random.default_rng(0))
    assert_allclose(np.bincount(y, counts * weights), [400, 400])
