"""TreeSHAP as an integral, with a row in each lane of a vector, or for a lone row a point.

On the path to a leaf, let `cover` be the product of the shares of one owner's branches, and `hot`
be 1 if the row takes all of them, else 0. The owner's factor is cover * (1 - t) + hot * t. Its
Shapley value from that leaf is the integral, for t from 0 to 1, of

    the leaf's value * the product of all owners' factors * (hot - cover) / its own factor.

That is a polynomial, so a few points give it exactly, and as no factor is negative, it stays
accurate at any depth. Products are carried down the tree, and their sums over the leaves back up.
Each branch credits its owner for all leaves below, less what the owner's branch above did for them.
Every row visits every node, so no jump depends on a row.
"""

from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, aligned_zeros, inline, kernel, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, as_int, at, on_stack
from ensemblekit_plugins.kernels.vectors import Vector, bits, counting, load, repeat, store, where
from ensemblekit_plugins.trees.explaining.touring import Tour
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_ROWS = 32
# A tree that needs more points is toured again for them, which bounds the memory.
_POINTS = 16
POINT_LANES = 4
_MOST_ROWS_ALONE = 2

# `hot` and `goes_left` have a bit per row. `inverse` is one over a hot row's factor at each point.
_LEVEL = np.dtype(
    [("hot", "i8"), ("goes_left", "i8"), ("cover", "f8"), ("owner", "i8"), ("earlier", "i8")]
)


class Quadrature(NamedTuple):
    """Tree `i` uses `counts[i]` of the points, from `firsts[i]` on.

    A vector's worth of spare points follows the last. `cold_ratios` is 1 / (point - 1).
    """

    points: ek.Floats
    weights: ek.Floats
    cold_ratios: ek.Floats
    firsts: ek.Array
    counts: ek.Array


class Path(NamedTuple):
    """Working memory: the rows, what is known at each level down to a node, and the results."""

    cells: ek.Floats
    levels: ek.Array
    inverses: ek.Floats
    products: ek.Floats
    sums: ek.Floats
    credits: ek.Floats


class _Pass(NamedTuple):
    """One tour of one tree, for one of its outputs."""

    points: Pointer
    weights: Pointer
    cold_ratios: Pointer
    n_points: int
    credits: Pointer
    is_alone: bool


def new_path(depth: int, n_columns: int, n_owners: int, width: int) -> Path:
    path = Path(
        cells=aligned_zeros((n_columns, _ROWS), np.float64),
        levels=np.zeros(depth + 1, _LEVEL),
        inverses=np.ones((depth + 1, _POINTS)),
        products=aligned_zeros((depth + 1, _POINTS, _ROWS), np.float64),
        sums=aligned_zeros((depth + 1, _POINTS, _ROWS), np.float64),
        credits=aligned_zeros((width, n_owners, _ROWS), np.float64),
    )
    # The root stands in for an owner's branch above, where it has none: its factor is 1.
    path.levels["hot"][0], path.levels["cover"][0], path.products[0] = -1, 1.0, 1.0
    return path


@inline
def _lanes(row_bits: int) -> Vector:
    return (repeat(row_bits, _ROWS) & (1 << counting(_ROWS))) > 0


@inline
def _some(per_point: Pointer, first: int) -> Vector:
    return load(at(per_point, first), POINT_LANES)


@inline
def _slot(table: ek.Floats, level: int, point: int) -> Pointer:
    return at(table, (level * _POINTS + point) * _ROWS)


@inline
def _rows_going_left(stop: Any, sets: ek.Array, cells: ek.Floats, is_alone: bool) -> int:
    column = at(cells, stop.column * _ROWS)
    values = load(column, _ROWS)
    if stop.category_set == NO_SET:
        low, high = bits(values <= stop.threshold), bits(values > stop.threshold)
        return int(where(stop.missing_left, ~high, low))
    members, levels = 0, at(sets, stop.category_set * sets.shape[1])
    known = bits(values >= 0) & bits(values < 8 * sets.shape[1])
    for row in range(1 if is_alone else _ROWS if known else 0):
        level = as_int(where(known >> row & 1 != 0, column[row], 0.0))
        members |= (levels[level >> 3] >> (level & 7) & 1) << row
    return int(where(stop.missing_left, ~(members & known), members & known))


@inline
def _factors(cover: float, t: Any, undo: Any) -> tuple[Any, Any, Any]:
    """One over a hot row's factor, and a product's change if the row stays hot or turns cold."""
    cold = cover * (1 - t)
    return 1 / (cold + t), (cold + t) * undo, cold * undo


@inline
def _rates(weight: Any, hot_ratio: Any, cold_ratio: Any, given: Any) -> tuple[Any, Any]:
    """What share of the sums below it a hot and a cold branch credit to their owner."""
    return weight * (hot_ratio - given), weight * (cold_ratio - given)


