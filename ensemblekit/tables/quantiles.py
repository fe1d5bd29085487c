"""A sketch of each training column, for explanations that need rows to compare with."""

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.features import TrainingFeatures
from ensemblekit.tables.matrices import fits_float32

_COUNT = 32
_ROWS_EACH = 16
_MOST_COLUMNS = 4096
_GOLDEN_RATIO = (5**0.5 - 1) / 2


def quantiles_of(features: TrainingFeatures) -> Array | None:
    """(quantiles, columns), from a sample. Each column is sorted alone, so no row is kept."""
    if len(features.columns) > _MOST_COLUMNS:
        return None
    # Steps of the golden ratio spread evenly, and fall in with no cycle in the rows.
    fractions = np.sort(np.arange(_COUNT * _ROWS_EACH) * _GOLDEN_RATIO % 1)
    share = features.share
    if features.repeats is None:
        rows = (fractions * share.count(features.n_rows)).astype(np.intp)
        rows -= share.first_row
    else:
        reached = share.summable(features.repeats).cumsum()
        (before,), (total,) = share.before(reached[-1:])
        goals = fractions * total
        rows = (reached + before).searchsorted(goals[goals >= before], side="right")
    sample = share.concatenate(features.take(rows[(rows >= 0) & (rows < features.n_rows)]).matrix)
    quantiles = np.sort(sample, axis=0)[_ROWS_EACH // 2 :: _ROWS_EACH] + 0.0  # no -0.0
    return np.ascontiguousarray(quantiles, np.float32 if fits_float32(quantiles) else np.float64)
