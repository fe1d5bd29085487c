"""An exponential for compiled loops. Unlike the C library's, it lets them vectorize."""

import math

import numpy as np

from ensemblekit_plugins.kernels.compiling import inline
from ensemblekit_plugins.kernels.primitives import multiply_add

# Adding this to a small float leaves it rounded to a whole number in the low bits of the sum.
_ROUNDER = 1.5 * 2**52
_LN2_HIGH = float(np.float32(math.log(2)))
_LN2_LOW = -1.904654299957768e-09
_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LIMIT = 708.0


@inline
def exp(value: float) -> float:
    """e to the `value`, within two units in the last place. It levels off beyond +-708."""
    value = -_LIMIT if value < -_LIMIT else _LIMIT if value > _LIMIT else value
    rounded = multiply_add(value, 1 / math.log(2), _ROUNDER)
    twos = rounded - _ROUNDER
    rest = multiply_add(twos, -_LN2_LOW, multiply_add(twos, -_LN2_HIGH, value))
    series = 0.0
    for index in range(len(_TAYLOR)):
        series = multiply_add(series, rest, _TAYLOR[index])
    power_of_two = np.int64(np.float64(rounded).view(np.int64) + 1023 << 52).view(np.float64)
    return float(series * power_of_two)
