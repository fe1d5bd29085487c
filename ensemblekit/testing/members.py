"""The contracts of the parts that stand around an ensemble's members: samplers and combiners."""

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.protocols import Combiner, LearnedCombiner, Learner, Sampler
from ensemblekit.targets import Labels, Objective
from ensemblekit.testing.examples import N_ROWS, SIGNAL, WEIGHTS, accepted, examples
from ensemblekit.testing.shared import check_model, check_spec, require


def check_sampler(sampler: Sampler) -> None:
    """Its counts under each shape of derivatives, and the ensembles that can use it."""
    check_spec(sampler, Sampler)
    for labels in examples(sampler.task, sampler.uses("groups")):
        for weights in (None, WEIGHTS):
            for objective in _objectives(weights, sampler.needs_gradients):
                _check_counts(sampler, attrs.evolve(labels, weights=weights), objective)
        for ensemble in ["xgb"] if sampler.needs_gradients else ["xgb", "bagging"]:
            learner = Learner.from_spec({"type": ensemble, "sampler": sampler, "n_estimators": 4})
            check_model(sampler, learner, labels)


def _objectives(weights: Array | None, needs_gradients: bool) -> list[Objective | None]:
    """Those of a squared loss, of one with tied gradients, and of one with several scores."""
    several = np.asfortranarray(np.outer(SIGNAL, [1.0, -0.3, -0.7]))
    pairs = (SIGNAL.copy(), None), (np.sign(SIGNAL), np.zeros(N_ROWS)), (several, np.abs(several))
    boosted = [Objective(gradients=g, hessians=h, weights=weights) for g, h in pairs]
    return [*boosted] if needs_gradients else [None, *boosted]


def _check_counts(sampler: Sampler, labels: Labels, objective: Objective | None) -> None:
    given = [labels.y, labels.row_weights(), *([objective.gradients] if objective else [])]
    before = [array.copy() for array in given]
    counts, again = (
        np.array(sampler.sample(labels, objective, np.random.default_rng(0))) for _ in range(2)
    )
    is_unchanged = all(map(np.array_equal, given, before, strict=True))
    require(is_unchanged, sampler, "it must not change its arguments")
    require(counts.shape == (N_ROWS,), sampler, "sample must give one count for each row")
    are_counts = np.isfinite(counts).all() and counts.min() >= 0
    require(are_counts, sampler, "counts must be finite, and zero or more")
    require((counts * labels.row_weights()).any(), sampler, "it must draw a row that has weight")
    require(np.array_equal(counts, again), sampler, "it must draw only from the given rng")


def check_combiner(combiner: Combiner) -> None:
    """Its answers for made-up members, and an ensemble that uses it."""
    check_spec(combiner, Combiner)
    trees = [{"type": "tree", "max_depth": depth} for depth in (1, 2, 4)]
    learner = Learner.from_spec({"type": "combined", "combiner": combiner, "learners": trees})
    candidates = examples(combiner.task, has_groups=False)
    for labels, _ in accepted(combiner, candidates, combiner.check):
        if not isinstance(combiner, LearnedCombiner):
            _check_combining(combiner, labels.width)
        check_model(combiner, learner, labels)


def _check_combining(combiner: Combiner, width: int) -> None:
    rng = np.random.default_rng(0)
    predictions, weights = rng.dirichlet(np.ones(width + 1), (5, 20))[..., 1:], rng.random(5) + 0.1
    given = predictions.copy()
    combined = combiner.combine(given, weights)
    require(np.array_equal(given, predictions), combiner, "it must not change its arguments")
    require(combined.shape == (20, width), combiner, "combine must give (rows, width) answers")
    require(
        np.allclose(combiner.combine(given[:, :7], weights), combined[:7]),
        combiner,
        "a row's answer must not depend on other rows, as rows come in blocks",
    )
    if combiner.summand(predictions[0]) is not None:
        summands = np.array([combiner.summand(answers) for answers in predictions])
        is_mean = np.allclose(np.average(summands, axis=0, weights=weights), combined)
        require(is_mean, combiner, "combine must be the weighted mean of summand")
