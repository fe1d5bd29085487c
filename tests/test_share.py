import math

import numpy as np
import pytest

import ensemblekit as ek
from tests.shares import on_shares


@pytest.mark.parametrize("scale", [1e-300, 1e-9, 1.0, 1e200])
def test_sums_are_accurate_and_the_same_however_the_rows_are_shared(scale):
    rng = np.random.default_rng(0)
    values, leaves = (
        rng.lognormal(0, 4, 3000) * rng.choice([-1, 1], 3000) * scale,
        np.arange(3000) % 3,
    )
    whole = ek.Share().sums(values, leaves, 3)
    assert whole == pytest.approx([math.fsum(values[leaf::3]) for leaf in range(3)], 1e-15, 0)
    assert (ek.Share().sums(values[::-1], leaves[::-1], 3) == whole).all()
    for shared in on_shares(lambda at, it: it.sums(values[at], leaves[at], 3), 3000, [512, 2048]):
        assert (shared == whole).all()


def test_a_sum_that_is_not_finite_says_so():
    assert ek.Share().sums(np.array([1.0, np.inf]))[0] == np.inf
    assert np.isnan(ek.Share().sums(np.array([1.0, np.nan]))[0])


def test_counts_before_a_share():
    found = on_shares(
        lambda at, it: it.before(np.array([1, at.stop - at.start])), 1100, [512, 1024]
    )
    assert [before.tolist() for before, _ in found] == [[0, 0], [1, 512], [2, 1024]]
    assert [total.tolist() for _, total in found] == [[3, 1100]] * 3
