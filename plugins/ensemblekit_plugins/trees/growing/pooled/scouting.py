"""Splitting many nodes at once, and still getting the tree that one split at a time gives.

A scout tree splits whole batches of nodes, some of which may turn out not to be needed. The real
tree is then put together from the scout's nodes, in the order of the usual queue.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import subroutine
from ensemblekit_plugins.kernels.primitives import as_int
from ensemblekit_plugins.trees.growing.frontier import offer, plant, take_best
from ensemblekit_plugins.trees.growing.leaves import number_leaves
from ensemblekit_plugins.trees.growing.state import Sapling
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

# Best-first, a scout guesses until it has this many times the real tree's leaves.
_GUESSED_LEAVES = 2


class Survey(NamedTuple):
    origins: ek.Array  # the scout's node for each of the real tree's
    batch: ek.Array  # the scout's nodes to split next
    leaf_of: ek.Array  # the real leaf that each of the scout's nodes is in, or -1


def scout_leaves(max_leaves: int, is_best_first: bool) -> int:
    """More leaves than a scout can come to have."""
    return max_leaves * (_GUESSED_LEAVES * is_best_first + 1) + 1


def new_survey(scout: Sapling) -> Survey:
    return Survey(*np.zeros((3, len(scout.nodes)), np.int64))


@subroutine
def plan_batch(tree: Sapling, scout: Sapling, survey: Survey) -> int:
    """Grow the real tree as far as the scout has seen, and count the splits that it lacks."""
    plant(tree, 0.0, 0.0, 0.0)
    _adopt(tree, scout, survey, 0, 0)
    n_lacking, node = 0, take_best(tree)
    while node >= 0:
        origin, left = survey.origins[node], tree.progress.n_nodes
        tree.progress.n_nodes += 2
        scouted = scout.nodes[origin]
        if scouted.child:
            tree.nodes[node].child = left
            tree.nodes[node].category_set = NO_SET if scouted.category_set == NO_SET else node
            for side in range(2):
                _adopt(tree, scout, survey, left + side, scouted.child + side)
        else:
            survey.batch[n_lacking], n_lacking = origin, n_lacking + 1
        node = take_best(tree)
    return _worth_splitting(tree, scout, n_lacking) if tree.settings.best_first else n_lacking


@subroutine
def _adopt(tree: Sapling, scout: Sapling, survey: Survey, node: int, origin: int) -> None:
    survey.origins[node] = origin
    tree.nodes[node], tree.drafts[node] = scout.nodes[origin], scout.drafts[origin]
    tree.nodes[node].child, tree.nodes[node].category_set = 0, NO_SET
    offer(tree, node, scout.nodes[origin].gain)


@subroutine
def _worth_splitting(tree: Sapling, scout: Sapling, n_lacking: int) -> int:
    """Only the first is sure to be needed, as children crowd out the last. Half wastes little."""
    room = _GUESSED_LEAVES * tree.settings.max_leaves - scout.progress.n_nodes // 2
    return int(min(n_lacking, max(1, min(room, n_lacking // 2 + 1))))


@subroutine
def share_leaf_numbers(tree: Sapling, scout: Sapling, survey: Survey) -> None:
    """Number the real leaves, and give each of the scout's the number of the one that it is in."""
    number_leaves(tree)
    number_leaves(scout)
    for node in range(scout.progress.n_nodes):
        survey.leaf_of[node] = -1
    for node in range(tree.progress.n_nodes):
        if tree.nodes[node].column == LEAF:
            survey.leaf_of[survey.origins[node]] = tree.nodes[node].child
    for node in range(scout.progress.n_nodes):
        scouted, leaf = scout.nodes[node], survey.leaf_of[node]
        if scouted.column == LEAF:
            scouted.child = leaf
        elif leaf >= 0:
            survey.leaf_of[as_int(scouted.child)] = survey.leaf_of[scouted.child + 1] = leaf
