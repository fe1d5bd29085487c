"""How good a split is. Sums may be scalars or vectors, of candidates or of outputs.

With G and H the sums of gradients and hessians, a leaf's value is -G / (H + lambda) and its score
is G^2 / (H + lambda). A split's gain is its `split_score` less its node's `unsplit_score`. Labels
are the case gradient = -y, hessian = 1, where that is the fall in squared error or Gini impurity.
"""

from typing import Any, NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import inline
from ensemblekit_plugins.kernels.primitives import Record
from ensemblekit_plugins.kernels.vectors import where

type Sums = Any


class Terms(NamedTuple):
    """What the candidate splits of one node and column have in common."""

    plain: bool  # no L1 and no constraints
    reg_lambda: float
    reg_alpha: float
    share: float  # 1 / (H + 2 lambda)
    lowest: float
    highest: float
    direction: float


@inline
def terms_of(rules: Record, draft: Record, direction: int) -> Terms:
    share = 1 / (draft.hessian + 2 * rules.reg_lambda)
    penalty = (rules.reg_lambda, rules.reg_alpha)
    return Terms(rules.plain != 0, *penalty, share, draft.lowest, draft.highest, 1.0 * direction)


@inline
def _shrunk(gradient: Sums, alpha: float) -> Sums:
    """The gradient's excess over the L1 penalty, negated."""
    above, below = alpha - gradient, -alpha - gradient
    return where(above < 0, above, where(below > 0, below, 0.0))


@inline
def leaf_value(gradient: Sums, hessian: Sums, terms: Terms) -> Sums:
    value = _shrunk(gradient, terms.reg_alpha) / (hessian + terms.reg_lambda)
    value = where(value < terms.lowest, terms.lowest, value)
    return where(value > terms.highest, terms.highest, value)


@inline
def _leaf_score(gradient: Sums, hessian: Sums, value: Sums, terms: Terms) -> Sums:
    return value * (_shrunk(gradient, terms.reg_alpha) * 2 - value * (hessian + terms.reg_lambda))


@inline
def plain_score(left: Sums, left_h: Sums, right: Sums, right_h: Sums, terms: Terms) -> Sums:
    """The part of the two leaves' scores that depends on the split.

    This form takes one division, does not lose a small gain beside a large mean, and gives
    mirrored splits the very same score.
    """
    left_share = (left_h + terms.reg_lambda) * terms.share
    right_share = (right_h + terms.reg_lambda) * terms.share
    contrast = left * right_share - right * left_share
    return contrast * contrast * (terms.share / (left_share * right_share))


@inline
def split_score(left: Sums, left_h: Sums, right: Sums, right_h: Sums, terms: Terms) -> Sums:
    if terms.plain:
        return plain_score(left, left_h, right, right_h, terms)
    left_value, right_value = leaf_value(left, left_h, terms), leaf_value(right, right_h, terms)
    score = _leaf_score(left, left_h, left_value, terms)
    score = score + _leaf_score(right, right_h, right_value, terms)
    return where((right_value - left_value) * terms.direction < 0, -np.inf, score)


@inline
def unsplit_score(gradient: float, hessian: float, terms: Terms) -> float:
    if terms.plain:
        return gradient * terms.share * gradient * terms.reg_lambda / (hessian + terms.reg_lambda)
    return float(_leaf_score(gradient, hessian, leaf_value(gradient, hessian, terms), terms))
