"""The `tree` learner."""

from typing import Literal

import ensemblekit as ek
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nursery import Nursery


@ek.part("tree")
class Tree(ek.LeafLearner):
    """A CART tree, with learned directions for missing values and native splits on categories."""

    max_depth: int | None = ek.setting(
        default=None, at_least=1, doc="The most splits above a leaf. Omitted: no limit."
    )
    max_leaves: int | None = ek.setting(
        default=None, at_least=2, doc="Grow best-first up to this many leaves. Omitted: no limit."
    )
    min_samples_leaf: int = ek.setting(
        default=1, at_least=1, doc="The fewest rows in a leaf. Weights count as repeats."
    )
    min_samples_split: int = ek.setting(
        default=2, at_least=2, doc="The fewest rows in a node that is split."
    )
    max_features: int | float | Literal["sqrt", "log2", "auto"] | None = ek.setting(
        default=None,
        above=0,
        doc="Columns tried at each node, of those that vary there: a count, a fraction or a rule. "
        '"auto" is "sqrt" for classes and 0.8 for numbers. Omitted: all.',
    )
    colsample_bytree: float = ek.setting(
        default=1.0, above=0, at_most=1, doc="The fraction of the columns drawn for each tree."
    )
    max_bins: int = ek.setting(
        default=255, at_least=2, at_most=65535, doc="The most bins, or category levels, per column."
    )
    splitter: Literal["best", "random"] = ek.setting(
        default="best", doc="Take each column's best cut, or one at random as extra trees do."
    )
    criterion: Literal["squared", "entropy"] = ek.setting(
        default="squared", doc="Squared error, which on classes is Gini; or entropy, for classes."
    )
    category_penalty: float = ek.setting(
        default=1.0,
        at_least=0,
        doc="The handicap of a category with many levels, in gains that noise would bring it.",
    )
    monotone_constraints: dict[str, Literal[-1, 0, 1]] | None = ek.setting(
        default=None, doc="By column name: 1 if the prediction may only rise, -1 only fall."
    )
    interaction_constraints: tuple[tuple[str, ...], ...] | None = ek.setting(
        default=None,
        doc="Groups of columns that may share a branch. Columns not named form one more group.",
    )

    def __attrs_post_init__(self) -> None:
        if isinstance(self.max_features, float) and self.max_features > 1:
            raise ek.SpecError(
                f"a fraction must be at most 1, but is {self.max_features}; "
                "write a count without a decimal point",
                "max_features",
            )
        if self.criterion == "entropy" and self.monotone_constraints:
            raise ek.SpecError('cannot keep monotone_constraints; use "squared"', "criterion")

    def implied_task(self) -> ek.Task | None:
        return "classification" if self.criterion == "entropy" else None

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "penalty"

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> TreeModel:
        return self._nursery(features, target, context).grow(target, context, wants_rest=False)[0]

    def grow(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> tuple[TreeModel, ek.Integers]:
        return self._nursery(features, target, context).grow(target, context, wants_rest=True)

    def _nursery(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> Nursery:
        for_classes = isinstance(target, ek.Labels) and target.n_classes is not None
        # Keyed by identity, which is quick; the nursery keeps this learner alive.
        key = (Nursery, id(self), for_classes)
        return features.shared(key, lambda: Nursery(self, features, for_classes, context))
