"""A target, of labels or of gradients, in the one form that the kernels read."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import subroutine
from ensemblekit_plugins.kernels.primitives import address_of, at
from ensemblekit_plugins.trees.growing.state import Sapling

_ALL_ONES = np.empty(0)
_NO_PENALTY = ek.Penalty()


class Inputs(NamedTuple):
    values: ek.Floats  # class codes, or gradients plus `center`, one output after another
    hessians: ek.Floats
    weights: ek.Floats
    repeats: ek.Floats
    leaves: ek.Array  # to be filled in
    candidates: ek.Array
    penalty: tuple[float, float, float, float]
    penalized: bool
    center: float
    n_classes: int
    wants_rest: bool
    seed: int


NO_INPUTS = Inputs(
    *[_ALL_ONES] * 4,
    np.empty(0, np.int32),
    np.empty(0, np.int64),
    (0.0,) * 4,
    False,
    0.0,
    0,
    False,
    0,  # type: ignore[arg-type]
)


def inputs_for(target: ek.Target, candidates: ek.Array, wants_rest: bool, seed: int) -> Inputs:
    hessians, penalty, center, n_classes = None, None, 0.0, 0
    if isinstance(target, ek.Objective):
        values, hessians, penalty = target.gradients, target.hessians, target.penalty
    elif (labels := target.as_labels()).n_classes and labels.y.ndim == 1:
        values, n_classes = labels.y, labels.n_classes
    else:
        values, center = _centered(labels)
    terms = penalty or _NO_PENALTY
    return Inputs(
        *map(_plain, (values.T, hessians, target.weights, target.repeats)),  # type: ignore[arg-type]
        (np.empty if wants_rest else np.zeros)(len(values), np.int32),
        candidates,
        (
            1.0 * terms.reg_lambda,
            1.0 * terms.reg_alpha,
            1.0 * terms.gamma,
            1.0 * terms.min_child_weight,
        ),
        penalty is not None,
        center,
        n_classes,
        wants_rest,
        seed % 2**63,
    )


def _centered(labels: ek.Labels) -> tuple[ek.Floats, float]:
    """Labels as gradients, and what to subtract so that a large offset costs no precision."""
    gradients = -labels.y
    counted = gradients if labels.weights is None else gradients[labels.weights > 0]
    return gradients, float(
        np.clip(0.0, counted.min(initial=np.inf), counted.max(initial=-np.inf))
    ) if counted.size else 0.0


def _plain(array: ek.Array | None) -> ek.Floats:
    """One type of array for every caller, since each other type would compile the kernel again."""
    if array is None:
        return _ALL_ONES
    flat = np.ascontiguousarray(array, np.float64).ravel()
    return flat if flat.flags.writeable else flat.copy()


@subroutine
def _address(array: ek.Floats) -> int:
    return address_of(at(array, 0)) if len(array) else 0  # type: ignore[no-any-return]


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
    task.n_candidates, task.wants_rest = len(inputs.candidates), inputs.wants_rest
    for column in range(len(tree.in_use)):
        tree.in_use[column] = False
    for place in range(task.n_candidates):
        tree.candidates[place] = inputs.candidates[place]
        tree.in_use[inputs.candidates[place]] = True
