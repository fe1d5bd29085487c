import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins import Tree
from ensemblekit_plugins.trees import surveying
from ensemblekit_plugins.trees.binning import bins_of
from ensemblekit_plugins.trees.edges import numeric_bins
from ensemblekit_plugins.trees.encoding import build_codebook, encode
from tests.plugins.trees.twins import features_of


def bin_sizes(values, max_bins):
    return np.bincount(np.searchsorted(numeric_bins(values, None, max_bins).edges, values))


def test_few_values_are_parted_at_their_midpoints():
    edges = numeric_bins(np.array([4, 1, np.nan, 2, 2, 10]), None, 4).edges
    assert_array_equal(edges, [1.5, 3, 7, np.inf])


def test_many_values_fill_the_bins_evenly():
    sizes = bin_sizes(np.random.default_rng(0).lognormal(size=10_000), 100)
    assert len(sizes) == 100
    assert np.ptp(sizes) <= 2


@pytest.mark.parametrize("place", [-9.0, 0.0, 9.0])
def test_a_dominant_value_has_a_bin_of_its_own(place):
    values = np.r_[np.full(9000, place), np.random.default_rng(0).normal(size=1000)]
    sizes = bin_sizes(values, 50)
    assert len(sizes) >= 48
    assert sizes.max() == 9000


def test_a_long_tail_of_counts_uses_most_of_the_bins():
    values = np.random.default_rng(0).zipf(1.7, 100_000) * 1.0
    assert len(np.unique(values)) > 255
    assert 230 <= len(bin_sizes(values, 255)) <= 255


@pytest.mark.parametrize("max_bins", [2, 7, 255])
def test_weights_bin_as_repeats(max_bins):
    rng = np.random.default_rng(0)
    values, counts = rng.normal(size=900).round(2), rng.integers(1, 9, 900)
    values[::9] = np.nan
    weighted = numeric_bins(values, counts * 1.0, max_bins)
    assert_array_equal(weighted[:2], numeric_bins(np.repeat(values, counts), None, max_bins)[:2])


def test_rows_of_weight_zero_place_no_edges():
    features = features_of(np.array([[1.0], [2], [5]]), repeats=np.array([1.0, 0, 1]))
    assert_array_equal(bins_of(features, 255, ek.Context()).edges, [3, np.inf])


def test_a_cycle_in_a_long_table_does_not_hide_values():
    X = (np.arange(2**20) % 8.0)[:, None]
    assert_array_equal(bins_of(features_of(X), 255, ek.Context()).codes[0], X[:, 0])


def test_a_rare_flag_in_a_long_table_is_not_lost():
    X = np.zeros((2**20, 8), np.float32)
    for column in range(8):
        X[1000 * column : 1000 * column + 2 * 4099 : 4099, column] = 1
    assert_array_equal(bins_of(features_of(X), 255, ek.Context()).codes.T, X)


def test_levels_past_the_limit_share_the_code_of_missing_values():
    X = np.array([[0], [1], [2], [3], [4], [np.nan]])
    assert_array_equal(bins_of(features_of(X, {0: 5}), 3, ek.Context()).codes, [[0, 1, 2, 3, 3, 3]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_edges", [0, 1, 15, 16, 17, 255, 256, 4095, 4096, 65534])
def test_a_code_is_the_number_of_edges_below_the_value(dtype, n_edges):
    edges = np.sort(np.random.default_rng(0).normal(size=n_edges))
    edges[:2], edges[-1:] = [-np.inf, -1e300][:n_edges], 1e300
    with np.errstate(over="ignore"):
        near = edges.astype(dtype)
        around = [np.nextafter(near, dtype(towards)) for towards in (-np.inf, np.inf)]
    values = np.concatenate([near, *around, np.array([0, np.inf, -np.inf, np.nan], dtype)])
    matrix = np.column_stack([np.zeros_like(values), values])
    codes = np.zeros((1, 3 + len(values)), np.uint16)
    encode(matrix, build_codebook([1], [edges], [65535], dtype), codes, 3)
    expected = np.where(np.isnan(values), 65535, np.searchsorted(edges, values.astype(float)))
    assert_array_equal(codes[0], [0, 0, 0, *expected])


@pytest.mark.parametrize("sample_rows", [300, 2**18])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("max_bins", [2, 40, 1000])
def test_a_sparse_table_is_binned_as_its_dense_twin(
    max_bins, is_weighted, sample_rows, monkeypatch
):
    monkeypatch.setattr(surveying, "_SAMPLE_ROWS", sample_rows)
    rng = np.random.default_rng(0)
    X = rng.normal(size=(900, 30)) * (rng.random((900, 30)) < np.linspace(0, 1, 30) ** 3)
    X[:, ::3], X[:, 1], X[5, 12], X[7::9, 13] = X[:, ::3].round(), np.nan, np.inf, np.nan
    repeats = rng.random(900) * (rng.random(900) < 0.8) if is_weighted else None
    columns = features_of(X).columns

    def bins(values):
        return bins_of(ek.TrainingFeatures(values, columns, None, repeats), max_bins, ek.Context())

    for ours, twins in zip(bins(scipy.sparse.csr_array(X)), bins(X), strict=True):
        assert_array_equal(ours, twins)


def test_a_sparse_table_too_large_to_bin_is_refused():
    X = scipy.sparse.eye_array(2**17, 2**16, format="csr")
    features = ek.TrainingFeatures(X, (ek.Column("x"),) * X.shape[1])
    with pytest.raises(ek.DataError, match="drop rare columns"):
        Tree().fit(features, ek.Labels(y=np.zeros(X.shape[0])), ek.Context())
