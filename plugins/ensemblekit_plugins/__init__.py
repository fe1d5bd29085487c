"""The built-in parts. Each is a plugin like any other, found through its entry point."""

from ensemblekit_plugins.adaboost import AdaBoost
from ensemblekit_plugins.bagging import Bagging
from ensemblekit_plugins.boosting import GradientBoosting, ResidualBoosting
from ensemblekit_plugins.combiners import Mean, Median, Vote
from ensemblekit_plugins.dart import Dart
from ensemblekit_plugins.losses import Gamma, Logistic, Poisson, Softmax, Squared, Tweedie
from ensemblekit_plugins.samplers import Bootstrap, Subsample
from ensemblekit_plugins.trees import Tree
from ensemblekit_plugins.xgb import XGB

__all__ = [
    "XGB",
    "AdaBoost",
    "Bagging",
    "Bootstrap",
    "Dart",
    "Gamma",
    "GradientBoosting",
    "Logistic",
    "Mean",
    "Median",
    "Poisson",
    "ResidualBoosting",
    "Softmax",
    "Squared",
    "Subsample",
    "Tree",
    "Tweedie",
    "Vote",
]
