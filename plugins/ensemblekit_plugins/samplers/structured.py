"""Samplers that respect what rows have in common: a class, a group or a stretch of time."""

import math
from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.samplers.drawing import present_rows, share_of


@ek.part("balanced")
class Balanced(ek.Sampler):
    """Draws equally many rows of each class, with replacement, so all classes look as likely."""

    task: ClassVar[ek.Task | None] = "classification"

    fraction: float = ek.setting(
        default=1.0,
        above=0,
        at_most=100,
        doc="Draws per class, as a multiple of the rarest's rows.",
    )

    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        if labels.n_classes is None or labels.y.ndim == 2:
            raise ek.DataError("the sampler balanced needs one class per row; use bootstrap")
        rows = present_rows(labels)
        classes = labels.y[rows].astype(np.min_scalar_type(labels.n_classes))  # sorts much faster
        sizes = np.bincount(classes)
        sizes = sizes[sizes > 0]
        draws = rng.integers(sizes, size=(share_of(int(sizes.min()), self.fraction), len(sizes)))
        drawn = classes.argsort(kind="stable")[(draws + sizes.cumsum() - sizes).ravel()]
        counts = np.bincount(rows[drawn], minlength=labels.n_rows)
        return counts if labels.weights is None else counts * _evening_out(labels, rows)


def _evening_out(labels: ek.Labels, rows: ek.Integers) -> ek.Floats:
    """Each row's factor, so that equally many draws of each class also stand for as many rows."""
    repeats = labels.row_weights() if labels.repeats is None else labels.repeats
    sizes, totals = (np.bincount(labels.y[rows], it, labels.width) for it in (None, repeats[rows]))
    present, factors = sizes > 0, np.zeros(labels.width)
    sizes, totals = sizes[present], totals[present]
    factors[present] = totals.min() / sizes.min() * sizes / totals
    return np.asarray(factors[labels.y])


@ek.part("by_group")
class ByGroup(ek.Sampler):
    """Draws whole groups, such as all the rows of a customer or of a query."""

    fraction: float = ek.setting(
        default=1.0, above=0, at_most=1, doc="The number of draws, as a share of the groups."
    )
    replace: bool = ek.setting(default=True, doc="Whether a group may be drawn more than once.")

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "groups"

    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        if labels.groups is None:
            raise ek.DataError("group: the sampler by_group needs one; give group (--group)")
        totals = np.bincount(labels.groups, labels.weights)
        present = np.flatnonzero(totals)
        drawn = rng.choice(present, share_of(len(present), self.fraction), self.replace)
        return np.bincount(drawn, minlength=len(totals)).take(labels.groups)


@ek.part("time_blocks")
class TimeBlocks(ek.Sampler):
    """The circular block bootstrap: draws runs of adjacent rows, for a table in time order."""

    length: int | None = ek.setting(
        default=None, at_least=1, doc="The rows in a block. Omitted: the cube root of all rows."
    )
    fraction: float = ek.setting(
        default=1.0, above=0, at_most=1, doc="The rows drawn, as a share of all rows."
    )

    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        rows = present_rows(labels)
        n_rows = len(rows)
        length = min(self.length or math.ceil(math.cbrt(n_rows)), n_rows)
        firsts = rng.integers(n_rows, size=share_of(n_rows / length, self.fraction))
        ends = (firsts + length) % n_rows
        changes = np.bincount(firsts, minlength=n_rows) - np.bincount(ends, minlength=n_rows)
        changes[0] += np.count_nonzero(ends <= firsts)  # the blocks that wrap around
        counts = np.zeros(labels.n_rows, np.int64)
        counts[rows] = changes.cumsum()
        return counts
