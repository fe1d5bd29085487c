"""scikit-learn estimators: two for any spec, and stand-ins for the peers' own."""

# ruff: noqa: E402
from ensemblekit.support.extras import require

require("sklearn", "sklearn")

from ensemblekit.sklearn.adaboost import AdaBoostClassifier, AdaBoostRegressor
from ensemblekit.sklearn.bagging import (
    BaggingClassifier,
    BaggingRegressor,
    ExtraTreesClassifier,
    ExtraTreesRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from ensemblekit.sklearn.ensemble import EnsembleClassifier, EnsembleRegressor
from ensemblekit.sklearn.gradient_boosting import (
    GradientBoostingClassifier,
    GradientBoostingRegressor,
)
from ensemblekit.sklearn.xgb import XGBClassifier, XGBRegressor

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BaggingClassifier",
    "BaggingRegressor",
    "EnsembleClassifier",
    "EnsembleRegressor",
    "ExtraTreesClassifier",
    "ExtraTreesRegressor",
    "GradientBoostingClassifier",
    "GradientBoostingRegressor",
    "RandomForestClassifier",
    "RandomForestRegressor",
    "XGBClassifier",
    "XGBRegressor",
]
