"""Linear and constant models, and the models that correct another's answers."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.exporters.ensembles import as_probabilities
from ensemblekit_plugins.exporters.trees import level_or_last
from ensemblekit_plugins.linear.model import AS_IF_INFINITE, Layout, LinearModel
from ensemblekit_plugins.machinery.members import Constant
from ensemblekit_plugins.uncertainty.calibration import IsotonicModel, SigmoidModel
from ensemblekit_plugins.uncertainty.conformal import ConformalModel


def _linear(graph: ek.Graph, model: LinearModel, features: ek.Tensor) -> ek.Tensor:
    layout, (means, _, lows, highs) = Layout(model.level_counts), model.summary
    scores = graph.repeated(model.intercept, features)
    if len(layout.numbers):
        numbers = features.columns(layout.numbers)
        is_missing, extremes = (
            graph.op("IsNaN", numbers),
            graph.op("Where", numbers > 0, highs, lows),
        )
        finite = graph.op("Where", graph.op("Abs", numbers) > AS_IF_INFINITE, extremes, numbers)
        scores += graph.op(
            "MatMul", graph.op("Where", is_missing, means, finite) - means, model.slopes
        )
        scores += graph.op("MatMul", is_missing.astype(float), model.if_missing)
    if len(layout.categories):
        levels = level_or_last(graph, features.columns(layout.categories), layout.sizes + 1)
        weights = graph.op("Gather", model.level_weights, graph.op("Add", levels, layout.firsts))
        scores += graph.op("ReduceSum", weights, [1], keepdims=0)
    return graph.call(model.loss.inverse_link, scores)


def _corrected(
    graph: ek.Graph, model: SigmoidModel | IsotonicModel, features: ek.Tensor
) -> ek.Tensor:
    return graph.call(model.correct, graph.call(model.model.predict, features))


def _rescaled(graph: ek.Graph, model: SigmoidModel, probabilities: ek.Tensor) -> ek.Tensor:
    scores = graph.op("Log", probabilities)
    if not model.one_class:
        scores -= graph.op("Log", 1 - graph.op("Min", probabilities, 1.0))
    elif scores.width == 2:
        scores = scores.columns([1]) - scores.columns([0])
    scores = scores.clip(-model.limit, model.limit) * model.slope + model.shifts
    return graph.call(model.loss.inverse_link, scores)


def _isotonic(graph: ek.Graph, model: IsotonicModel, probabilities: ek.Tensor) -> ek.Tensor:
    each = (_along(graph, it, probabilities.columns([at])) for at, it in enumerate(model.curves))
    shares = graph.op("Concat", *each, axis=1)
    return as_probabilities(graph, shares) if model.one_class else shares


def _along(graph: ek.Graph, curve: ek.Floats, given: ek.Tensor) -> ek.Tensor:
    """The curve's height: where it starts, plus the share of each rise that lies before `given`."""
    xs, ys = np.pad(curve, ((0, 0), (0, 1)), "edge")
    runs = np.maximum(np.diff(xs), np.finfo(float).tiny)
    climbed = ((given - xs[:-1]) / runs).clip(0, 1)
    return graph.op("MatMul", climbed, np.diff(ys)[:, None]) + float(ys[0])


CONVERTERS: ek.Converters = {
    LinearModel.predict: _linear,
    Constant.predict: lambda graph, model, features: graph.repeated(model.answer, features),
    ConformalModel.predict: lambda graph, it, features: graph.call(it.model.predict, features),
    SigmoidModel.predict: _corrected,  # which the isotonic model shares
    SigmoidModel.correct: _rescaled,
    IsotonicModel.correct: _isotonic,
}
