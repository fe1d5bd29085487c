import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit_plugins import Bootstrap, Subsample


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
