import numpy as np
from numpy.testing import assert_allclose

from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.kernels.exponential import exp


@kernel
def exp_in_place(values):
    for index in range(len(values)):
        values[index] = exp(values[index])


def test_it_is_numpys_to_the_last_places():
    rng = np.random.default_rng(0)
    values = np.concatenate([rng.uniform(-708, 708, 10_000), rng.normal(size=10_000), [0.0]])
    expected = np.exp(values)
    exp_in_place(values)
    assert_allclose(values, expected, rtol=4.5e-16)


def test_it_levels_off_instead_of_overflowing():
    values = np.array([-np.inf, -1e9, 1e9, np.inf, np.nan])
    exp_in_place(values)
    assert_allclose(values, np.exp([-708, -708, 708, 708, np.nan]), rtol=1e-15)
