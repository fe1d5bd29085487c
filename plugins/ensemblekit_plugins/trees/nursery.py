"""Where one learner's trees are grown during one fit: shared bins, and growers to reuse."""

from collections import defaultdict
from typing import TYPE_CHECKING

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.binning import bins_of
from ensemblekit_plugins.trees.growing.direct import DirectGrower
from ensemblekit_plugins.trees.growing.inputs import Inputs, inputs_for
from ensemblekit_plugins.trees.growing.pooled import (
    PooledGrower,
    SharingGrower,
    pool_bytes,
    shared_pool_bytes,
)
from ensemblekit_plugins.trees.growing.state import Sapling, new_sapling
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nodes import NO_SET
from ensemblekit_plugins.trees.settings import resolve_constraints, resolve_settings

if TYPE_CHECKING:
    from ensemblekit_plugins.trees.learner import Tree

MAX_ROWS = 2**28  # in one process, or in all if rows are counted
MAX_SHARED_ROWS = 2**32
MAX_SPARSE_CELLS = 2**32  # each becomes a byte, stored or not

# Pooled histograms pay while nodes are large and most columns are searched.
_POOLED_MAX_LEAVES = 2**12
_POOLED_MAX_BYTES = 2**30
_SHARED_MAX_BYTES = 2**33  # on divided rows, every leaf keeps its histogram
_POOLED_MIN_SHARE_OF_COLUMNS = 0.25
_CELLS_PER_THREAD = 2**14

type Grower = PooledGrower | SharingGrower | DirectGrower

_NO_SETS = np.zeros((0, 0), np.uint8)
_UNCONSTRAINED = np.zeros(0, np.int8)


