"""Choosing a model by cross-validation: among specs, or among the settings of one."""

from ensemblekit.selection.comparing import compare
from ensemblekit.selection.comparison import Comparison
from ensemblekit.selection.history import Trial
from ensemblekit.selection.tuning import Tuning, tune

__all__ = ["Comparison", "Trial", "Tuning", "compare", "tune"]
