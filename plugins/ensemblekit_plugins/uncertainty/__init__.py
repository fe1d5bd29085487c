"""Learners that wrap another to say how sure it may be."""

import ensemblekit as ek
from ensemblekit_plugins.uncertainty.calibration import Calibrated, IsotonicModel, SigmoidModel
from ensemblekit_plugins.uncertainty.conformal import Conformal, ConformalModel, Spread

__all__ = ["Calibrated", "Conformal"]


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Calibrated, IsotonicModel, SigmoidModel, Conformal, ConformalModel, Spread]
