import numpy as np
import pytest
from numpy.testing import assert_allclose

import ensemblekit as ek
from tests.plugins.ensemble_parts import Absolute, OwnLogLoss, OwnSquared, Poisson

LEAF_OF_ROW = np.arange(93, dtype=np.int32) % 3
Y = np.random.default_rng(0).gamma(2.0, size=93)


class WrongHessian(Absolute):
    def derivatives(self, y, scores):
        return np.sign(scores - y), np.ones_like(scores)


def search(loss, y, weights=None):
    leaves = ek.Leaves(of_row=LEAF_OF_ROW, count=3, column=0, weights=weights)
    scores = np.zeros(len(y))
    return loss.line_search(
        y, scores, leaves, ek.Objective(gradients=loss.derivatives(y, scores)[0])
    )


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
@pytest.mark.parametrize(
    ("loss", "best"),
    [
        (OwnSquared(), np.mean),
        (Absolute(), np.median),
        (WrongHessian(), np.median),
        (Poisson(), lambda y: np.log(y.mean())),
    ],
)
def test_each_leaf_finds_its_minimum_at_any_scale(loss, best, scale):
    y = Y * scale
    assert_allclose(search(loss, y), [best(y[leaf::3]) for leaf in range(3)], rtol=1e-6)


def test_weights_count_and_an_empty_leaf_stays_put():
    weights = np.arange(93.0) * (LEAF_OF_ROW != 1)
    means = [np.average(Y[leaf::3], weights=weights[leaf::3]) for leaf in (0, 2)]
    assert_allclose(search(OwnSquared(), Y, weights), [means[0], 0, means[1]])


def test_a_pure_leaf_stops_at_the_largest_step():
    assert_allclose(search(OwnLogLoss(), LEAF_OF_ROW % 2), [-5, 5, -5])


def test_a_start_is_found_far_from_zero():
    assert_allclose(Absolute().start(ek.Labels(y=1e9 + Y)) - 1e9, np.median(Y), atol=1e-5)
