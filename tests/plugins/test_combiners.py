import numpy as np
from numpy.testing import assert_allclose

from ensemblekit_plugins import Mean, Median, Vote


def test_weights_count_as_repeats_of_a_member():
    rng = np.random.default_rng(0)
    for count in range(1, 9):
        predictions, weights = rng.random((count, 20, 3)), rng.integers(1, 4, count)
        repeated = predictions.repeat(weights, axis=0)
        votes = np.eye(3)[repeated.argmax(axis=2)]
        twins = {Mean: repeated.mean(0), Median: np.median(repeated, 0), Vote: votes.mean(0)}
        for combiner, expected in twins.items():
            assert_allclose(combiner().combine(predictions, weights.astype(float)), expected)
