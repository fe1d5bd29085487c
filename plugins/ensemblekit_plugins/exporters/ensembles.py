"""Boosters, committees and stacks, and the combiners."""

from collections.abc import Sequence
from typing import cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.adaboost import AdaBoosted
from ensemblekit_plugins.boosting.model import Boosted, Scaled, first_columns
from ensemblekit_plugins.combiners import Mean, Median, Vote
from ensemblekit_plugins.exporters.trees import is_tree, sum_of_trees
from ensemblekit_plugins.machinery.committee import Committee, is_sum
from ensemblekit_plugins.stacking import LEAST_PROBABILITY, Stacked
from ensemblekit_plugins.trees.model import TreeModel


def _boosted(graph: ek.Graph, model: Boosted, features: ek.Tensor) -> ek.Tensor:
    width = len(model.start)
    firsts = first_columns(model.members, width)
    scores = _summed(graph, model.members, firsts, width, features) + model.start
    if model.has_offset:
        scores = graph.op("Reshape", scores + graph.offset, [0, width])  # keeps the width known
    return graph.call(model.loss.inverse_link, scores)


def _summed(
    graph: ek.Graph,
    members: Sequence[ek.Predictor],
    firsts: Sequence[int],
    width: int,
    features: ek.Tensor,
) -> ek.Tensor:
    if all(map(is_tree, members)):
        return sum_of_trees(graph, cast(Sequence[TreeModel], members), firsts, width, features)
    total = graph.repeated(np.zeros(width), features)
    for member, first in zip(members, firsts, strict=True):
        answers = graph.call(member.predict, features)
        total += graph.op("Pad", answers, [0, first, 0, width - first - answers.width])
    return total


def _scaled(graph: ek.Graph, model: Scaled, features: ek.Tensor) -> ek.Tensor:
    scaled = graph.call(model.member.predict, features) * model.factor
    return scaled if model.limit is None else scaled.clip(-model.limit, model.limit)


def _committee(graph: ek.Graph, model: Committee, features: ek.Tensor) -> ek.Tensor:
    if is_sum(model.combiner, model.width):
        combined = _weighted_sum(graph, model, features) / model.total_weight
    else:
        answers = _side_by_side(graph, model.members, model.width, features)
        combined = graph.call(model.combiner.combine, answers, model.weights)
    return graph.call(model.finish, combined, model.total_weight)


def _weighted_sum(graph: ek.Graph, model: Committee, features: ek.Tensor) -> ek.Tensor:
    summand = model.combiner.summand
    if all(map(is_tree, model.members)):
        terms = [
            tree.with_leaf_values(weight * cast(ek.Floats, summand(tree.leaf_values)))
            for tree, weight in zip(
                cast(Sequence[TreeModel], model.members), model.weights, strict=True
            )
        ]
        return sum_of_trees(graph, terms, [0] * len(terms), model.width, features)
    total = graph.repeated(np.zeros(model.width), features)
    for member, weight in zip(model.members, model.weights, strict=True):
        total += graph.call(summand, graph.call(member.predict, features)) * weight
    return total


def _side_by_side(
    graph: ek.Graph, members: Sequence[ek.Predictor], width: int, features: ek.Tensor
) -> ek.Tensor:
    """(members, rows, width) answers."""
    count = len(members)
    if width == 1 and all(map(is_tree, members)):
        answers = _summed(graph, members, range(count), count, features)
    else:
        answers = _concatenated(graph, members, features)
    return graph.op("Transpose", graph.op("Reshape", answers, [0, count, width]), perm=[1, 0, 2])


def _concatenated(
    graph: ek.Graph, members: Sequence[ek.Predictor], features: ek.Tensor
) -> ek.Tensor:
    return graph.op("Concat", *(graph.call(it.predict, features) for it in members), axis=1)


def _shares(graph: ek.Graph, model: Committee, combined: ek.Tensor, _: float) -> ek.Tensor:
    needs_scaling = model.for_classes and not is_sum(model.combiner, model.width)
    return as_probabilities(graph, combined) if needs_scaling else combined


def _odds(graph: ek.Graph, model: AdaBoosted, combined: ek.Tensor, weight: float) -> ek.Tensor:
    return graph.op("Softmax", combined * (2 * weight)) if model.for_classes else combined


def as_probabilities(graph: ek.Graph, shares: ek.Tensor) -> ek.Tensor:
    totals = graph.op("ReduceSum", shares, [1])
    return graph.op("Where", totals.equals(0), 1 / shares.width, shares / totals)


def _vote(graph: ek.Graph, _: Vote, answers: ek.Tensor) -> ek.Tensor:
    return graph.op(
        "Gather", np.eye(answers.width), graph.op("ArgMax", answers, axis=1, keepdims=0)
    )


def _median(graph: ek.Graph, _: Median, predictions: ek.Tensor, weights: ek.Floats) -> ek.Tensor:
    answers = graph.op("Transpose", predictions, perm=[1, 2, 0])
    ordered, order = graph.outputs_of("TopK", 2, answers, [len(weights)], largest=0)
    below = graph.op("CumSum", graph.op("Gather", weights, order), 2)
    half = below.columns([-1]) / 2
    firsts = (
        graph.op("ArgMax", it.astype(np.int32), axis=2) for it in (below >= half, below > half)
    )
    low, high = (graph.op("GatherElements", ordered, first, axis=2) for first in firsts)
    return graph.op("Squeeze", (low + high) / 2, [2])


def _stacked(graph: ek.Graph, model: Stacked, features: ek.Tensor) -> ek.Tensor:
    inputs = _concatenated(graph, model.members, features)
    if model.for_classes:
        inputs = graph.op("Log", (inputs + LEAST_PROBABILITY) / (1 - inputs + LEAST_PROBABILITY))
    return graph.call(model.top.predictor.predict, inputs)


CONVERTERS: ek.Converters = {
    Boosted.predict: _boosted,
    Scaled.predict: _scaled,
    Committee.predict: _committee,
    Committee.finish: _shares,
    AdaBoosted.finish: _odds,
    Stacked.predict: _stacked,
    Mean.summand: lambda graph, mean, answers: answers,
    Vote.summand: _vote,
    Median.combine: _median,
}
