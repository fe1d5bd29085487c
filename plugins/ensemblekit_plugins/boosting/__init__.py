"""Boosting: a fold over scores. `loop` runs the rounds, `run` is one, `step` makes its members."""

import ensemblekit as ek
from ensemblekit_plugins.boosting.learners import GradientBoosting, ResidualBoosting
from ensemblekit_plugins.boosting.model import Boosted, Scaled

__all__ = ["GradientBoosting", "ResidualBoosting"]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [GradientBoosting, ResidualBoosting, Boosted, Scaled]