@inline
def _descend(stop: Any, path: Path, job: _Pass, value: float) -> None:
    """Work out the products at a node, and start its sums: they are zero unless it is a leaf."""
    level, above = path.levels[np.uint64(stop.level)], path.levels[np.uint64(stop.earlier)]
    goes_left = path.levels[np.uint64(stop.level - 1)].goes_left
    hot, was_hot = above.hot & where(stop.is_left, goes_left, ~goes_left), above.hot
    cover, share, depth, is_leaf = (
        above.cover * stop.share,
        stop.share,
        stop.level,
        stop.column == LEAF,
    )
    level.hot, level.cover, level.owner, level.earlier = hot, cover, stop.owner, stop.earlier
    inverses, undo = at(path.inverses, depth * _POINTS), at(path.inverses, stop.earlier * _POINTS)
    if job.is_alone:
        for point in range(0, job.n_points, POINT_LANES):
            inverse, stays, turns = _factors(cover, _some(job.points, point), _some(undo, point))
            store(at(inverses, point), inverse)
            change = where(hot & 1 != 0, stays, where(was_hot & 1 != 0, turns, share))
            product = _some(_slot(path.products, depth - 1, point), 0) * change
            store(_slot(path.products, depth, point), product)
            store(_slot(path.sums, depth, point), product * value)
        return
    for point in range(job.n_points):
        inverses[point], stays_hot, turns_cold = _factors(cover, job.points[point], undo[point])
        changes = where(_lanes(was_hot), repeat(turns_cold, _ROWS), share)
        changes = where(_lanes(hot), stays_hot, changes)
        products = load(_slot(path.products, depth - 1, point), _ROWS) * changes
        if not is_leaf:
            store(_slot(path.products, depth, point), products)
        store(_slot(path.sums, depth, point), products * value)


@inline
def _ascend(depth: int, path: Path, job: _Pass) -> None:
    """Credit the branch to a finished node, and add the node's sums to its parent's."""
    level = path.levels[np.uint64(depth)]
    above = path.levels[np.uint64(level.earlier)]
    hot, rest, rest_above = level.hot, 1 - level.cover, 1 - above.cover
    inverses, undo = at(path.inverses, depth * _POINTS), at(path.inverses, level.earlier * _POINTS)
    total = at(job.credits, level.owner * _ROWS)
    if job.is_alone:
        terms, credit = on_stack(_POINTS, np.float64), 0.0
        for point in range(0, job.n_points, POINT_LANES):
            ratios = rest * _some(inverses, point), _some(job.cold_ratios, point)
            rates = _rates(_some(job.weights, point), *ratios, rest_above * _some(undo, point))
            sums, parent = (
                _some(_slot(path.sums, depth, point), 0),
                _slot(path.sums, depth - 1, point),
            )
            store(at(terms, point), sums * where(hot & 1 != 0, rates[0], rates[1]))
            store(parent, _some(parent, 0) + sums)
        for point in range(job.n_points):  # in order, so that a row rounds as it does among others
            credit += terms[point]
        total[0] += where(above.hot & 1 != 0, credit, 0.0)
        return
    credits = repeat(0.0, _ROWS)
    for point in range(job.n_points):
        hot_ratio, given = rest * inverses[point], rest_above * undo[point]
        if_hot, if_cold = _rates(job.weights[point], hot_ratio, job.cold_ratios[point], given)
        below, parent = (
            load(_slot(path.sums, depth, point), _ROWS),
            _slot(path.sums, depth - 1, point),
        )
        credits = credits + below * where(_lanes(hot), repeat(if_hot, _ROWS), if_cold)
        store(parent, load(parent, _ROWS) + below)
    store(total, load(total, _ROWS) + where(_lanes(above.hot), credits, 0.0))


@subroutine
def _tour_tree(tour: Tour, root: int, output: int, path: Path, job: _Pass) -> None:
    stops, index, depth = tour.stops, root + 1, 0
    end = root + stops[root].size
    path.levels[0].goes_left = _rows_going_left(stops[root], tour.sets, path.cells, job.is_alone)
    while index < end or depth:
        stop = stops[np.uint64(min(index, end - 1))]
        if index == end or stop.level <= depth:
            _ascend(depth, path, job)
            depth -= 1
        elif stop.outputs >> (output & 63) & 1:
            is_leaf = stop.column == LEAF
            _descend(stop, path, job, tour.leaf_values[stop.leaf, output] if is_leaf else 0.0)
            index, depth = index + 1, depth + 1
            if not is_leaf:
                path.levels[depth].goes_left = _rows_going_left(
                    stop, tour.sets, path.cells, job.is_alone
                )
        else:  # all zeros, as most of a tree that votes is for any one class
            index += stop.size


@subroutine
def _tour_trees(tour: Tour, quadrature: Quadrature, path: Path, is_alone: bool) -> None:
    for index in range(len(tour.trees)):
        tree, first = tour.trees[index], quadrature.firsts[index]
        last = first + quadrature.counts[index] * (tree.most_owners > 0)
        for output in range(tour.leaf_values.shape[1]):
            credits = at(path.credits, (tree.first_column + output) * path.credits[0].size)
            for start in range(first, last, _POINTS):
                points, weights = at(quadrature.points, start), at(quadrature.weights, start)
                ratios, n_points = at(quadrature.cold_ratios, start), min(_POINTS, last - start)
                job = _Pass(points, weights, ratios, n_points, credits, is_alone)
                _tour_tree(tour, tree.root, output, path, job)


@kernel
def integrate(
    matrix: Strided, tour: Tour, quadrature: Quadrature, path: Path, out: ek.Floats
) -> None:
    """Set `out[row, owner, output]` to the Shapley values."""
    credits = path.credits
    step = 1 if len(matrix) <= _MOST_ROWS_ALONE else _ROWS
    for first in range(0, len(matrix), step):
        n_rows = min(step, len(matrix) - first)
        for row in range(n_rows):
            for column in range(matrix.shape[1]):
                path.cells[column, row] = matrix[first + row, column]
        _tour_trees(tour, quadrature, path, n_rows == 1)
        for row in range(n_rows):
            for owner in range(credits.shape[1]):
                for output in range(len(credits)):
                    out[first + row, owner, output] = credits[output, owner, row]
                    credits[output, owner, row] = 0.0
