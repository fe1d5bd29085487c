"""Each loss's inverse link."""

import ensemblekit as ek
from ensemblekit_plugins.losses import (
    Exponential,
    Focal,
    Logistic,
    Normal,
    Poisson,
    Proportion,
    Quantile,
)
from ensemblekit_plugins.losses.classification import Softmax
from ensemblekit_plugins.losses.log_link import LARGEST_SCORE
from ensemblekit_plugins.losses.margins import SUREST
from ensemblekit_plugins.losses.normal import LOG_STD_LIMIT


def _default(graph: ek.Graph, loss: ek.Loss, scores: ek.Tensor) -> ek.Tensor:
    if loss.task == "regression":
        return scores
    return (_logistic if scores.width == 1 else _softmax)(graph, loss, scores)


def _sigmoid(graph: ek.Graph, _: ek.Loss, scores: ek.Tensor) -> ek.Tensor:
    # The Sigmoid operator works out a small probability as one less a large one.
    return graph.op("Reciprocal", 1 + graph.op("Exp", -scores))


def _logistic(graph: ek.Graph, loss: ek.Loss, scores: ek.Tensor) -> ek.Tensor:
    return _sigmoid(graph, loss, scores * [-1, 1] if scores.width == 1 else scores)


def _softmax(graph: ek.Graph, _: ek.Loss, scores: ek.Tensor) -> ek.Tensor:
    return graph.op("Softmax", scores)


def _exponential(graph: ek.Graph, _: ek.Loss, scores: ek.Tensor) -> ek.Tensor:
    return graph.op("Exp", graph.op("Min", scores, LARGEST_SCORE))


def _normal(graph: ek.Graph, loss: Normal, scores: ek.Tensor) -> ek.Tensor:
    stds = graph.op("Exp", scores.columns([1]).clip(-LOG_STD_LIMIT, LOG_STD_LIMIT))
    return graph.op("Concat", scores.columns([0]), stds, axis=1) * loss.unit


def _quantiles(graph: ek.Graph, loss: Quantile, scores: ek.Tensor) -> ek.Tensor:
    if len(loss.levels()) == 1:
        return scores
    return graph.outputs_of("TopK", 2, scores, [scores.width], largest=0)[0]


def _focal(graph: ek.Graph, loss: Focal, scores: ek.Tensor) -> ek.Tensor:
    def log_pull(margins: ek.Tensor) -> ek.Tensor:
        odds = graph.op("Exp", -margins)
        # ONNX has no log1p, and the log of a number this near one would lose most digits.
        log_loss = graph.op("Where", odds < 1e-8, odds, graph.op("Log", 1 + odds))
        pull = (odds + loss.gamma * log_loss) / (1 + odds)
        return graph.op("Log", pull) - loss.gamma * (margins + log_loss)

    scores = scores.clip(-SUREST, SUREST)
    return _logistic(graph, loss, log_pull(-scores) - log_pull(scores))


CONVERTERS: ek.Converters = {
    ek.Loss.inverse_link: _default,
    Logistic.inverse_link: _logistic,
    Exponential.inverse_link: _logistic,
    Softmax.inverse_link: _softmax,
    Focal.inverse_link: _focal,
    Poisson.inverse_link: _exponential,  # which gamma and tweedie share
    Normal.inverse_link: _normal,
    Quantile.inverse_link: _quantiles,
    Proportion.inverse_link: _sigmoid,
}
