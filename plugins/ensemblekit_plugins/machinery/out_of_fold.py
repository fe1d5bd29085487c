"""Answers for the training rows from models that never saw them."""

from collections.abc import Sequence

import attrs
import numpy as np

import ensemblekit as ek


@ek.part()
class CrossFitting(ek.Part):
    """The settings of a part that learns from out-of-fold answers."""

    folds: int = ek.setting(default=5, at_least=2, doc="Groups stay whole, and classes even.")
    by_time: str | bool = ek.setting(
        default=False, doc="Predict only from the past: by this column, or by row order if true."
    )

    def out_of_fold(
        self,
        learners: Sequence[ek.Learner],
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        context: ek.Context,
    ) -> tuple[list[ek.Floats], ek.Labels]:
        """Each learner's (rows, width) answers, and the labels of the rows that were answered."""
        times = ek.times_of(features, self.by_time)
        splits = ek.folds(labels, self.folds, context.child(-1).rng(), times)
        held = [np.flatnonzero(split.held) for split in splits]

        def answer(place: int, context: ek.Context) -> ek.Floats:
            which, fold = divmod(place, len(splits))
            model = learners[which].fit(features, labels.sampled(splits[fold].train), context)
            return model.predict_all(features.take(held[fold]), context)

        pieces = context.spread_members(answer, len(learners) * len(splits))
        firsts = range(0, len(pieces), len(splits))
        answered = attrs.evolve(labels.take(np.concatenate(held)), validation=None, offset=None)
        return [np.concatenate(pieces[at : at + len(splits)]) for at in firsts], answered
