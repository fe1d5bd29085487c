import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, softmax

import ensemblekit as ek
from ensemblekit_plugins import Logistic, Softmax, Squared

RNG = np.random.default_rng(0)
WEIGHTS = RNG.uniform(0, 2, 50)
CASES = [
    (Squared(), ek.Labels(y=RNG.normal(size=50), weights=WEIGHTS, offset=RNG.normal(size=50))),
    (Logistic(), ek.Labels(y=RNG.integers(2, size=50), n_classes=2, weights=WEIGHTS)),
    (Logistic(), ek.Labels(y=RNG.integers(2, size=(50, 3)) * 1.0, n_classes=2)),
    (Softmax(), ek.Labels(y=RNG.integers(3, size=50), n_classes=3, weights=WEIGHTS)),
]


@pytest.mark.parametrize(("loss", "labels"), CASES)
def test_derivatives_match_finite_differences(loss, labels):
    count = loss.n_scores(labels)
    scores = labels.scores_from(np.zeros(count))
    scores += np.random.default_rng(1).normal(size=scores.shape)
    gradients, hessians = np.broadcast_arrays(*loss.derivatives(labels.y, scores))
    for column, nudge in enumerate(np.eye(count) * 1e-4):
        down, here, up = (
            loss.value(labels.y, scores + sign * nudge).reshape(50, -1).sum(1)
            for sign in (-1, 0, 1)
        )
        assert_allclose(gradients.reshape(50, -1)[:, column], (up - down) / 2e-4, atol=1e-6)
        assert_allclose(
            hessians.reshape(50, -1)[:, column], (up - 2 * here + down) / 1e-8, atol=1e-5
        )


@pytest.mark.parametrize(("loss", "labels"), CASES)
def test_the_start_is_as_good_as_the_numerical_one(loss, labels):
    closed, numerical = loss.start(labels), ek.Loss.start(loss, labels)
    best = loss.mean(labels, labels.scores_from(closed))
    assert best == pytest.approx(loss.mean(labels, labels.scores_from(numerical)), rel=1e-6)


@pytest.mark.filterwarnings("error")
def test_links_hold_at_extreme_scores():
    scores = np.array([[-1000.0, 0, 3], [-40, 1000, 2], [0.3, -2, 1], [1000, 1000, 0]])
    first = scores[:, :1].copy()
    assert_allclose(
        Logistic().inverse_link(first), np.hstack([expit(-first), expit(first)]), atol=1e-300
    )
    assert_allclose(Logistic().inverse_link(scores.copy()), expit(scores), atol=1e-300)
    assert_allclose(Softmax().inverse_link(scores.copy()), softmax(scores, axis=1), atol=1e-300)
    assert np.isfinite(Logistic().derivatives(np.array([1, 0, 1, 0]), first[:, 0])).all()


def test_derivatives_in_blocks_on_threads_equal_those_of_the_whole():
    rng = np.random.default_rng(0)
    labels = ek.Labels(y=rng.integers(3, size=40_000), n_classes=3)
    scores = np.asfortranarray(rng.normal(size=(40_000, 3)))
    filled = np.empty_like(scores), np.empty_like(scores)
    Softmax().differentiate(labels, scores, *filled, ek.Context(threads=3))
    assert_allclose(filled, Softmax().derivatives(labels.y, scores))
