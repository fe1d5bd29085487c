"""The built-in parts. Each is a plugin like any other, found through its entry point."""

from ensemblekit_plugins.adaboost import AdaBoost
from ensemblekit_plugins.auto import Auto, Blend, SmoothBoosting
from ensemblekit_plugins.bagging import Bagging
from ensemblekit_plugins.boosting import GradientBoosting, ResidualBoosting
from ensemblekit_plugins.combined import Combined
from ensemblekit_plugins.combiners import Mean, Median, Vote
from ensemblekit_plugins.dart import Dart
from ensemblekit_plugins.derived import Calendar, Crosses, TargetStatistics
from ensemblekit_plugins.linear import Linear
from ensemblekit_plugins.losses import (
    Absolute,
    Exponential,
    Focal,
    Gamma,
    Huber,
    LambdaRank,
    Logistic,
    Normal,
    Poisson,
    Proportion,
    Quantile,
    Softmax,
    Squared,
    Tweedie,
)
from ensemblekit_plugins.samplers import (
    GOSS,
    MVS,
    Balanced,
    Bootstrap,
    ByGroup,
    Subsample,
    TimeBlocks,
)
from ensemblekit_plugins.sklearn_member import Sklearn
from ensemblekit_plugins.stacking import Stack
from ensemblekit_plugins.trees import Tree
from ensemblekit_plugins.uncertainty import Calibrated, Conformal
from ensemblekit_plugins.xgb import XGB

__all__ = [
    "GOSS",
    "MVS",
    "XGB",
    "Absolute",
    "AdaBoost",
    "Auto",
    "Bagging",
    "Balanced",
    "Blend",
    "Bootstrap",
    "ByGroup",
    "Calendar",
    "Calibrated",
    "Combined",
    "Conformal",
    "Crosses",
    "Dart",
    "Exponential",
    "Focal",
    "Gamma",
    "GradientBoosting",
    "Huber",
    "LambdaRank",
    "Linear",
    "Logistic",
    "Mean",
    "Median",
    "Normal",
    "Poisson",
    "Proportion",
    "Quantile",
    "ResidualBoosting",
    "Sklearn",
    "SmoothBoosting",
    "Softmax",
    "Squared",
    "Stack",
    "Subsample",
    "TargetStatistics",
    "TimeBlocks",
    "Tree",
    "Tweedie",
    "Vote",
]
