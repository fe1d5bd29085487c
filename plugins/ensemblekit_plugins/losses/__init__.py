"""The built-in losses. They are plain NumPy, like a user's."""

import ensemblekit as ek
from ensemblekit_plugins.losses.classification import Logistic, Softmax
from ensemblekit_plugins.losses.log_link import Gamma, Poisson, Tweedie
from ensemblekit_plugins.losses.regression import Squared

__all__ = ["Gamma", "Logistic", "Poisson", "Softmax", "Squared", "Tweedie", "default_loss"]


def default_loss(labels: ek.Labels) -> ek.Loss:
    if labels.n_classes is None:
        return Squared()
    return Logistic() if labels.n_classes == 2 else Softmax()


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Gamma, Logistic, Poisson, Softmax, Squared, Tweedie]
