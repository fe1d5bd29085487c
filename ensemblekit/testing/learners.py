"""The contract of a learner."""

import attrs
import numpy as np

from ensemblekit.arrays import Floats
from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError
from ensemblekit.features import Column, Features, TrainingFeatures
from ensemblekit.protocols import LeafLearner, Learner
from ensemblekit.targets import Labels, Objective, Target
from ensemblekit.testing.examples import N_ROWS, SIGNAL, WEIGHTS, X_WITH_GAPS, X, accepted, examples
from ensemblekit.testing.shared import breach, check_model, check_spec, require

_COLUMNS = tuple(Column(f"x{place}") for place in range(X.shape[1]))


def check_learner(learner: Learner) -> None:
    """Its predictions on each kind of input, its blindness to weight zero, its leaves and files.

    Register the class of its predictor first, as saving needs that.
    """
    check_spec(learner, Learner)
    candidates = examples(learner.implied_task(), learner.uses("groups"))
    for labels, answers in accepted(learner, candidates, lambda it: _answers(learner, it)):
        if labels.n_classes:
            are_shares = answers.min() >= 0 and np.allclose(answers.sum(axis=1), 1)
            is_whole = answers.shape[1] == labels.width
            promise = (
                "it must give each class's probability; if it suits only numbers, "
                'have implied_task return "regression"'
            )
            require(are_shares and is_whole, learner, promise)
        scrambled = attrs.evolve(labels, y=np.where(WEIGHTS > 0, labels.y, labels.y[::-1]))
        require(
            np.allclose(_answers(learner, scrambled), answers),
            learner,
            "rows of weight zero must have no effect, and chance must come from the context",
        )
        check_model(learner, learner, labels)
        _check_other_inputs(learner, labels)
        if isinstance(learner, LeafLearner) and labels.task == "regression":
            _check_leaves(learner, Objective(gradients=SIGNAL, weights=WEIGHTS))


def _answers(learner: Learner, labels: Labels) -> Floats:
    features, given = TrainingFeatures(X.copy(), _COLUMNS), labels.take(np.arange(N_ROWS))
    predictor = learner.fit(features, given, Context())
    answers = predictor.predict(features)
    pairs = (features.values, X), (given.y, labels.y), (given.row_weights(), WEIGHTS)
    require(all(np.array_equal(*pair) for pair in pairs), learner, "it must not change its data")
    require(
        answers.ndim == 2 and len(answers) == N_ROWS, learner, "predict must give (rows, width)"
    )
    require(
        np.allclose(predictor.predict(Features(X[:1], _COLUMNS)), answers[:1]),
        learner,
        "a row's prediction must not depend on other rows",
    )
    return answers


def _check_other_inputs(learner: Learner, labels: Labels) -> None:
    """What the first example lacks, and users bring. A learner may refuse it, but not fail."""
    plain = TrainingFeatures(X, _COLUMNS)
    gappy = TrainingFeatures(X_WITH_GAPS, (*_COLUMNS[:2], Column("x2", ("a", "b", "c"))))
    cases: dict[str, tuple[TrainingFeatures, Target]] = {
        "weights of None; use row_weights()": (plain, attrs.evolve(labels, weights=None)),
        "float32 features with NaN and a category's codes": (gappy, labels),
    }
    if labels.task == "regression":
        objective = Objective(gradients=-labels.y, weights=WEIGHTS, groups=labels.groups)
        cases["a booster's gradients; use target.as_labels()"] = plain, objective
    for case, (features, target) in cases.items():
        try:
            answers = learner.fit(features, target, Context()).predict(features)
        except EnsembleKitError:
            continue
        except Exception as error:
            raise breach(learner, f"it must cope with {case} ({error!r})") from error
        require(np.isfinite(answers).all(), learner, f"it must give finite answers for {case}")


def _check_leaves(learner: LeafLearner, target: Target) -> None:
    features = TrainingFeatures(X, _COLUMNS)
    predictor, leaves = learner.grow(features, target, Context())
    require(leaves.dtype == np.int32, learner, "grow must number the leaves as int32")
    for model in (predictor, predictor.with_leaf_values(predictor.leaf_values * 2)):
        require(
            np.allclose(model.predict(features), model.leaf_values[leaves]),
            learner,
            "every row, whatever its weight, must get the value of the leaf that grow gave it",
        )