class Nursery:
    def __init__(
        self, learner: "Tree", features: ek.TrainingFeatures, for_classes: bool, context: ek.Context
    ) -> None:
        _refuse_oversized(learner, features)
        self._learner = learner
        # A copy without the shared results, which hold this nursery and would form a cycle.
        self._features = attrs.evolve(features)
        self._n_candidates = max(1, int(learner.colsample_bytree * len(features.columns)))
        n_rows = features.share.count(features.n_rows)
        self._settings = resolve_settings(learner, n_rows, self._n_candidates, for_classes)
        self._constraints = resolve_constraints(learner, features.columns)
        self._is_constrained = bool(self._settings["constrained"])
        self._bins = bins_of(features, learner.max_bins, context)
        obstacle = self._obstacle_to_pooling()
        if obstacle and not features.share.is_whole:
            raise ek.SpecError(f"cannot be fitted on divided rows, as {obstacle}", "learner")
        self._may_pool = not obstacle
        self._idle: dict[object, list[Grower]] = defaultdict(list)

    def _obstacle_to_pooling(self) -> str | None:
        settings = self._settings
        leaves = min(self._learner.max_leaves or 2**40, 2 ** min(self._learner.max_depth or 40, 40))
        if leaves > _POOLED_MAX_LEAVES:
            return f"its trees may have over {_POOLED_MAX_LEAVES} leaves; set max_leaves"
        if settings["max_features"] < _POOLED_MIN_SHARE_OF_COLUMNS * self._n_candidates:
            return "max_features is under a quarter of the columns; use colsample_bytree instead"
        if settings["random_splits"] or settings["entropy"]:
            return "its splitter or criterion is not the default; leave them out"
        if pool_bytes(self._bins, settings) > _POOLED_MAX_BYTES:
            return "its histograms would take over 1 GiB; lower max_bins or max_leaves"
        is_divided = not self._features.share.is_whole
        if is_divided and shared_pool_bytes(self._bins, settings) > _SHARED_MAX_BYTES:
            return "its leaves' histograms would take over 8 GiB; lower max_bins or max_depth"
        return None

    def grow(
        self, target: ek.Target, context: ek.Context, wants_rest: bool
    ) -> tuple[TreeModel, ek.Integers]:
        inputs = inputs_for(target, self._n_candidates, wants_rest, context.seed)
        n_outputs = len(inputs.values) // len(inputs.leaves)
        self._check(n_outputs, inputs.n_classes)
        # Numeric labels go to the direct search, whose sums keep 51 bits of them.
        pooled = self._may_pool and inputs.wants_values
        idle = self._idle[context.threads if pooled else (n_outputs, inputs.n_classes)]
        try:
            grower = idle.pop()
        except IndexError:
            grower = self._new_grower(pooled, n_outputs, inputs.n_classes, context)
        grower.grow(inputs, context)
        model = self._harvest(grower.tree, target, inputs)
        idle.append(grower)
        return model, inputs.leaves

    def _check(self, n_outputs: int, n_classes: int) -> None:
        if self._learner.criterion == "entropy" and not n_classes:
            raise ek.SpecError('entropy needs one class per row; use "squared"', "criterion")
        if self._is_constrained and (n_outputs > 1 or n_classes > 2):
            raise ek.SpecError(
                "need one number or two classes to predict; remove them", "monotone_constraints"
            )

    def _new_grower(
        self, pooled: bool, n_outputs: int, n_classes: int, context: ek.Context
    ) -> Grower:
        useful = max(1, self._bins.codes.size // _CELLS_PER_THREAD)
        n_shards = min(context.threads, useful) if pooled else 1
        tree = new_sapling(self._bins, self._settings, self._constraints, n_shards)
        if not self._features.share.is_whole:
            return SharingGrower(tree, self._bins, self._features, context)
        if pooled:
            return PooledGrower(tree, self._bins, self._features, context)
        return DirectGrower(tree, self._bins, self._features, context, n_outputs, n_classes)

    def _harvest(self, tree: Sapling, target: ek.Target, inputs: Inputs) -> TreeModel:
        n_nodes = int(tree.progress["n_nodes"])
        # Bytes copy many times faster than records do.
        nodes = tree.nodes[:n_nodes].view(np.uint8).copy().view(tree.nodes.dtype)
        n_leaves = n_nodes // 2 + 1
        if not inputs.wants_values:
            values = _leaf_values(target, inputs.leaves, n_leaves)
        elif inputs.n_classes:  # the value is the share of the second class
            values = np.column_stack((1 - tree.leaf_values[:n_leaves], tree.leaf_values[:n_leaves]))
        else:
            values = tree.leaf_values[:n_leaves, None].copy()
        model = TreeModel(
            nodes=nodes,
            category_sets=_take_sets(tree, nodes),
            leaf_values=values,
            monotone=self._constraints.monotone if self._is_constrained else _UNCONSTRAINED,
        )
        return model.with_leaf_values(values) if self._is_constrained else model


def _refuse_oversized(learner: "Tree", features: ek.TrainingFeatures) -> None:
    n_rows = features.share.count(features.n_rows)
    if n_rows > MAX_SHARED_ROWS:
        raise ek.DataError(f"X has over {MAX_SHARED_ROWS:,} rows, a tree's limit; fit on a sample")
    if features.n_rows > MAX_ROWS:
        raise ek.DataError(
            f"X has over {MAX_ROWS:,} rows, a tree's limit in one process; "
            "fit on a sample, or divide them among more workers"
        )
    if n_rows > MAX_ROWS and (learner.min_samples_leaf > 1 or learner.min_samples_split > 2):
        raise ek.SpecError(
            f"can count {MAX_ROWS:,} rows at most; use min_child_weight instead of "
            "min_samples_leaf and min_samples_split",
            "learner",
        )
    if features.is_sparse and features.n_rows * len(features.columns) > MAX_SPARSE_CELLS:
        raise ek.DataError(
            f"X has {features.n_rows:,} rows by {len(features.columns):,} columns, but a tree "
            f"takes {MAX_SPARSE_CELLS:,} cells at most; drop rare columns, or fit `linear`"
        )


def _take_sets(tree: Sapling, nodes: ek.Array) -> ek.Array:
    """The levels that part from the missing values at each split on a category."""
    if not tree.sets.size:
        return _NO_SETS
    numbers = nodes["category_set"]
    splits = (numbers != NO_SET).nonzero()[0]
    numbers[splits] = np.arange(len(splits))
    sets: ek.Array = tree.sets[splits, nodes["missing_left"][splits]]
    return sets


def _leaf_values(target: ek.Target, leaves: ek.Integers, n_leaves: int) -> ek.Floats:
    """Each leaf's mean label or Newton step, from the floats themselves."""
    rows, weights = leaves.astype(np.intp), target.weights

    def sums(values: ek.Array) -> ek.Floats:
        weighted = np.atleast_2d(values.T if weights is None else values.T * weights)
        return np.column_stack([np.bincount(rows, column, n_leaves) for column in weighted])

    sizes: ek.Array = np.bincount(rows, weights, n_leaves)[:, None]
    if isinstance(target, ek.Objective):
        sizes = sizes if target.hessians is None else sums(target.hessians)
        return (target.penalty or ek.Penalty()).best_values(sums(target.gradients), sizes)
    labels = target.as_labels()
    if labels.n_classes and labels.y.ndim == 1:
        cells = np.bincount(rows * labels.width + labels.y, weights, n_leaves * labels.width)
        totals: ek.Array = cells.astype(np.float64, copy=False).reshape(n_leaves, -1)
    else:
        totals = sums(labels.y)
    totals /= np.where(sizes > 0, sizes, np.inf)
    return totals
