"""The one loop behind residual_boosting, gradient_boosting and xgb."""

from typing import Any, ClassVar, Literal

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.run import Run
from ensemblekit_plugins.boosting.sharing import refuse_indivisible
from ensemblekit_plugins.machinery.compatibility import is_monotone, require_boostable
from ensemblekit_plugins.machinery.members import Constant
from ensemblekit_plugins.machinery.stopping import Sequential
from ensemblekit_plugins.trees import Tree


@ek.part()
class Booster(Sequential):
    """Adds members to a score. A subclass chooses the loss, and a penalty to take Newton steps."""

    can_resume: ClassVar[bool] = True

    learner: ek.Learner = ek.setting(default=Tree(max_depth=3), doc="What each member is.")
    learning_rate: float = ek.setting(default=0.1, above=0, doc="Shrinks each member's step.")
    sampler: ek.Sampler | None = ek.setting(
        default=None, doc="Which rows each round sees. Omitted: all."
    )
    multi_strategy: Literal["one_output_per_tree", "multi_output_tree"] = ek.setting(
        default="one_output_per_tree",
        doc="With many classes or outputs: a member for each, or one with a vector in each leaf.",
    )
    record_training_loss: bool = ek.setting(
        default=False, doc="Keep each round's training loss in the model's facts."
    )

    def loss_for(self, labels: ek.Labels) -> ek.Loss:
        raise NotImplementedError

    def penalty(self) -> ek.Penalty | None:
        return None

    @ek.heeds_share
    def new_run(self, *arguments: Any) -> Run:
        """A variant of boosting overrides this to change what a round does."""
        return Run(self, *arguments)

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        require_boostable(self.learner)
        has_leaves = isinstance(self.learner, ek.LeafLearner)
        if self.multi_strategy == "multi_output_tree" and not has_leaves:
            raise ek.SpecError(
                f"needs leaves, which the learner {type(self.learner).__name__} does not have; "
                "leave it out, or use a tree",
                "multi_strategy",
            )
        if self.multi_strategy == "multi_output_tree" and is_monotone(self.learner):
            raise ek.SpecError(
                "cannot keep monotone_constraints; leave it out, for a tree per output",
                "multi_strategy",
            )

    def uses(self, extra: ek.Extra) -> bool:
        if extra == "groups":
            inner = self.learner.uses(extra) or bool(self.sampler and self.sampler.uses(extra))
            return inner or super().uses(extra)
        return extra in ("offset", "validation")

    def check_shared(self) -> None:
        refuse_indivisible(self)

    @ek.heeds_share
    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels, monitor = self.set_aside(features, target.as_labels(), context)
        loss = self.loss_for(labels)
        if labels.n_classes == 1 and loss.task == "classification":
            return Constant(answer=np.ones(1))
        run, checkpoint = self.new_run(loss, features, labels, monitor, context), context.checkpoint
        if checkpoint and (state := checkpoint.load()):
            run.restore(state)
        if monitor and monitor.is_out_of_patience:  # the checkpoint is of a finished fit
            return run.model()
        for _ in context.rounds(self.n_estimators, run.done):
            run.boost()
            if not features.share.is_whole:  # its trees have their bins by now
                features.forget_values()
            training_loss = run.measure()
            if checkpoint and checkpoint.is_due:
                checkpoint.save(run.state())
            if self.should_stop(run.done, monitor, context, training_loss):
                break
        if checkpoint:
            checkpoint.save(run.state())
        return run.model()
