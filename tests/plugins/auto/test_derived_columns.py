import datetime as dt

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit_plugins.derived import Arithmetic, CalendarField, Derived, Lookup, TargetStatistics
from ensemblekit_plugins.machinery.members import Constant

LEVELS = tuple(map(str, range(100)))


def learned(codes, y, weights=None):
    """Each statistic's column and training values, by name."""
    features = ek.Features(codes, tuple(ek.Column(name, LEVELS) for name in "ab"))
    start, rng = ek.Objective(gradients=-y, weights=weights), np.random.default_rng(0)
    found = {}
    for proposal in TargetStatistics().propose(features, [0, 1], 1):
        column, values = proposal.learn(codes.T[list(proposal.sources)], start, rng)
        found[column.name(*("ab"[at] for at in column.sources))] = column, values
    return found


def test_statistics_by_level_and_by_pair():
    codes = np.array([[0, 0], [0, 1], [0, 1], [np.nan, 1]])
    found = learned(codes, np.array([1.0, 2.0, 3.0, 11.0]))
    a, b = np.array([[0, np.nan, 7], [1, 1, 1]])
    assert_allclose(found["count(a)"][0].compute(a), [3, 1, 0])
    assert_allclose(found["effect(a)"][0].compute(a), [6 / 13, 1, 0])
    assert_allclose(found["effect(a, b)"][0].compute(a, b), [5 / 12, 1, 0])


def test_no_row_sees_its_own_label_or_a_held_out_one():
    rng = np.random.default_rng(0)
    codes, y = rng.integers(5, size=(200, 2)) * 1.0, rng.normal(size=200)
    weights = (np.arange(200) < 150) * 1.0
    before = learned(codes, y, weights)
    y[0] = y[150:] = 1000
    for name, (_, values) in learned(codes, y, weights).items():
        assert values[0] == before[name][1][0]
    y[150:] = 0
    for name, (_, values) in learned(codes, y + (1 - weights), weights).items():
        assert_array_equal(values, learned(codes, y, weights)[name][1])


@pytest.mark.parametrize("moment", [dt.datetime(2024, 12, 31, 7, 30), dt.datetime(1931, 3, 1, 23)])
def test_calendar_fields_match_the_standard_librarys(moment):
    days = np.array([(moment - dt.datetime(1970, 1, 1)) / dt.timedelta(1), np.nan, np.inf])
    for field, expected in {
        "hour": moment.hour + moment.minute / 60,
        "weekday": moment.weekday(),
        "day": moment.day - 1,
        "day_of_year": moment.timetuple().tm_yday - 1,
    }.items():
        values = CalendarField(sources=(0,), field=field).compute(days)
        assert_array_equal(values, [expected, np.nan, np.nan])


def test_a_division_by_zero_is_missing():
    ratio = Arithmetic(sources=(0, 1), operator="/")
    assert_array_equal(ratio.compute(np.ones(3), np.array([4, 0.0, -0.0])), [0.25, np.nan, np.nan])


def test_damaged_fields_are_refused():
    columns = (ek.Column("a"),)
    inside = ek.Nested(predictor=Constant(answer=np.zeros(1)), columns=columns)
    for damaged in (
        Derived(columns=(Arithmetic(sources=(0, 1), operator="+"),), inside=inside),
        Derived(columns=(Arithmetic(sources=(0, 0), operator="+"),), inside=inside),
        Lookup(sources=(0,), statistic="count", keys=np.array([2, 1]), values=np.zeros(2)),
    ):
        with pytest.raises(ValueError, match=r"sources|columns|keys"):
            damaged.validate(columns)
