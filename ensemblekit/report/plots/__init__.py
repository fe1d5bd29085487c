"""The report's plots, one at a time. Each returns a matplotlib figure, or draws on a given `ax`.

Those that take `(model, X, y)` also take the roles that `Model.evaluate` does.
"""

from ensemblekit.support import extras

extras.require("report", "matplotlib")

from ensemblekit.report.plots.effects import dependence, importances, shap_summary  # noqa: E402
from ensemblekit.report.plots.quality import (  # noqa: E402
    calibration,
    confusion,
    lift,
    predicted_and_actual,
    residuals,
    roc,
)
from ensemblekit.report.plots.rounds import learning_curve, validation_curve  # noqa: E402
from ensemblekit.report.plots.trees import tree  # noqa: E402

__all__ = [
    "calibration",
    "confusion",
    "dependence",
    "importances",
    "learning_curve",
    "lift",
    "predicted_and_actual",
    "residuals",
    "roc",
    "shap_summary",
    "tree",
    "validation_curve",
]
