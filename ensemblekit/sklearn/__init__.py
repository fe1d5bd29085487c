"""scikit-learn estimators: two for any spec, and stand-ins for the peers' own."""

from importlib.util import find_spec

if find_spec("sklearn") is None:
    raise ImportError("ensemblekit.sklearn needs scikit-learn; pip install scikit-learn")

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
