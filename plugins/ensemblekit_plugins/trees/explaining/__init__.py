"""Exact Shapley values of a sum of trees: `touring` lays them out, and `integrating` does the work.

The game is TreeSHAP's: at a split on a column that is withheld, a row goes both ways, in the
shares that the training rows did.
"""

import functools
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.explaining.integrating import (
    POINT_LANES,
    Quadrature,
    integrate,
    new_path,
)
from ensemblekit_plugins.trees.explaining.touring import Tour, plan_tour
from ensemblekit_plugins.trees.predicting.forest import Forest, TreeArrays


def tree_explainer(
    trees: Sequence[TreeArrays], first_columns: Sequence[int], width: int, owners: ek.Integers
) -> ek.Explainer:
    """For the sum of trees whose leaves are equally wide, each from its first column on."""
    tour, base = plan_tour(Forest.of(trees, first_columns, np.zeros(width)), owners)
    quadrature, n_owners = _quadrature(tour), int(owners.max()) + 1
    depth = int(tour.stops["level"].max())

    def contributions(features: ek.Features) -> ek.Floats:
        out = np.empty((features.n_rows, n_owners + 1, width))
        out[:, -1] = base
        path = new_path(depth, len(owners), n_owners, width)
        integrate(features.matrix, tour, quadrature, path, out)
        return out

    return ek.Explainer(contributions)


def _quadrature(tour: Tour) -> Quadrature:
    """n points integrate a polynomial of degree 2n - 1 exactly. A path's is its owners less one."""
    counts = np.maximum(1, (tour.trees["most_owners"].astype(np.int64) + 1) // 2)
    distinct, which = np.unique(counts, return_inverse=True)
    rules = [*map(_gauss_legendre, distinct.tolist()), np.full((2, POINT_LANES), 0.5)]
    points, weights = np.concatenate(rules, axis=1)
    firsts = (distinct.cumsum() - distinct)[which]
    return Quadrature(points, weights, 1 / (points - 1), firsts, counts)


@functools.lru_cache(maxsize=64)
def _gauss_legendre(count: int) -> ek.Floats:
    """The points and their weights, on the interval from 0 to 1."""
    points, weights = np.polynomial.legendre.leggauss(count)
    return np.array([points + 1, weights]) / 2
