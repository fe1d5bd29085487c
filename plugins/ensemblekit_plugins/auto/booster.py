"""The booster inside `auto`: xgb with leaves that lean on their parents, and cheap vector trees."""

import functools
from typing import Any, Self

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.auto.copies import changed
from ensemblekit_plugins.boosting.run import Run
from ensemblekit_plugins.boosting.step import Step
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.machinery.leaves import quick_leaf_sums
from ensemblekit_plugins.machinery.members import Trained
from ensemblekit_plugins.trees import Tree
from ensemblekit_plugins.trees.nodes import LEAF
from ensemblekit_plugins.xgb import XGB


@ek.part("smooth_boosting")
class SmoothBoosting(XGB):
    """xgb whose leaves shrink toward their parents. A vector tree splits on a random contrast."""

    learner: Tree = ek.setting(default=Tree(max_depth=6), doc="What each member is.")
    smoothing: float = ek.setting(
        default=10.0,
        at_least=0,
        doc="A node with this sum of hessians goes half way.",
    )
    random_share: float = ek.setting(
        default=0.0, at_least=0, at_most=1, doc="The share of trees that cut as extra trees do."
    )

    def new_run(self, *arguments: Any) -> SmoothRun:
        return SmoothRun(self, *arguments)


class SmoothRun(Run):
    _booster: SmoothBoosting

    @property
    def scores(self) -> ek.Floats:
        """Every row's scores so far, those of weight zero included."""
        return self._scores.training

    def _new_step(self, features: ek.TrainingFeatures) -> Step:
        plain = super()._new_step(features)
        fields = attrs.asdict(plain, recurse=False)
        return _SmoothStep(**fields, booster=self._booster)


@attrs.frozen(kw_only=True, eq=False)
class _SmoothStep(Step):
    learner: Tree
    penalty: ek.Penalty
    booster: SmoothBoosting

    def take(self, derivatives: ek.Objective, index: int, context: ek.Context) -> list[Trained]:
        share = self.booster.random_share
        is_random = int((index + 1) * share) > int(index * share)
        return Step.take(self._random if is_random else self, derivatives, index, context)

    @functools.cached_property
    def _random(self) -> Self:
        return attrs.evolve(self, learner=changed(self.learner, splitter="random"))

    def _for_column(self, derivatives: ek.Objective, column: int, context: ek.Context) -> Trained:
        if not self.is_newton:  # the loss searches for the leaves' values itself
            return super()._for_column(derivatives, column, context)
        return self._grown(self._asked(derivatives, derivatives.hessians), [derivatives], context)

    def _for_all_columns(self, derivatives: ek.Objective, context: ek.Context) -> Trained:
        """Splits part a random half of the scores from the rest, which is as quick as one."""
        if not self.is_newton:
            return super()._for_all_columns(derivatives, context)
        n_scores = self.scores.shape[1]
        signs = context.child(0).rng().permutation(self._signs)
        hessians = derivatives.hessians
        contrast = attrs.evolve(derivatives, gradients=_signed_sums(derivatives.gradients, signs))
        asked = self._asked(contrast, None if hessians is None else hessians.sum(axis=1))
        return self._grown(asked, [derivatives.column(it) for it in range(n_scores)], context)

    @functools.cached_property
    def _signs(self) -> ek.Floats:
        return np.resize([1.0, -1.0], self.scores.shape[1])

    def _grown(
        self, asked: ek.Objective, columns: list[ek.Objective], context: ek.Context
    ) -> Trained:
        tree, of_row = self.learner.grow(self.features, asked, context)
        count = len(tree.leaf_values)
        leaves = ek.Leaves(of_row=of_row, count=count, column=0, weights=asked.weights)
        values, scratch = np.empty((len(columns), count)), np.empty((len(tree.nodes), 3))
        reg_lambda = self.penalty.reg_lambda / len(columns)  # the splits' hessians were summed
        terms = (self.booster.smoothing, reg_lambda, self.penalty.reg_alpha, self.loss.max_step())
        for column, derivatives in enumerate(columns):
            sums = quick_leaf_sums(leaves, derivatives)
            _smooth(tree.nodes, *sums, terms, scratch, values[column])
        return self._shrunk(Trained(tree, tree.leaf_values, of_row), values.T.copy())


def _signed_sums(gradients: ek.Floats, signs: ek.Floats) -> ek.Floats:
    return np.asarray(np.einsum("ij,j->i", gradients, signs))  # BLAS's sums vary with its threads


@kernel
def _smooth(
    nodes: ek.Array,
    gradients: ek.Floats,
    hessians: ek.Floats,
    terms: tuple[float, float, float, float],
    scratch: ek.Floats,
    values: ek.Floats,
) -> None:
    """Newton steps from the root down, each with a penalty on leaving its parent's."""
    smoothing, reg_lambda, reg_alpha, limit = terms
    pulls, sizes, priors = scratch[:, 0], scratch[:, 1], scratch[:, 2]
    for node in range(len(nodes) - 1, -1, -1):
        child = nodes[node].child
        if nodes[node].column == LEAF:
            pulls[node], sizes[node] = -gradients[child], hessians[child]
        else:
            pulls[node] = pulls[child] + pulls[child + 1]
            sizes[node] = sizes[child] + sizes[child + 1]
    priors[0] = 0.0
    for node in range(len(nodes)):
        pull = pulls[node] - min(max(pulls[node], -reg_alpha), reg_alpha)
        stiffness = sizes[node] + smoothing + reg_lambda
        value = (pull + smoothing * priors[node]) / stiffness if stiffness > 0 else 0.0
        child = nodes[node].child
        if nodes[node].column == LEAF:
            values[child] = min(max(value, -limit), limit)
        else:
            priors[child] = priors[child + 1] = value
