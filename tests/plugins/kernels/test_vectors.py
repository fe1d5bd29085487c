import numpy as np
import pytest
from numpy.testing import assert_array_equal

from ensemblekit_plugins.kernels import aligned_zeros, kernel
from ensemblekit_plugins.kernels import primitives as p
from ensemblekit_plugins.kernels import vectors as v


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENSEMBLEKIT_CACHE_DIR", str(tmp_path))


@kernel
def lanewise(first, second, out, masks):
    a, b = v.load(p.at(first, 0), 8), v.load(p.at(second, 0), 8)
    v.store(p.at(out, 0), a + b)
    v.store(p.at(out, 8), 3 - a * b)
    v.store(p.at(out, 16), v.where(a < b, a, 7))
    v.store(p.at(out, 24), v.running_sum(b))
    masks[0], masks[1], masks[2] = v.bits(a <= b), v.bits(a > b), v.bits(a == b)
    masks[3] = v.bits((a >= 2) & (b < 100) | (b == 0))


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_operators_agree_with_numpy(dtype):
    a = np.array([0, 1, 2, -3, 100, -100, 5, 9]).astype(dtype)
    b = np.array([0, -1, 2, 3, 100, 7, -5, 120]).astype(dtype)
    if dtype == np.float32:
        a[-2:] = np.nan, np.inf
    out, masks = np.zeros((4, 8), dtype), np.zeros(4, np.int64)
    lanewise(a, b, out, masks)
    assert_array_equal(out, [a + b, 3 - a * b, np.where(a < b, a, 7), b.cumsum(dtype=dtype)])
    expected = [a <= b, a > b, a == b, (a >= 2) & (b < 100) | (b == 0)]
    assert_array_equal(masks, np.array(expected) @ 2 ** np.arange(8))


@kernel
def across_lanes(words, halves, floats, picks):
    vector = v.load(p.at(words, 0), 8)
    high, low = v.convert(vector >> 32, np.int32), v.convert(vector, np.int32)
    v.store(p.at(halves, 0), high)
    v.store(p.at(halves, 8), low)
    quarters = v.convert(high, np.float32) / 4
    v.store(p.at(floats, 0), quarters)
    floats[8], floats[9] = v.largest(quarters), v.smallest(quarters)
    v.store(p.at(picks, 0), v.evens(vector) + (v.counting(4) << 1) + v.repeat(10, 4))
    picks[4], picks[5], picks[6] = v.largest(vector), v.smallest(vector), v.last(vector)


def test_conversions_and_reductions_agree_with_numpy():
    words = np.random.default_rng(0).integers(-(2**50), 2**50, 8)
    halves, floats, picks = np.zeros((2, 8), np.int32), np.zeros(10, np.float32), np.zeros(7, int)
    across_lanes(words, halves, floats, picks)
    assert_array_equal(halves, [words >> 32, words.astype(np.int32)])
    quarters = (words >> 32) / 4
    assert_array_equal(floats, [*quarters, quarters.max(), quarters.min()])
    assert_array_equal(
        picks, [*words[::2] + np.arange(10, 18, 2), *np.sort(words)[[-1, 0]], words[-1]]
    )


@kernel
def on_one_word(words):
    scratch = p.on_stack(2, np.int64)
    word = p.pointer_to(p.address_of(p.at(scratch, 1)), np.int64)
    scratch[1] = words[0]
    p.prefetch(p.at(word, 2**40))
    words[0], words[1] = p.lowest_bit(word[0]), p.count_bits(word[0])
    words[2], words[3] = p.atomic_add(word, 2), p.atomic_max(word, -5)
    words[4], words[5] = p.atomic_swap(word, 9), p.atomic_load(word)


@pytest.mark.parametrize(("word", "lowest", "count"), [(40, 3, 2), (-(2**63), 63, 1), (-1, 0, 64)])
def test_bit_tricks_and_atomics(word, lowest, count):
    words = np.full(6, word)
    on_one_word(words)
    assert words.tolist() == [lowest, count, word, word + 2, max(word + 2, -5), 9]


@pytest.mark.parametrize("shape", [(1,), (3, 5), (1000, 7)])
def test_buffers_start_on_a_cache_line(shape):
    buffer = aligned_zeros(shape, np.int32)
    assert buffer.ctypes.data % 64 == 0
    assert_array_equal(buffer, np.zeros(shape, np.int32), strict=True)
