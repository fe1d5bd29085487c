"""Samplers that favour the rows that a booster still gets wrong.

A kept row counts as one over its chance of being kept, so sums of gradients are unbiased whatever
the chances are. That is why thresholds can be estimated from a few rows instead of by sorting all.
"""

from abc import abstractmethod
from typing import ClassVar

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.samplers.drawing import N_TICKETS, never_empty, present_rows

_PILOT_ROWS = 2048


class _ByGradient(ek.Sampler):
    needs_gradients: ClassVar[bool] = True

    @abstractmethod
    def _draw(self, sizes: ek.Floats, pilot: ek.Floats, lots: ek.Integers) -> None:
        """Overwrite the gradients' sizes with counts. `pilot` holds some of them, sorted."""

    @ek.heeds_share
    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        assert objective is not None
        gradients, weights = objective.gradients, labels.weights
        sizes = np.abs(gradients) if gradients.ndim == 1 else np.linalg.norm(gradients, axis=1)
        if weights is not None:
            sizes *= weights
        pilot = np.sort(_pilot(sizes, labels, rng))
        self._draw(sizes, pilot, labels.share.tickets(len(sizes), rng))
        if weights is not None:
            sizes *= weights > 0
        return never_empty(sizes, labels, rng)


def _pilot(sizes: ek.Floats, labels: ek.Labels, rng: np.random.Generator) -> ek.Floats:
    share = labels.share
    if (n_rows := share.count(len(sizes))) > _PILOT_ROWS:
        rows = rng.integers(n_rows, size=_PILOT_ROWS) - share.first_row
        rows = rows[(rows >= 0) & (rows < len(sizes))]
        rows = rows if labels.weights is None else rows[labels.weights[rows] > 0]
        if len(pilot := share.concatenate(sizes[rows])) >= _PILOT_ROWS // 8:
            return pilot
    return share.concatenate(sizes[present_rows(labels)])


@ek.part("goss")
class GOSS(_ByGradient):
    """One-side sampling: keeps the rows of largest gradient, and a random few of the rest."""

    top_rate: float = ek.setting(
        default=0.2, above=0, below=1, doc="The share of all rows that is kept for its gradients."
    )
    other_rate: float = ek.setting(
        default=0.1, above=0, below=1, doc="The share of all rows that is drawn from the rest."
    )

    def __attrs_post_init__(self) -> None:
        if self.top_rate + self.other_rate > 1:
            raise ek.SpecError("and top_rate add up to more than 1; lower one", "other_rate")

    def _draw(self, sizes: ek.Floats, pilot: ek.Floats, lots: ek.Integers) -> None:
        n_top = self.top_rate * len(pilot)
        threshold = pilot[-int(np.ceil(n_top))]
        first, end = (np.searchsorted(pilot, threshold, side) for side in ("left", "right"))
        # Rows that tie at the threshold, as all do under the absolute loss, share the last places.
        promoted = (n_top - (len(pilot) - end)) / (end - first)
        low = min(1.0, self.other_rate / (1 - self.top_rate))
        _draw_one_side(sizes, lots, threshold, low, promoted + (1 - promoted) * low)


@ek.part("mvs")
class MVS(_ByGradient):
    """Minimal variance sampling: keeps each row with a chance in proportion to its gradient."""

    fraction: float = ek.setting(default=0.5, above=0, at_most=1, doc="The share of rows kept.")
    regularization: float = ek.setting(
        default=0.1,
        above=0,
        doc="Added to each squared gradient, in squared mean gradients. Large values even it out.",
    )

    def _draw(self, sizes: ek.Floats, pilot: ek.Floats, lots: ek.Integers) -> None:
        unit = pilot.mean() or 1.0
        importances = np.sqrt(np.square(pilot / unit) + self.regularization)
        # If all but the k least rows are certain, those k share what is left of the sample.
        left = np.arange(1, len(pilot) + 1) - (1 - self.fraction) * len(pilot)
        rate = (left / importances.cumsum()).max() if self.fraction < 1 else np.inf
        _draw_in_proportion(sizes, lots, 1 / unit, self.regularization, rate)


@inline
def _count(chance: float, lot: int) -> float:
    return 1 / chance if lot < chance * N_TICKETS else 0.0


@kernel
def _draw_one_side(
    sizes: ek.Floats, lots: ek.Integers, threshold: float, low: float, tied: float
) -> None:
    for row in range(len(sizes)):
        size = sizes[row]
        chance = 1.0 if size > threshold else low
        sizes[row] = _count(tied if size == threshold else chance, lots[row])


@kernel
def _draw_in_proportion(
    sizes: ek.Floats, lots: ek.Integers, scale: float, floor: float, rate: float
) -> None:
    for row in range(len(sizes)):
        chance = rate * np.sqrt((sizes[row] * scale) ** 2 + floor)
        sizes[row] = _count(chance if chance < 1 else 1.0, lots[row])
