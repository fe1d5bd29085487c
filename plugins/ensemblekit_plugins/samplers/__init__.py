"""The built-in samplers."""

import ensemblekit as ek
from ensemblekit_plugins.samplers.gradients import GOSS, MVS
from ensemblekit_plugins.samplers.structured import Balanced, ByGroup, TimeBlocks
from ensemblekit_plugins.samplers.uniform import Bootstrap, Subsample

__all__ = ["GOSS", "MVS", "Balanced", "Bootstrap", "ByGroup", "Subsample", "TimeBlocks"]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Bootstrap, Subsample, Balanced, ByGroup, TimeBlocks, GOSS, MVS]
