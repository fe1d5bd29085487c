"""Uniform samplers. A drawn row keeps its weight."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.samplers.drawing import N_TICKETS, never_empty, share_of


@ek.part("bootstrap")
class Bootstrap(ek.Sampler):
    """Draws rows with replacement. A full-sized sample holds about 63.2% of them."""

    fraction: float = ek.setting(
        default=1.0, above=0, at_most=1, doc="The number of draws, as a share of the rows."
    )

    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        present = None if labels.weights is None else np.flatnonzero(labels.weights > 0)
        n_present = labels.n_rows if present is None else len(present)
        drawn = rng.integers(n_present, size=share_of(n_present, self.fraction))
        return np.bincount(drawn if present is None else present[drawn], minlength=labels.n_rows)


@ek.part("subsample")
class Subsample(ek.Sampler):
    """Keeps each row by the toss of a coin, and always at least one."""

    fraction: float = ek.setting(
        default=0.8, above=0, at_most=1, doc="Each row's chance of being kept."
    )

    @ek.heeds_share
    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        n_rows = labels.n_rows
        if self.fraction == 1:
            return np.ones(n_rows, dtype=bool)
        kept = labels.share.tickets(n_rows, rng) < int(self.fraction * N_TICKETS)
        if labels.weights is not None:
            kept &= labels.weights > 0
        return never_empty(kept, labels, rng)
