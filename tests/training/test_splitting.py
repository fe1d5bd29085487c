import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ensemblekit as ek


def rng(seed=0):
    return np.random.default_rng(seed)


def classes(*sizes, **others):
    y = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return ek.Labels(y=y, n_classes=len(sizes), **others)


def test_a_hold_out_takes_its_share_of_each_class_but_never_a_whole_one():
    labels = classes(100, 20, 2, 1)
    train, held = ek.hold_out(labels, 0.1, rng())
    assert np.bincount(labels.y[held], minlength=4).tolist() == [10, 2, 1, 0]
    assert (train == ~held).all()


def test_folds_share_each_class_evenly():
    labels = classes(50, 10)
    for _, held in ek.folds(labels, 5, rng()):
        assert np.bincount(labels.y[held]).tolist() == [10, 2]


def test_groups_that_hold_a_rare_class_fall_on_both_sides():
    labels = classes(190, 10, groups=np.arange(200) // 5)
    for seed in range(10):
        assert labels.y[ek.hold_out(labels, 0.2, rng(seed)).held].sum() == 5


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 999), st.integers(2, 7), st.booleans(), st.booleans())
def test_no_row_group_or_moment_is_on_both_sides(seed, count, grouped, timed):
    draw = rng(seed)
    weights, groups = (draw.random(60) < 0.8) * 1.0, draw.integers(12, size=60)
    times = draw.integers(40, size=60) * 1.0 if timed else None
    labels = classes(40, 15, 5, weights=weights, groups=groups if grouped else None)
    folds = ek.folds(labels, count, draw, times)
    for train, held in [*folds, ek.hold_out(labels, 1 / count, draw, times)]:
        assert train.any() and held.any() and not (train & held).any()
        assert weights[train | held].all()
        assert not grouped or not set(groups[train]) & set(groups[held])
        assert not timed or grouped or times[train].max() < times[held].min()
    if not timed:
        assert (sum(held for _, held in folds) == weights).all()


def test_by_time_the_latest_rows_are_held_out():
    labels, times = ek.Labels(y=np.zeros(12)), np.arange(12.0)[::-1]
    assert times[ek.hold_out(labels, 0.25, rng(), times).held].tolist() == [11, 10, 9]
    folds = ek.folds(labels, 3, rng(), times)
    assert [(train.sum(), held.sum()) for train, held in folds] == [(3, 3), (6, 3), (9, 3)]


def test_rows_that_cannot_be_split_are_refused():
    with pytest.raises(ek.DataError, match="one group"):
        ek.folds(classes(5, 5, groups=np.zeros(10, int)), 3, rng())
    with pytest.raises(ek.DataError, match="same time"):
        ek.hold_out(classes(5, 5), 0.2, rng(), np.ones(10))
    with pytest.raises(ek.DataError, match="1 rows have no time"):
        ek.hold_out(classes(1, 1), 0.2, rng(), np.array([1, np.nan]))
