"""Second-order boosting with a penalty on the leaves."""

import ensemblekit as ek
from ensemblekit_plugins.boosting import GradientBoosting
from ensemblekit_plugins.trees import Tree


@ek.part("xgb")
class XGB(GradientBoosting):
    """Fits each member to a penalized second-order expansion of the loss."""

    learner: ek.Learner = ek.setting(default=Tree(max_depth=6), doc="What each member is.")
    reg_lambda: float = ek.setting(default=1.0, at_least=0, doc="The L2 penalty on leaf weights.")
    reg_alpha: float = ek.setting(default=0.0, at_least=0, doc="The L1 penalty on leaf weights.")
    gamma: float = ek.setting(
        default=0.0,
        at_least=0,
        doc="The cost of a leaf. The XGBoost library's gamma is twice this.",
    )
    min_child_weight: float = ek.setting(
        default=1.0, at_least=0, doc="The least sum of hessians on each side of a split."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.learner.uses("penalty"):
            return
        # The loop can apply L1 and L2 to any member, but has no say in a member's splits.
        for name in ("gamma", "min_child_weight"):
            if getattr(self, name) not in (0, self.settings()[name].default):
                raise ek.SpecError(
                    f"limits splits, which the learner {type(self.learner).__name__} makes without "
                    "a penalty; leave it out, or use a tree as the learner",
                    name,
                )

    def penalty(self) -> ek.Penalty:
        return ek.Penalty(
            reg_lambda=self.reg_lambda,
            reg_alpha=self.reg_alpha,
            gamma=self.gamma,
            min_child_weight=self.min_child_weight,
        )


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [XGB]
