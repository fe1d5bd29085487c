import numpy as np
from numpy.testing import assert_array_equal

from ensemblekit_plugins.derived import Arithmetic, Lookup
from ensemblekit_plugins.derived.statistics import KEY_BASE


def filled(columns, sources):
    table = np.vstack([sources, np.empty((len(columns), len(sources[0])))])
    type(columns[0]).filler(dict(enumerate(columns, len(sources))))(table)
    return table[len(sources) :]


def test_arithmetic_in_one_call():
    columns = [Arithmetic(sources=(1, 0), operator=it) for it in "+-*/"]
    expected = [[8, 1, np.nan], [4, 1, np.nan], [12, 0, np.nan], [3, np.nan, np.nan]]
    assert_array_equal(filled(columns, [[2, 0, np.nan], [6, 1, 1]]), expected)


def test_lookups_in_one_call_agree_with_each_alone():
    rng = np.random.default_rng(0)
    codes = rng.choice([np.nan, *range(9)], (2, 500))
    pairs = np.unique(rng.integers(10, size=40) * KEY_BASE + rng.integers(10, size=40))
    columns = [
        Lookup(sources=sources, statistic="effect", keys=keys, values=rng.normal(size=len(keys)))
        for sources, keys in (((1,), np.array([0, 2, 5])), ((0, 1), pairs), ((0,), np.array([3])))
    ]
    expected = [it.compute(*codes[list(it.sources)]) for it in columns]
    assert_array_equal(filled(columns, codes), expected)
