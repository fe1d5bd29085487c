"""The combinations of parts that cannot work. Ensembles refuse them at construction."""

import itertools

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery.class_weights import ClassWeighted
from ensemblekit_plugins.trees import Tree


def task_of(*parts: ek.Learner | ek.Loss | ek.Sampler | ek.Combiner | None) -> ek.Task | None:
    """The task that an ensemble's parts imply. Parts that disagree are refused."""
    implied = [(part.kind, task) for part in filter(None, parts) if (task := _task_of(part))]
    for (earlier, its_task), (kind, task) in itertools.pairwise(implied):
        if task != its_task:
            raise ek.SpecError(
                f"is for {task}, but the {earlier} is for {its_task}; change one of them", kind
            )
    return implied[0][1] if implied else None


def _task_of(part: ek.Learner | ek.Loss | ek.Sampler | ek.Combiner) -> ek.Task | None:
    if isinstance(part, ClassWeighted) and part.class_weight:
        return "classification"
    return part.implied_task() if isinstance(part, ek.Learner) else part.task


def require_estimates(learner: ek.Learner) -> None:
    """For an ensemble that compares its members' predictions with their target."""
    if (loss := learner.implied_loss()) and loss.outputs():
        raise ek.SpecError(
            f"predicts {', '.join(loss.outputs())}, but this ensemble needs estimates of the "
            "target; change its loss, or combine such members by bagging",
            "learner",
        )


def require_boostable(learner: ek.Learner) -> None:
    if task_of(learner) == "classification":
        raise ek.SpecError(
            "is set up for classes, but a booster's members fit numbers whatever the task; "
            "leave out its loss, sampler, combiner or class_weight",
            "learner",
        )
    require_estimates(learner)
    if any(not _fits_any_sign(part) for part in learner.parts() if isinstance(part, ek.Loss)):
        raise ek.SpecError(
            "predicts only positive numbers, but a booster's members fit gradients of either "
            "sign; move its loss to the outer booster",
            "learner",
        )


def _fits_any_sign(loss: ek.Loss) -> bool:
    try:
        loss.check(ek.Labels(y=np.array([-2.0, 2.0])))
    except ek.DataError:
        return False
    return not loss.uses("exposure")


def is_monotone(learner: ek.Learner) -> bool:
    trees = (part for part in learner.parts() if isinstance(part, Tree))
    return any(any((tree.monotone_constraints or {}).values()) for tree in trees)


def require_order(learner: ek.Learner, loss: ek.Loss) -> None:
    if not loss.keeps_order and is_monotone(learner):
        raise ek.SpecError(
            f"cannot hold under the loss {type(loss).__name__}, where one prediction falls as "
            'another rises; remove them, or fit two classes with loss = "logistic"',
            "learner.monotone_constraints",
        )
