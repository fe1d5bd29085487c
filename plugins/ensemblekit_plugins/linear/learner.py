"""Ridge regression for numbers, and logistic regression for classes."""

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.linear.blas import single_threaded
from ensemblekit_plugins.linear.block import Block
from ensemblekit_plugins.linear.design import Design
from ensemblekit_plugins.losses import default_loss
from ensemblekit_plugins.machinery.members import Constant
from ensemblekit_plugins.machinery.minimizing import minimize, total_loss


@ek.part("linear")
class Linear(ek.Learner):
    """A weight for each standardized number, for each level of a category and for being missing."""

    alpha: float = ek.setting(
        default=1.0, above=0, doc="The L2 penalty on those weights. The intercept has none."
    )

    @single_threaded()
    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels = attrs.evolve(target.as_labels(), offset=None)
        if labels.n_classes == 1:
            return Constant.prior(labels)
        if not labels.row_weights().any():  # a booster that is certain of every row
            return Constant(answer=np.zeros(labels.width))
        design, loss = features.shared(Design, lambda: Design(features)), default_loss(labels)
        start = loss.start(labels)
        penalties = np.full(design.n_terms, self.alpha)
        penalties[0] = 0.0

        parts = [labels.take(rows) for rows in design.rows]

        def cost(weights: ek.Floats) -> tuple[float, ek.Floats]:
            values = np.empty(len(parts))

            def gradient_of(block: Block, at: int) -> ek.Floats:
                values[at], slopes = total_loss(loss, parts[at], start + block.times(weights))
                return block.transposed_times(slopes)

            gradient, pull = design.summed(gradient_of, context), penalties[:, None] * weights
            return values.sum() + (pull * weights).sum() / 2, gradient + pull

        curvatures = labels.row_weights() * (0.25 / len(start) if labels.n_classes else 1.0)
        scale = design.inverse_curvature(curvatures, penalties, context)
        weights = minimize(cost, np.zeros((design.n_terms, len(start))), scale, context)
        return design.model(weights, start, loss)
