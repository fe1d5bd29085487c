"""A target, of labels or of gradients, in the one form that the kernels read."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import subroutine
from ensemblekit_plugins.kernels.primitives import address_of, at
from ensemblekit_plugins.trees.growing.frontier import draw_candidates
from ensemblekit_plugins.trees.growing.state import Sapling

_ALL_ONES = np.empty(0)
_NO_PENALTY = ek.Penalty()


class Inputs(NamedTuple):
    """An empty array stands for all ones."""

    values: ek.Floats = _ALL_ONES  # class codes, or gradients plus `center`, output after output
    hessians: ek.Floats = _ALL_ONES
    weights: ek.Floats = _ALL_ONES
    repeats: ek.Floats = _ALL_ONES
    leaves: ek.Array = np.empty(0, np.int32)  # to be filled in
    n_candidates: int = 0  # how many columns the tree may use
    penalty: tuple[float, ...] = (0.0,) * 4
    penalized: bool = False
    center: float = 0.0
    n_classes: int = 0
    wants_values: bool = False  # whether the kernel is to work out the leaves' values
    wants_rest: bool = False  # whether rows outside the sample need their leaves
    seed: int = 0


def inputs_for(target: ek.Target, n_candidates: int, wants_rest: bool, seed: int) -> Inputs:
    hessians, penalty, center, n_classes, wants_values = None, None, 0.0, 0, False
    if isinstance(target, ek.Objective):
        values, hessians, penalty = target.gradients, target.hessians, target.penalty
        wants_values = values.size == len(values)
    elif (labels := target.as_labels()).n_classes and labels.y.ndim == 1:
        values, n_classes, wants_values = labels.y, labels.n_classes, labels.n_classes == 2
    else:
        values = -labels.y
        center = _nearest_to_zero(values if labels.weights is None else values[labels.weights > 0])
    terms = penalty or _NO_PENALTY
    return Inputs(
        _plain(values.T),
        _plain(hessians),
        _plain(target.weights),
        _plain(target.repeats),
        (np.empty if target.weights is None else np.zeros)(len(values), np.int32),
        n_candidates,
        tuple(map(float, (terms.reg_lambda, terms.reg_alpha, terms.gamma, terms.min_child_weight))),
        penalty is not None,
        center,
        n_classes,
        wants_values,
        wants_rest,
        seed % 2**63,
    )


def _nearest_to_zero(values: ek.Floats) -> float:
    """What to subtract from labels so that a large offset costs no precision."""
    return float(np.clip(0.0, values.min(), values.max())) if values.size else 0.0


def _plain(array: ek.Array | None) -> ek.Floats:
    """One type of array for every caller, since each other type would compile the kernel again."""
    if array is None:
        return _ALL_ONES
    flat = np.ascontiguousarray(array, np.float64).ravel()
    return flat if flat.flags.writeable else flat.copy()


@subroutine
def _address(array: ek.Floats) -> int:
    return address_of(at(array, 0)) if len(array) else 0


@subroutine
def point_at(tree: Sapling, inputs: Inputs) -> None:
    """Note the inputs in the sapling, where helpers that outlast one tree can find them."""
    task = tree.task
    task.values, task.hessians = _address(inputs.values), _address(inputs.hessians)
    task.weights, task.repeats = _address(inputs.weights), _address(inputs.repeats)
    task.leaves = address_of(at(inputs.leaves, 0))
    task.reg_lambda, task.reg_alpha, task.gamma, task.min_child_weight = inputs.penalty
    task.penalized, task.center, task.seed = inputs.penalized, inputs.center, inputs.seed
    task.n_outputs, task.n_classes = len(inputs.values) // len(inputs.leaves), inputs.n_classes
    task.n_candidates, task.wants_rest = inputs.n_candidates, inputs.wants_rest
    task.wants_values = inputs.wants_values
    draw_candidates(tree)
