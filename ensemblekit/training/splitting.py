"""Choosing the rows to keep out of a fit, once or fold by fold.

Groups stay whole and classes keep their shares. Given `times`, a number per row, the rows kept out
come after those trained on. A row of weight zero is on neither side.
"""

from typing import NamedTuple

import numpy as np

from ensemblekit.arrays import Array, Integers
from ensemblekit.errors import DataError, SpecError, suggest
from ensemblekit.features import Features
from ensemblekit.targets import Labels

_BITS_IN_A_BUCKET = 22


class Split(NamedTuple):
    """Two masks over the rows. Fit `labels.sampled(train)`, and score `held`."""

    train: Array
    held: Array


def hold_out(
    labels: Labels, fraction: float, rng: np.random.Generator, times: Array | None = None
) -> Split:
    """Hold out about `fraction`: some of every class, but never all, so one row gives none."""
    units = _Units(labels, times)
    if times is not None:
        latest = units.rows_before >= (1 - fraction) * units.sizes.sum() - 0.5
        latest[0], latest[-1] = False, True
        return units.split(~latest, latest)
    sizes = labels.share.combine(np.bincount(units.strata, minlength=labels.width), np.add)
    sizes = np.trim_zeros(sizes, "b")
    ends = sizes.cumsum()
    quotas = np.minimum(np.diff(np.round(ends * fraction), prepend=0).clip(1), sizes - 1).clip(0)
    keys = units.strata << 32 | units.tickets(rng)
    first_kept = _order_statistics(keys, ends - sizes + quotas.astype(int), labels)
    held = keys < first_kept[units.strata]
    return units.split(~held, held)


def _order_statistics(keys: Integers, places: Integers, labels: Labels) -> Integers:
    """The keys at these places of the sorted whole. Only those near them are gathered."""
    buckets, share = keys >> _BITS_IN_A_BUCKET, labels.share
    n_buckets = len(places) << 32 - _BITS_IN_A_BUCKET
    counts = share.combine(np.bincount(buckets, minlength=n_buckets), np.add)
    wanted = counts.cumsum().searchsorted(places, "right")
    counts[wanted] = 0  # what remains is passed over
    near = np.sort(share.concatenate(keys[(counts == 0)[buckets]]))
    return np.asarray(near[places - counts.cumsum()[wanted]])


def folds(
    labels: Labels, count: int, rng: np.random.Generator, times: Array | None = None
) -> list[Split]:
    """`count` splits that hold out each row once, or fewer if there are fewer rows or groups.

    By time, each trains on all that came before it, so the earliest rows are never held out.
    """
    units = _Units(labels, times)
    if times is not None:
        block = units.rows_before * (count + 1) // units.sizes.sum()
        block[-1] = max(block[-1], 1)
        return [units.split(block < number, block == number) for number in np.unique(block)[1:]]
    if units.count < 2:
        raise DataError("one row cannot be split into folds; give more rows")
    fold = np.empty(units.count, np.intp)
    fold[units.shuffled(rng)] = np.arange(units.count) % count
    return [units.split(fold != number, fold == number) for number in range(fold.max() + 1)]


def times_of(features: Features, by_time: str | bool) -> Array | None:
    """The times that a `by_time` setting stands for: a column, the order of the rows, or none."""
    if not isinstance(by_time, str):
        return np.arange(features.n_rows) if by_time else None
    names = [column.name for column in features.columns]
    if by_time not in names:
        raise SpecError(f"{by_time!r} is no feature; {suggest(by_time, names)}", "by_time")
    if features.columns[place := names.index(by_time)].levels is not None:
        raise SpecError(f"{by_time!r} holds categories; name dates or numbers", "by_time")
    return Features(features.values[:, [place]], ()).matrix[:, 0]


class _Units:
    """What must not be parted: a group, a moment or a row. By time, they are numbered in order."""

    def __init__(self, labels: Labels, times: Array | None) -> None:
        self._n_rows, self._share = labels.n_rows, labels.share
        self._are_rows = labels.groups is None and times is None
        self._rows = np.flatnonzero(labels.row_weights() > 0)
        self._of_row = np.arange(len(self._rows))
        if labels.groups is not None:
            self._number_by(labels.groups[self._rows], "group: all rows are in one group")
        if times is not None:
            if missing := np.isnan(times[self._rows]).sum():
                raise DataError(f"{missing} rows have no time to split by; fill or drop them")
            ends = self._greatest(times[self._rows])[self._of_row]  # a group goes by its last row
            self._number_by(ends, "all rows, or their groups, end at the same time")
        self.sizes = np.bincount(self._of_row)
        self.count, self.rows_before = len(self.sizes), self.sizes.cumsum() - self.sizes
        self.strata = np.zeros(self.count, np.intp)
        if labels.n_classes and labels.y.ndim == 1:  # a unit goes by its rarest class
            classes = labels.y[self._rows]
            counts = self._share.combine(np.bincount(classes, minlength=labels.width), np.add)
            rarity = (-counts).argsort(kind="stable").argsort()[classes]
            self.strata = rarity if self._are_rows else self._greatest(rarity)
            if labels.groups is not None and np.bincount(self.strata).max() == 1:
                self.strata[:] = 0  # or no stratum could spare a group

    def _number_by(self, keys: Array, problem: str) -> None:
        self._of_row = np.unique(keys, return_inverse=True)[1]
        if not self._of_row.any():
            raise DataError(f"{problem}, so none can be held out; give more varied rows")

    def _greatest(self, values: Array) -> Array:
        greatest = np.full(self._of_row.max() + 1, values.min())
        np.maximum.at(greatest, self._of_row, values)
        return greatest

    def tickets(self, rng: np.random.Generator) -> Integers:
        tickets = self._share.tickets(self._n_rows, rng)
        return tickets[self._rows] if self._are_rows else tickets[: self.count]

    def shuffled(self, rng: np.random.Generator) -> Integers:
        """The units stratum by stratum, in random order within each."""
        order = rng.permutation(self.count)
        return order[self.strata[order].argsort(kind="stable")]

    def split(self, train: Array, held: Array) -> Split:
        masks = np.zeros((2, self._n_rows), bool)
        masks[0, self._rows], masks[1, self._rows] = train[self._of_row], held[self._of_row]
        return Split(*masks)
