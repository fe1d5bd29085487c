"""Gradients, hessians and counts as whole numbers.

Their sums are exact, so a histogram is the same in any order of addition, on any number of
threads, and a sibling's can be had by subtraction. Each scale is as large as its total allows.
"""

import math

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine, summation
from ensemblekit_plugins.kernels.primitives import Pointer, Record, at, pointer_to
from ensemblekit_plugins.trees.growing.state import CHUNK, N_MAGNITUDES, Sapling

_TINY = 1e-290
_ROWS_TO_JUDGE_A_LEVEL = 10
_HUGE = 1.7e308
_LEAST_EXPONENT = -1080
_BITS_PER_MAGNITUDE = 16
_BITS_KEPT = 24


@inline
def shard_range(tree: Sapling, shard: int) -> tuple[int, int]:
    n_chunks, n_shards, n_rows = len(tree.chunk_sums), len(tree.spans), tree.n_rows
    start, stop = n_chunks * shard // n_shards, n_chunks * (shard + 1) // n_shards
    return min(start * CHUNK, n_rows), min(stop * CHUNK, n_rows)


@inline
def chunk_of(tree: Sapling, start: int) -> tuple[Pointer, Pointer, Pointer, Pointer]:
    """The values, hessians, weights and repeats from row `start` to the end of its chunk."""
    task, ones = tree.task, at(tree.ones, 0)
    weights = at(pointer_to(task.weights, np.float64), start) if task.weights else ones
    return (
        at(pointer_to(task.values, np.float64), start),
        at(pointer_to(task.hessians, np.float64), start) if task.hessians else ones,
        weights,
        at(pointer_to(task.repeats, np.float64), start) if task.repeats else weights,
    )


@summation
def measure(tree: Sapling, shard: int) -> None:
    """Sum what the scales depend on, chunk by chunk."""
    first, stop = shard_range(tree, shard)
    center, n_rows = tree.task.center, tree.n_rows
    for start in range(first, stop, CHUNK):
        values, hessians, weights, repeats = chunk_of(tree, start)
        sizes = squares = curvature = weight = count = 0.0
        for row in range(min(CHUNK, stop - start)):
            size = abs(values[row] - center)
            sizes += size * weights[row]
            squares += size * weights[row] * size
            curvature += abs(hessians[row]) * weights[row]
            weight += weights[row]
            count += repeats[row]
        for output in range(1, tree.task.n_outputs):
            for row in range(min(CHUNK, stop - start)):
                sizes += abs(values[output * n_rows + row] - center) * weights[row]
        sums = at(tree.chunk_sums, start // CHUNK * 5)
        sums[0], sums[1], sums[2], sums[3], sums[4] = sizes, squares, curvature, weight, count


@subroutine
def total_chunks(tree: Sapling) -> None:
    """Round the chunks' sums up to whole numbers of a unit that suits each, and add those."""
    totals, sums = at(tree.totals, 0), at(tree.chunk_sums, 0)
    for place in range(tree.totals.size):
        totals[place] = 0
    for place in range(tree.chunk_sums.size):
        fraction, exponent = math.frexp(sums[place] if sums[place] < _HUGE else _HUGE)
        magnitude, shift = divmod(exponent - _LEAST_EXPONENT, _BITS_PER_MAGNITUDE)
        totals[place % 5 * N_MAGNITUDES + magnitude] += math.ceil(fraction * 2**_BITS_KEPT) << shift


@subroutine
def _total(tree: Sapling, kind: int) -> float:
    total, amounts = 0.0, at(tree.totals, kind * N_MAGNITUDES)
    for magnitude in range(N_MAGNITUDES):
        if amounts[magnitude]:
            unit = magnitude * _BITS_PER_MAGNITUDE + _LEAST_EXPONENT - _BITS_KEPT
            total += math.ldexp(1.0 * amounts[magnitude], unit)
    return total if total < _HUGE else np.inf


@subroutine
def _power_of_two_below(value: float) -> float:
    return float(np.exp2(np.floor(np.log2(value))))


@subroutine
def choose_scales(tree: Sapling, limit: float) -> None:
    """Make every sum stay below `limit`, and state the settings in the same units."""
    sizes, squares, curvature = _total(tree, 0), _total(tree, 1), _total(tree, 2)
    weight, count = _total(tree, 3), _total(tree, 4)
    rules, n_rows = tree.rules, tree.settings.n_rows_in_all
    rules.refinement = _power_of_two_below(max(1.0, weight / max(n_rows, 2**16)))
    rounding = 2.0 * (n_rows + weight / rules.refinement)  # the most that it can add to a sum
    room, rules.fine_scale = limit - rounding, limit / rounding
    rules.leaf_scale = _power_of_two_below(2.0**62 / limit)
    rules.gradient_scale = room / (sizes if sizes > _TINY else 1.0)
    if tree.task.n_classes:
        rules.gradient_scale = _power_of_two_below(room / max(curvature, _TINY))
    # Powers of two keep whole numbers whole, so a limit that is met exactly counts as met.
    rules.hessian_scale = _power_of_two_below(room / (curvature if curvature > _TINY else 1.0))
    rules.count_scale = _power_of_two_below(room / max(count, _TINY))
    noise = squares * rules.gradient_scale / curvature * rules.gradient_scale / rules.hessian_scale
    rules.noise = noise if math.isfinite(noise) else 0.0
    _convert_settings(tree.settings, tree.task, rules)
    usual = _ROWS_TO_JUDGE_A_LEVEL * curvature * rules.hessian_scale / max(count, _TINY)
    rules.least_level = max(1.0, min(rules.min_hessian, usual))


@subroutine
def _convert_settings(settings: Record, task: Record, rules: Record) -> None:
    rules.reg_lambda = task.reg_lambda * rules.hessian_scale
    rules.reg_alpha = task.reg_alpha * rules.gradient_scale
    # CART splits an impure node even for no gain, since the next split may pay, as under XOR.
    gamma = 2 * task.gamma * rules.gradient_scale / rules.hessian_scale * rules.gradient_scale
    rules.min_gain = gamma if task.penalized else -np.inf
    rules.min_hessian = max(1.0, task.min_child_weight * rules.hessian_scale)
    rules.min_count = settings.min_samples_leaf * rules.count_scale
    rules.min_split_count = settings.min_samples_split * rules.count_scale
    rules.plain = task.reg_alpha == 0 and not settings.constrained


@inline
def signed_scale(tree: Sapling) -> float:
    """From values to gradients. The gradient of a class code is its negative."""
    return float(-tree.rules.gradient_scale if tree.task.n_classes else tree.rules.gradient_scale)


@inline
def to_fixed(scaled: float, weight: float, refinement: float) -> float:
    """Rounding before weighting makes a row of weight 3 equal to three rows, to the last bit."""
    fixed = np.rint(np.rint(scaled * refinement) * (weight * (1 / refinement)))
    return float(fixed) if weight > 0 else 0.0
