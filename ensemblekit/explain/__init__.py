"""Why a model predicts what it does. The three functions here are methods of `Model`."""

from ensemblekit.explain.dependence import PartialDependence, partial_dependence
from ensemblekit.explain.explanation import Explanation
from ensemblekit.explain.permutation import PermutationImportance, permutation_importance
from ensemblekit.explain.shapley import explain

__all__ = [
    "Explanation",
    "PartialDependence",
    "PermutationImportance",
    "explain",
    "partial_dependence",
    "permutation_importance",
]
