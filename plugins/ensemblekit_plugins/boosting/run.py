"""One fit of a booster: its members so far, the scores that they add up to, and its next round."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.boosting.scores import Scores
from ensemblekit_plugins.boosting.sharing import summary_of
from ensemblekit_plugins.boosting.step import Step
from ensemblekit_plugins.machinery.members import Trained, draw
from ensemblekit_plugins.machinery.stopping import Monitor

if TYPE_CHECKING:
    from ensemblekit_plugins.boosting.loop import Booster


class Run:
    """A round's random choices depend only on its number, so a run can be taken up at any round."""

    def __init__(
        self,
        booster: "Booster",
        loss: ek.Loss,
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        monitor: Monitor | None,
        context: ek.Context,
    ) -> None:
        summary = summary_of(labels)
        loss.check(summary if summary.n_rows == labels.share.count(labels.n_rows) else labels)
        earlier = _earlier_model(context, loss)
        loss = earlier.loss if earlier else loss.settled(summary)
        self._booster, self._loss, self._labels = booster, loss, labels
        self._monitor, self._context, self._stream = monitor, context, context.streams()
        self._start = earlier.start if earlier else loss.start(summary)
        self._scores = Scores(self._start, features, labels, monitor, context)
        scores = self._scores.training
        self._gradients, self._hessians = np.empty_like(scores), np.empty_like(scores)
        self._step = self._new_step(features)
        self._rounds: list[Sequence[ek.Predictor]] = [*earlier.rounds] if earlier else []
        self._n_earlier = len(self._rounds)
        self._training_losses: list[float] = []
        if earlier:
            self._scores.shift(self._scores.sum_of(self._rounds), 1.0)
            if monitor:
                monitor.best = self._validation(monitor)

    @property
    def done(self) -> int:
        """How many rounds this fit has added."""
        return len(self._rounds) - self._n_earlier

    def boost(self) -> None:
        """One round: differentiate, sample, fit, update."""
        index, sampler = len(self._rounds), self._booster.sampler
        objective = self._differentiate()
        if sampler:
            objective = draw(sampler, self._labels, objective, self._stream(index))
        self._add(self._step.take(objective, index, self._context))

    def _differentiate(self) -> ek.Objective:
        labels, gradients, buffer = self._labels, self._gradients, self._hessians
        scores, damping = self._scores.training, self._loss.newton_damping()
        hessians = self._loss.differentiate(labels, scores, gradients, buffer, self._context)
        if damping != 1 and self._step.is_newton:
            hessians = np.multiply(1 if hessians is None else hessians, damping, buffer)
        return ek.Objective(
            gradients=gradients,
            hessians=hessians,
            weights=labels.weights,
            repeats=labels.repeats,
            groups=labels.groups,
        )

    def _add(self, members: Sequence[Trained]) -> None:
        self._scores.add(members)
        self._rounds.append([member.predictor for member in members])

    def measure(self) -> float | None:
        """Record how the last round did. The training loss is returned, if it was asked for."""
        if self._monitor:
            self._monitor.record(self._validation(self._monitor))
        if not self._booster.record_training_loss:
            return None
        self._training_losses.append(self._loss.mean(self._labels, self._scores.training))
        return self._training_losses[-1]

    def _validation(self, monitor: Monitor) -> float:
        scores = self._scores.validation()
        if not monitor.metric:
            return self._loss.mean(monitor.labels, scores)
        return monitor.measure(self._loss.inverse_link(scores.reshape(len(scores), -1).copy()))

    def model(self) -> Boosted:
        """The booster as it stood after its best round, or else its last."""
        findings = self._monitor.findings() if self._monitor else {}
        if self._training_losses:
            findings["training_history"] = np.array(self._training_losses)
        rounds = self._as_after(self._n_earlier + findings.get("best_round", self.done))
        return Boosted(
            members=tuple(member for members in rounds for member in members),
            start=self._start,
            loss=self._loss,
            has_offset=self._labels.offset is not None,
            findings=findings,
        )

    def _as_after(self, n_rounds: int) -> Sequence[Sequence[ek.Predictor]]:
        return self._rounds[:n_rounds]

    def state(self) -> dict[str, Any]:
        """What `restore` needs. A share's scores are left out, as they suit no other share."""
        return {
            "rounds": self._rounds[self._n_earlier :],
            "scores": self._scores.matrices if self._labels.share.is_whole else None,
            "validation": np.array(self._monitor.history if self._monitor else []),
            "training_losses": np.array(self._training_losses),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self._rounds += state["rounds"]
        self._training_losses = state["training_losses"].tolist()
        if state["scores"] is None:
            self._scores.replay(state["rounds"])
        else:
            for matrix, saved in zip(self._scores.matrices, state["scores"], strict=True):
                matrix[:] = saved
        if self._monitor:
            for value in state["validation"].tolist():
                self._monitor.record(value)

    def _new_step(self, features: ek.TrainingFeatures) -> Step:
        """The derivatives at the starting scores show whether hessians can guide this fit."""
        booster, loss, scores = self._booster, self._loss, self._scores.training
        gradients, penalty = self._gradients, booster.penalty()
        hessians = loss.differentiate(
            self._labels, scores, gradients, self._hessians, self._context
        )
        if not (np.isfinite(gradients).all() and (hessians is None or np.isfinite(hessians).all())):
            raise ek.DataError(
                f"the loss {type(loss).__name__} has derivatives that are not finite at its "
                "starting score; check that it suits the target"
            )
        is_smooth = hessians is None or loss.is_smooth(hessians)
        return Step(
            learner=booster.learner,
            loss=loss,
            learning_rate=booster.learning_rate,
            penalty=penalty,
            is_newton=bool(penalty) and self._labels.share.combine(is_smooth, min),
            has_vector_leaves=booster.multi_strategy == "multi_output_tree",
            features=features,
            y=self._labels.y,
            scores=scores,
        )


def _earlier_model(context: ek.Context, loss: ek.Loss) -> Boosted | None:
    earlier = context.earlier
    if not isinstance(earlier, Boosted | None):
        raise ek.SpecError("is no booster, so it has no scores to add to; fit anew", "init_model")
    # The earlier loss also has the settings that it settled from its own data.
    if earlier and (
        type(earlier.loss) is not type(loss)
        or earlier.loss.to_table() | loss.to_table() != earlier.loss.to_table()
    ):
        raise ek.SpecError(
            f"was fitted with the loss {earlier.loss}, not {loss}; use the same", "init_model"
        )
    return earlier
