"""The contract of a loss."""

import numpy as np

from ensemblekit.arrays import Floats
from ensemblekit.loss import Loss
from ensemblekit.protocols import Learner
from ensemblekit.targets import Labels
from ensemblekit.testing.examples import N_ROWS, accepted, examples
from ensemblekit.testing.shared import check_model, check_spec, fit_example, require

_NUDGE = 1e-6


def check_loss(loss: Loss) -> None:
    """Derivatives against finite differences, the start, the link, and a booster that uses it."""
    check_spec(loss, Loss)
    for labels, _ in accepted(loss, examples(loss.task, loss.uses("groups")), loss.check):
        settled = loss.settled(labels)
        start = settled.start(labels)
        require(np.shape(start) == (loss.n_scores(labels),), loss, "start must give each score")
        scores = labels.scores_from(start)
        scores += np.random.default_rng(0).normal(0, 0.5, scores.shape)
        if not loss.uses("groups"):  # otherwise a row has no loss of its own to differentiate
            _check_rows(settled, labels, scores)
            _check_derivatives(settled, labels, scores)
            _check_start(settled, labels, start)
        _check_link(settled, labels, scores.reshape(N_ROWS, -1))
        for booster in ("gradient_boosting", "xgb"):
            _check_boosting(loss, labels, booster, settled.mean(labels, labels.scores_from(start)))


def _check_rows(loss: Loss, labels: Labels, scores: Floats) -> None:
    y, given = labels.y.copy(), scores.copy(order="F")
    values, (gradients, hessians) = loss.value(y, given), loss.derivatives(y, given)
    is_intact = np.array_equal(y, labels.y) and np.array_equal(given, scores)
    require(is_intact, loss, "value and derivatives must not change their arguments")
    require(np.shape(values) in (scores.shape, (N_ROWS,)), loss, "value must give each row's loss")
    is_shaped = np.shape(gradients) == scores.shape and np.shape(hessians) in (scores.shape, ())
    require(is_shaped, loss, "the derivatives must be shaped like the scores")
    require(
        np.allclose(loss.derivatives(y[:7], given[:7])[0], gradients[:7]),
        loss,
        "a row's derivatives must not depend on other rows, as rows come in blocks",
    )


def _check_derivatives(loss: Loss, labels: Labels, scores: Floats) -> None:
    def matrices(at: Floats) -> list[Floats]:
        arrays = loss.value(labels.y, at), *np.broadcast_arrays(*loss.derivatives(labels.y, at))
        return [array.reshape(N_ROWS, -1) for array in arrays]

    _, gradients, hessians = matrices(scores)
    for column, nudge in enumerate(np.eye(gradients.shape[1]) * _NUDGE):
        pairs = zip(matrices(scores + nudge), matrices(scores - nudge), strict=True)
        slopes, bends, _ = ((up - down) / (2 * _NUDGE) for up, down in pairs)
        _require_close(loss, "gradient", gradients[:, column], slopes.sum(axis=1))
        _require_close(loss, "hessian", hessians[:, column], bends[:, column])


def _require_close(loss: Loss, name: str, stated: Floats, measured: Floats) -> None:
    agree = np.isclose(stated, measured, rtol=1e-4, atol=1e-6 * np.abs(measured).max())
    row = agree.argmin()
    problem = f"its {name} is {stated[row]:.6g} where finite differences give {measured[row]:.6g}"
    require(agree.all(), loss, problem)


def _check_start(loss: Loss, labels: Labels, start: Floats) -> None:
    """Near the best is enough: the rounds will do the rest."""
    moves = np.vstack([np.eye(len(start)), -np.eye(len(start))]) / 2
    here, *nearby = (loss.mean(labels, labels.scores_from(start + move)) for move in (0, *moves))
    require(
        here <= min(nearby) + 1e-9 * abs(here), loss, "start must give the best constant scores"
    )


def _check_link(loss: Loss, labels: Labels, scores: Floats) -> None:
    predictions, width = loss.inverse_link(scores.copy()), len(loss.outputs()) or labels.width
    require(predictions.shape == (N_ROWS, width), loss, f"inverse_link must give {width} columns")
    if labels.n_classes:
        are_shares = predictions.min() >= 0 and np.allclose(predictions.sum(axis=1), 1)
        require(are_shares, loss, "inverse_link must give probabilities that add up to one")
    if loss.keeps_order and (labels.n_classes or 0) <= 2:
        rises = loss.inverse_link(scores + np.random.default_rng(0).random(scores.shape))
        require(
            (rises >= predictions)[:, -1 if labels.n_classes else slice(None)].all(),
            loss,
            "higher scores gave a lower prediction; set keeps_order = False",
        )


def _check_boosting(loss: Loss, labels: Labels, booster: str, at_start: float) -> None:
    settings = {"loss": loss, "n_estimators": 5, "record_training_loss": True}
    learner = Learner.from_spec({"type": booster, **settings})
    history = fit_example(learner, labels).facts["training_history"]
    require(history[-1] < at_start, loss, f"five rounds of {booster} must lower it")
    check_model(loss, learner, labels)
