"""The one loop behind residual_boosting, gradient_boosting and xgb."""

from collections.abc import Iterator

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.boosting.step import Step
from ensemblekit_plugins.leaves import add_leaf_values
from ensemblekit_plugins.members import Constant, Trained, draw
from ensemblekit_plugins.stopping import Monitor, Sequential
from ensemblekit_plugins.trees import Tree

_ROWS_PER_TASK = 2**17  # adding is so quick that a smaller task costs more to hand out than to do


@ek.part()
class Booster(Sequential):
    """Adds members to a score. A subclass chooses the loss, and a penalty to take Newton steps."""

    learner: ek.Learner = ek.setting(default=Tree(max_depth=3), doc="What each member is.")
    learning_rate: float = ek.setting(default=0.1, above=0, doc="Shrinks each member's step.")
    sampler: ek.Sampler | None = ek.setting(
        default=None, doc="Which rows each round sees. Omitted: all."
    )
    record_training_loss: bool = ek.setting(
        default=False, doc="Keep each round's training loss in the model's facts."
    )

    def loss_for(self, labels: ek.Labels) -> ek.Loss:
        raise NotImplementedError

    def penalty(self) -> ek.Penalty | None:
        return None

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.learner.implied_task() == "classification":
            raise ek.SpecError(
                "is set up for classes, but a booster's members fit numbers whatever the task; "
                "leave out its loss or combiner",
                "learner",
            )

    def uses(self, extra: ek.Extra) -> bool:
        if extra == "groups":
            inner = self.learner.uses(extra) or bool(self.sampler and self.sampler.uses(extra))
            return inner or super().uses(extra)
        return extra in ("offset", "validation")

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels, monitor = self.set_aside(target.as_labels(), context)
        loss = self.loss_for(labels)
        if labels.n_classes == 1 and loss.task == "classification":
            return Constant.prior(labels)
        loss.check(labels)
        start = loss.start(labels)
        scores = labels.scores_from(start)
        validation = monitor and _Validation(monitor, loss, self.metric, start)
        members: list[ek.Predictor] = []
        training_losses = []
        for added in self._rounds(features, labels, loss, scores, context):
            members += [member.predictor for member in added]
            if self.record_training_loss:
                training_losses.append(loss.mean(labels, scores))
            if validation and validation.says_stop(added, context):
                break
        findings = monitor.findings() if monitor else {}
        if training_losses:
            findings["training_history"] = np.array(training_losses)
        return Boosted(
            members=tuple(members[: monitor.best_round * len(start) if monitor else None]),
            start=start,
            loss=loss,
            has_offset=labels.offset is not None,
            findings=findings,
        )

    def _rounds(
        self,
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        loss: ek.Loss,
        scores: ek.Floats,
        context: ek.Context,
    ) -> Iterator[list[Trained]]:
        """Differentiate, sample, fit, update: each round's members, once `scores` includes them."""
        gradients, hessian_buffer = np.empty_like(scores), np.empty_like(scores)
        rng, penalty, damping = context.rng(), self.penalty(), loss.newton_damping()
        for index in context.rounds(self.n_estimators):
            hessians = loss.differentiate(labels, scores, gradients, hessian_buffer, context)
            if index == 0:
                _require_finite(loss, gradients, hessians)
                step = Step(
                    learner=self.learner,
                    loss=loss,
                    learning_rate=self.learning_rate,
                    penalty=penalty,
                    is_newton=bool(penalty) and (hessians is None or loss.is_smooth(hessians)),
                    features=features,
                    y=labels.y,
                    scores=scores,
                )
            if step.is_newton and damping != 1:
                hessians = np.multiply(1 if hessians is None else hessians, damping, hessian_buffer)
            objective = ek.Objective(
                gradients=gradients,
                hessians=hessians,
                weights=labels.weights,
                repeats=labels.repeats,
                groups=labels.groups,
            )
            if self.sampler:
                objective = draw(self.sampler, labels, objective, rng)
            yield _advance(step, objective, index, context)


def _advance(step: Step, objective: ek.Objective, index: int, context: ek.Context) -> list[Trained]:
    """Fit one member per score, all from the same scores, and then add them in."""
    if step.scores.ndim == 1:
        member = step.take(objective, 0, context.child(index))
        _add(step.scores, member, context)
        return [member]
    columns = range(step.scores.shape[1])
    side_by_side = len(columns) >= context.threads

    def fit(column: int) -> Trained:
        place = context.child(index * len(columns) + column, 1 if side_by_side else None)
        return step.take(objective.column(column), column, place)

    members = context.map(fit, columns) if side_by_side else [fit(column) for column in columns]
    for column, member in enumerate(members):
        _add(step.scores[:, column], member, context)
    return members


def _add(scores: ek.Floats, member: Trained, context: ek.Context) -> None:
    _, values, leaves = member
    if context.threads == 1 or len(scores) <= 2 * _ROWS_PER_TASK:
        add_leaf_values(scores, leaves, values)
    else:
        context.map_rows(
            lambda rows: add_leaf_values(scores[rows], leaves[rows], values),
            len(scores),
            _ROWS_PER_TASK,
        )


def _require_finite(loss: ek.Loss, gradients: ek.Floats, hessians: ek.Floats | None) -> None:
    if not (np.isfinite(gradients).all() and (hessians is None or np.isfinite(hessians).all())):
        raise ek.DataError(
            f"the loss {type(loss).__name__} has derivatives that are not finite at its starting "
            "score; check that it suits the target"
        )


class _Validation:
    """The scores of the validation rows, kept in step with the training rows'."""

    def __init__(
        self, monitor: Monitor, loss: ek.Loss, metric: str | None, start: ek.Floats
    ) -> None:
        self._monitor, self._loss, self._metric = monitor, loss, metric
        self._scores = monitor.labels.scores_from(start)

    def says_stop(self, added: list[Trained], context: ek.Context) -> bool:
        monitor, matrix = self._monitor, self._scores.reshape(len(self._scores), -1)
        for column, member in enumerate(added):
            matrix[:, column] += monitor.answers(member, context)[:, 0]
        if self._metric:
            monitor.record_metric(self._metric, self._loss.inverse_link(matrix.copy()))
        else:
            monitor.record(self._loss.mean(monitor.labels, self._scores))
        return monitor.is_out_of_patience
