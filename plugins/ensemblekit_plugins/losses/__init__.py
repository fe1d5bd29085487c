"""The built-in losses, a module for each family."""

import ensemblekit as ek
from ensemblekit_plugins.losses.classification import Logistic, Softmax
from ensemblekit_plugins.losses.log_link import Gamma, Poisson, Tweedie
from ensemblekit_plugins.losses.margins import Exponential, Focal
from ensemblekit_plugins.losses.normal import Normal
from ensemblekit_plugins.losses.proportion import Proportion
from ensemblekit_plugins.losses.ranking import LambdaRank
from ensemblekit_plugins.losses.robust import Absolute, Huber, Quantile
from ensemblekit_plugins.losses.squared import Squared

__all__ = [
    "Absolute",
    "Exponential",
    "Focal",
    "Gamma",
    "Huber",
    "LambdaRank",
    "Logistic",
    "Normal",
    "Poisson",
    "Proportion",
    "Quantile",
    "Softmax",
    "Squared",
    "Tweedie",
    "default_loss",
]


def default_loss(labels: ek.Labels) -> ek.Loss:
    if labels.n_classes is None:
        return Squared()
    return Logistic() if labels.n_classes == 2 else Softmax()


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    for_numbers = [Squared, Absolute, Huber, Quantile, Normal, Poisson, Gamma, Tweedie, Proportion]
    return [*for_numbers, Logistic, Softmax, Exponential, Focal, LambdaRank]
