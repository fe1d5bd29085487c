"""The first-order boosters."""

import ensemblekit as ek
from ensemblekit_plugins.boosting.loop import Booster
from ensemblekit_plugins.losses import Softmax, Squared, default_loss
from ensemblekit_plugins.machinery.compatibility import require_order, task_of


@ek.part("residual_boosting")
class ResidualBoosting(Booster):
    """Starts from the mean, and fits each member to what is left over. For numbers only."""

    def implied_task(self) -> ek.Task:
        task_of(Squared(), self.sampler)
        return "regression"

    def loss_for(self, labels: ek.Labels) -> ek.Loss:
        if labels.task != "regression":
            raise ek.DataError("residual_boosting fits numbers; for classes use gradient_boosting")
        return Squared()


@ek.part("gradient_boosting")
class GradientBoosting(Booster):
    """Fits each member to the negative gradient of any loss, then line-searches its leaves."""

    loss: ek.Loss | None = ek.setting(
        default=None, doc="Omitted: squared, logistic or softmax, by the task."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.loss:
            require_order(self.learner, self.loss)
        if isinstance(self.loss, Softmax) and self.loss != Softmax() and not self.penalty():
            raise ek.SpecError(
                'is for second-order steps; leave it out, or use type = "xgb"',
                "loss.hessian_factor",
            )

    def implied_task(self) -> ek.Task | None:
        return task_of(self.loss, self.sampler)

    def implied_loss(self) -> ek.Loss | None:
        return self.loss

    def uses(self, extra: ek.Extra) -> bool:
        return super().uses(extra) or bool(self.loss and self.loss.uses(extra))

    def loss_for(self, labels: ek.Labels) -> ek.Loss:
        loss = self.loss or default_loss(labels)
        require_order(self.learner, loss)
        return loss
