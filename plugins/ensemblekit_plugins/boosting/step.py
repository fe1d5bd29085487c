"""The members of one round: fit each to the derivatives, settle how far it steps, shrink it."""

import functools
import math

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import Scaled
from ensemblekit_plugins.machinery.leaves import leaf_sums
from ensemblekit_plugins.machinery.members import Trained, train


@attrs.frozen(kw_only=True, eq=False)
class Step:
    """How a booster makes members. `scores` is the loop's own array, which a step only reads.

    A Newton step fits gradients and hessians, which settles the member's values. Otherwise the
    member is fitted to the gradients alone, and the loss then searches for the best values.
    """

    learner: ek.Learner
    loss: ek.Loss
    learning_rate: float
    penalty: ek.Penalty | None
    is_newton: bool
    has_vector_leaves: bool
    features: ek.TrainingFeatures
    y: ek.Array
    scores: ek.Floats

    @functools.cached_property
    def _owed(self) -> ek.Penalty | None:
        """The penalty, if the learner cannot heed it, so that it falls on the fitted member."""
        return None if self.learner.uses("penalty") else self.penalty

    def take(self, derivatives: ek.Objective, index: int, context: ek.Context) -> list[Trained]:
        """The members of round `index`, which together have a column for each score."""
        if self.scores.ndim == 1:
            return [self._for_column(derivatives, 0, context.child(index))]
        if self.has_vector_leaves:
            return [self._for_all_columns(derivatives, context.child(index))]
        columns = range(self.scores.shape[1])
        side_by_side = len(columns) >= context.threads and self.features.share.is_whole

        def fit(column: int) -> Trained:
            place = context.child(index * len(columns) + column, 1 if side_by_side else None)
            return self._for_column(derivatives.column(column), column, place)

        return context.map(fit, columns) if side_by_side else [fit(column) for column in columns]

    def _for_column(self, derivatives: ek.Objective, column: int, context: ek.Context) -> Trained:
        asked = self._asked(derivatives, derivatives.hessians if self.is_newton else None)
        member = train(self.learner, self.features, asked, context)
        if member.answers.shape[1] != 1:
            raise ek.SpecError(
                f"predicts {member.answers.shape[1]} columns, but a booster's member must "
                "predict one; choose a plain regression learner",
                "learner",
            )
        # With unit hessians the loss is the very squared error that the member has minimized.
        search = derivatives if not self.is_newton and derivatives.hessians is not None else None
        if not isinstance(self.learner, ek.LeafLearner):
            return self._rescale(member, column, asked, search)
        values = member.answers
        if search or self._owed:
            leaves = self._leaves(member.leaves, len(values), column, asked)
            if search:
                values = self.loss.line_search(self.y, self.scores, leaves, search)[:, None]
            if self._owed:
                values = penalized(values, leaf_sums(leaves, asked)[1][:, None], self._owed)
        return self._shrunk(member, values)

    def _for_all_columns(self, derivatives: ek.Objective, context: ek.Context) -> Trained:
        """The splits are chosen under one hessian a row, and each score's values under its own."""
        hessians = derivatives.hessians if self.is_newton else None
        asked = self._asked(derivatives, None if hessians is None else hessians.mean(axis=1))
        member = train(self.learner, self.features, asked, context)

        def best_values(column: int) -> ek.Floats:
            own = derivatives.column(column)
            leaves = self._leaves(member.leaves, len(member.answers), column, own)
            if self.is_newton or own.hessians is None:
                return (self.penalty or ek.Penalty()).best_values(*leaf_sums(leaves, own))
            return self.loss.line_search(self.y, self.scores, leaves, own)

        columns = range(self.scores.shape[1])
        return self._shrunk(member, np.column_stack(context.map(best_values, columns)))

    def _leaves(self, of_row: ek.Integers, count: int, column: int, rows: ek.Target) -> ek.Leaves:
        weights, share = rows.weights, self.features.share
        return ek.Leaves(of_row=of_row, count=count, column=column, weights=weights, share=share)

    def _asked(self, derivatives: ek.Objective, hessians: ek.Floats | None) -> ek.Objective:
        return ek.Objective(
            gradients=derivatives.gradients,
            hessians=hessians,
            penalty=None if self._owed else self.penalty,
            weights=derivatives.weights,
            repeats=derivatives.repeats,
            groups=derivatives.groups,
        )

    def _shrunk(self, member: Trained, values: ek.Floats) -> Trained:
        assert isinstance(member.predictor, ek.LeafPredictor)
        values = values * self.learning_rate
        limit = self.loss.max_step()
        if not np.abs(values).max() < limit:
            values = self._finite(values.clip(-limit, limit))
        shrunk = member.predictor.with_leaf_values(values)
        return Trained(shrunk, shrunk.leaf_values, member.leaves)

    def _rescale(
        self, member: Trained, column: int, asked: ek.Objective, search: ek.Objective | None
    ) -> Trained:
        """A member without leaves is treated as one leaf, whose value is the member's size."""
        direction, factor = self._finite(member.answers[:, 0]), 1.0
        if search:
            whole = self._leaves(np.zeros_like(member.leaves), 1, column, asked)
            factor = self.loss.step_length(self.y, self.scores, whole, direction, search)
        if self._owed:
            hessians = asked.row_weights() * (1.0 if asked.hessians is None else asked.hessians)
            total = hessians.sum()
            size = np.sqrt((hessians * np.square(factor * direction)).sum() / (total or 1.0))
            factor *= float(penalized(size, np.asarray(total), self._owed) / size) if size else 0.0
        limit = self.loss.max_step()
        scaled = Scaled(
            member=member.predictor,
            factor=factor * self.learning_rate,
            limit=limit if math.isfinite(limit) else None,
        )
        return Trained(scaled, scaled.scale(member.answers), member.leaves)

    def _finite(self, values: ek.Floats) -> ek.Floats:
        if not np.isfinite(values).all():
            raise ek.DataError(
                "boosting diverged: a member's values are not finite; lower learning_rate, or "
                f"check that the loss {type(self.loss).__name__} suits the target"
            )
        return values


def penalized(values: ek.Floats, hessian_sums: ek.Floats, penalty: ek.Penalty) -> ek.Floats:
    """Where L1 and L2 move leaf values that are the best without them."""
    return penalty.best_values(-values * hessian_sums, hessian_sums)
