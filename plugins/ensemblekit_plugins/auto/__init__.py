"""Boosting that tunes itself: `search` runs `trial`s of a `booster`, and `merging` adds up fits."""

import ensemblekit as ek
from ensemblekit_plugins.auto.booster import SmoothBoosting
from ensemblekit_plugins.auto.learners import Auto, Blend

__all__ = ["Auto", "Blend", "SmoothBoosting"]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Auto, Blend, SmoothBoosting]
