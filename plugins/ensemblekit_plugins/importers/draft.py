"""A model as a reader found it: in one form for both libraries, but not yet checked."""

import itertools
from typing import NamedTuple

import attrs
import numpy as np

import ensemblekit as ek

MOST_FEATURES = 2**21
MOST_LEVELS = 2**20


class DraftTrees(NamedTuple):
    """Trees of these `sizes`, end to end, so that NumPy converts them all in one call.

    The other arrays have an entry per node, a tree's root first and the rest in any order. Nodes
    are numbered within their tree, and a leaf's `left` is negative.

    A row goes left if its value is at most `threshold` or, where `is_category`, if its code is
    listed for the node. For each tree with such splits, `listed` pairs up nodes and codes.
    """

    sizes: ek.Integers
    left: ek.Integers
    right: ek.Integers
    column: ek.Integers
    threshold: ek.Floats
    missing_left: ek.Array
    is_category: ek.Array
    weight: ek.Floats
    gain: ek.Floats
    values: ek.Floats
    listed: dict[int, tuple[ek.Integers, ek.Integers]]


@attrs.frozen(kw_only=True)
class Draft:
    """The trees take turns to add to the scores. `levels` has those that the file names."""

    library: str
    objective: str
    loss: ek.Loss
    n_features: int
    names: list[str]
    levels: dict[int, list[str]]
    trees: DraftTrees
    start: ek.Floats
    one_class_a_row: bool = True
    zero_is_missing: ek.Integers = attrs.Factory(lambda: np.zeros(0, np.int64))
    sparse_gaps_are_missing: bool = False


def spans(sizes: ek.Integers) -> list[slice]:
    """Where each of the pieces of these sizes is, when they lie end to end."""
    return [slice(*ends) for ends in itertools.pairwise([0, *sizes.cumsum().tolist()])]


def require_trees(count: int) -> None:
    if not count:
        raise unsupported("a model without trees", "train it for at least one round")


def unsupported(what: str, remedy: str) -> ek.ModelFileError:
    return ek.ModelFileError(f"{what} is not supported; {remedy}")


def loss_for(objective: str, losses: dict[str, ek.Loss]) -> ek.Loss:
    """Only the loss's link matters, so objectives with the same link share one."""
    if objective not in losses:
        raise unsupported(
            f"the objective {objective[:80]!r}", f"the supported ones are {', '.join(losses)}"
        )
    return losses[objective]


def require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(problem)
