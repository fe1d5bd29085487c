"""A fitted tree."""

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Self, cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.kernels.primitives import as_int
from ensemblekit_plugins.trees.explaining import tree_explainer
from ensemblekit_plugins.trees.monotone import made_monotone
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET, NODE
from ensemblekit_plugins.trees.predicting import PackedTrees
from ensemblekit_plugins.trees.text import as_text, branches_of


@ek.fitted("tree_model")
class TreeModel(ek.LeafPredictor):
    """`nodes` has the dtype `NODE`. Bit `i` of a row of `category_sets` stands for level `i`.

    `monotone` is empty, or holds the direction that each column is constrained to.
    """

    nodes: ek.Array
    category_sets: ek.Array
    leaf_values: ek.Floats
    monotone: ek.Array

    def predict(self, features: ek.Features) -> ek.Floats:
        return self._packed.predict(features)

    @functools.cached_property
    def _packed(self) -> PackedTrees:
        return PackedTrees([self], [0], np.zeros(self.leaf_values.shape[1]))

    @classmethod
    def summed(
        cls, members: Sequence[ek.Predictor], first_columns: Sequence[int], start: ek.Floats
    ) -> Callable[[ek.Features], ek.Floats]:
        trees = cast(Sequence[TreeModel], members)
        widths = {tree.leaf_values.shape[1] for tree in trees}
        if len(widths) != 1:
            return super().summed(members, first_columns, start)
        if min(first_columns) < 0 or max(first_columns) + widths.pop() > len(start):
            raise ValueError("a tree adds to columns that the prediction does not have")
        return PackedTrees(trees, first_columns, start).predict

    def with_leaf_values(self, values: ek.Floats) -> Self:
        if len(values) != len(self.leaf_values):
            raise ek.PluginError(f"got {len(values)} values for {len(self.leaf_values)} leaves")
        if len(self.monotone):
            values = made_monotone(self.nodes, values, self.monotone)
        return type(self)(
            nodes=self.nodes,
            category_sets=self.category_sets,
            leaf_values=values,
            monotone=self.monotone,
        )

    def importances(self, n_columns: int) -> ek.Floats:
        """The gain of each column's splits."""
        columns, gains = self.nodes["column"], self.nodes["gain"]
        return np.bincount(columns + 1, gains, n_columns + 1)[1:].astype(np.float64)

    def explainer(self, owners: ek.Integers) -> ek.Explainer:
        return tree_explainer([self], [0], self.leaf_values.shape[1], owners)

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return as_text(self.branches(columns))

    def branches(self, columns: Sequence[ek.Column]) -> Iterator[ek.Branch]:
        return branches_of(self.nodes, self.category_sets, self.leaf_values, columns)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        for name, dtype, ndim in _ARRAYS:
            array = getattr(self, name)
            _require(array.dtype == dtype and array.ndim == ndim, f"{name} has the wrong type")
        _require(len(self.monotone) in (0, len(columns)), "monotone does not match the columns")
        _require(
            self.leaf_values.size and np.isfinite(self.leaf_values).all(), "a leaf has no value"
        )
        is_binary = len(self.nodes) == 2 * len(self.leaf_values) - 1
        _require(is_binary, "the nodes do not match the leaves")
        claims = np.zeros(len(self.nodes) + len(self.leaf_values), np.bool_)
        damaged = _first_damaged(self.nodes, len(columns), len(self.category_sets), claims)
        _require(damaged == len(self.nodes), f"node {damaged} does not fit into it")


@kernel
def _first_damaged(nodes: ek.Array, n_columns: int, n_sets: int, claims: ek.Array) -> int:
    """No leaf or pair of children may be claimed twice. As the counts match, all then are once."""
    for index in range(len(nodes)):
        node = nodes[index]
        if node.column == LEAF:
            claim, is_sound = len(nodes) + node.child, node.child >= 0
        else:
            claim = as_int(node.child)
            is_sound = (
                index < claim < len(nodes)
                and claim % 2 == 1
                and 0 <= node.column < n_columns
                and NO_SET <= node.category_set < n_sets
                and 0 <= node.missing_left <= 1
                and node.threshold == node.threshold
            )
        if not is_sound or claim >= len(claims) or claims[claim]:
            return index
        claims[claim] = True
    return len(nodes)


_ARRAYS = (
    ("nodes", NODE, 1),
    ("category_sets", np.uint8, 2),
    ("leaf_values", np.float64, 2),
    ("monotone", np.int8, 1),
)


def _require(holds: object, problem: str) -> None:
    if not holds:
        raise ValueError(f"a tree is damaged: {problem}")
