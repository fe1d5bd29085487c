"""Exact explanations of ensembles. The Shapley values of a sum are the sum of its terms' own."""

import functools
from collections.abc import Callable, Sequence
from typing import cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.explaining import tree_explainer
from ensemblekit_plugins.trees.model import TreeModel


def of_sum(
    members: Sequence[ek.Predictor],
    first_columns: Sequence[int],
    start: ek.Floats,
    owners: ek.Integers,
) -> ek.Explainer | None:
    """For `start` plus each member's prediction, from its first column on."""
    terms: list[ek.Explainer | None] = []
    columns: list[int] = []
    packs: dict[int, list[tuple[TreeModel, int]]] = {}
    for member, first in zip(members, first_columns, strict=True):
        if isinstance(member, TreeModel):
            packs.setdefault(member.leaf_values.shape[1], []).append((member, first))
        else:
            terms.append(member.explainer(owners))
            columns.append(first)
    for pack in packs.values():
        trees, firsts = zip(*pack, strict=True)
        terms.append(tree_explainer(trees, firsts, len(start), owners))
        columns.append(0)
    return _added(terms, columns, start, owners)


def of_scores(
    scores: ek.Explainer | None,
    link: Callable[[ek.Floats], ek.Floats],
    width: int,
    has_offset: bool,
) -> ek.Explainer | None:
    """For a model that adds any offset to its scores, and predicts `link` of them."""
    if scores is None:
        return None

    def contributions(features: ek.Features) -> ek.Floats:
        parts = scores.contributions(features)
        if has_offset and features.offset is not None:
            parts[:, -1] += features.offset.reshape(features.n_rows, -1)
        return parts

    return ek.Explainer(contributions, of_scores=not _is_identity(link, width))


def of_committee(
    members: Sequence[ek.Predictor],
    weights: ek.Floats,
    combiner: ek.Combiner,
    width: int,
    owners: ek.Integers,
) -> ek.Explainer | None:
    """For a weighted mean. One of anything but the members' own answers needs their leaves."""
    summand = cast(Callable[[ek.Floats], ek.Floats], combiner.summand)
    shares, firsts, start = weights / weights.sum(), [0] * len(members), np.zeros(width)
    if combiner.summand(np.zeros((1, width))) is None:
        return None
    if terms := leaf_terms(members, shares, combiner):
        return of_sum(terms, firsts, start, owners)
    if not _is_identity(summand, width):
        return None
    each = [scaled(it.explainer(owners), share) for it, share in zip(members, shares, strict=True)]
    return _added(each, firsts, start, owners)


def leaf_terms(
    members: Sequence[ek.Predictor], weights: ek.Floats, combiner: ek.Combiner
) -> list[ek.Predictor] | None:
    """If all have leaves, members that each predict their own term of the combiner's sum."""
    if not all(isinstance(member, ek.LeafPredictor) for member in members):
        return None
    return [
        member.with_leaf_values(weight * cast(ek.Floats, combiner.summand(member.leaf_values)))
        for member, weight in zip(cast(Sequence[ek.LeafPredictor], members), weights, strict=True)
    ]


def of_widened(
    member: ek.Predictor,
    sources: Sequence[Sequence[int]],
    widen: Callable[[ek.Features], ek.Features],
    owners: ek.Integers,
) -> ek.Explainer | None:
    """For a member that also sees derived columns, if each is made of one owner's `sources`."""
    makers = [{int(owners[source]) for source in each} for each in sources]
    if any(len(it) > 1 for it in makers):
        return None
    return seeing(member.explainer(np.array([*owners, *map(min, makers)])), widen)


def seeing(
    explainer: ek.Explainer | None, prepare: Callable[[ek.Features], ek.Features]
) -> ek.Explainer | None:
    """For a model whose rows go through `prepare` first."""
    if explainer is None:
        return None
    return ek.Explainer(lambda rows: explainer.contributions(prepare(rows)), explainer.of_scores)


def scaled(
    explainer: ek.Explainer | None, factor: float, of_scores: bool = False
) -> ek.Explainer | None:
    if explainer is None:
        return None
    return ek.Explainer(
        lambda features: explainer.contributions(features) * factor,
        of_scores=of_scores or explainer.of_scores,
    )


def _added(
    terms: Sequence[ek.Explainer | None],
    first_columns: Sequence[int],
    start: ek.Floats,
    owners: ek.Integers,
) -> ek.Explainer | None:
    exact = [term for term in terms if term and not term.of_scores]
    if len(exact) < len(terms):
        return None
    shape = (int(owners.max()) + 2, len(start))
    return ek.Explainer(functools.partial(_total, exact, first_columns, start, shape))


def _total(
    terms: Sequence[ek.Explainer],
    first_columns: Sequence[int],
    start: ek.Floats,
    shape: tuple[int, int],
    features: ek.Features,
) -> ek.Floats:
    total = np.zeros((features.n_rows, *shape))
    total[:, -1] = start
    for term, first in zip(terms, first_columns, strict=True):
        parts = term.contributions(features)
        total[:, :, first : first + parts.shape[2]] += parts
    return total


def _is_identity(function: Callable[[ek.Floats], ek.Floats], width: int) -> bool:
    """Tried on numbers of every size and order, so that a user's part need not declare it."""
    probe = np.random.default_rng(0).normal(size=(16, width)) * np.logspace(-3, 12, 16)[:, None]
    with np.errstate(all="ignore"):
        return np.array_equal(function(probe.copy()), probe)
