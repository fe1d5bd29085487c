"""The `linear` learner. `design` turns features into terms, and `model` holds their weights."""

import ensemblekit as ek
from ensemblekit_plugins.linear.learner import Linear
from ensemblekit_plugins.linear.model import LinearModel

__all__ = ["Linear"]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Linear, LinearModel]
