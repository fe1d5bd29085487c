"""A sketch of each training column, for explanations that need rows to compare with."""

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.features import Features

_COUNT = 32
_ROWS_EACH = 16
_MOST_COLUMNS = 4096
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def quantiles_of(features: Features, weights: Floats | None) -> Array | None:
    """(quantiles, columns), from a sample. Each column is sorted alone, so no row is kept."""
    if len(features.columns) > _MOST_COLUMNS:
        return None
    # Steps of the golden ratio spread evenly, and fall in with no cycle in the rows.
    shares = np.sort(np.arange(_COUNT * _ROWS_EACH) * _GOLDEN_RATIO % 1)
    if weights is None:
        rows = (shares * features.n_rows).astype(np.intp)
    else:
        below = weights.cumsum()
        rows = below.searchsorted(shares * below[-1], side="right")
    ordered = np.sort(features.take(rows).matrix, axis=0)
    return np.ascontiguousarray(ordered[_ROWS_EACH // 2 :: _ROWS_EACH])
