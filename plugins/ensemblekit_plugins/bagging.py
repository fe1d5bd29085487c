"""Bagging: a map over independent members. Random forests and extra trees are specs over it."""

from typing import ClassVar

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.combiners import Mean, Vote
from ensemblekit_plugins.machinery.class_weights import ClassWeighted
from ensemblekit_plugins.machinery.committee import Committee, picks_one_class, refuse_learned
from ensemblekit_plugins.machinery.compatibility import task_of
from ensemblekit_plugins.machinery.members import draw, train
from ensemblekit_plugins.machinery.out_of_bag import OutOfBag, Unseen, left_out
from ensemblekit_plugins.samplers import Bootstrap
from ensemblekit_plugins.trees import Tree


@ek.part("bagging")
class Bagging(ClassWeighted):
    """Fits each member to its own sample of the rows, in parallel, and combines them equally."""

    spreads_members: ClassVar[bool] = True

    learner: ek.Learner = ek.setting(default=Tree(), doc="What each member is.")
    n_estimators: int = ek.setting(default=100, at_least=1, doc="The number of members.")
    sampler: ek.Sampler = ek.setting(default=Bootstrap(), doc="Which rows each member sees.")
    combiner: ek.Combiner | None = ek.setting(
        default=None, doc="Omitted: a vote for classes, the mean for numbers."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        refuse_learned(self.combiner)
        if self.sampler.needs_gradients:
            raise ek.SpecError(
                "needs gradients, which bagging does not have; use it in a booster", "sampler"
            )

    def implied_task(self) -> ek.Task | None:
        return task_of(self.learner, self.combiner, self.sampler)

    def implied_loss(self) -> ek.Loss | None:
        return self.learner.implied_loss()

    def uses(self, extra: ek.Extra) -> bool:
        return extra != "penalty" and (self.learner.uses(extra) or self.sampler.uses(extra))

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> Committee:
        given = target.as_labels()
        labels = self.with_class_weights(given)
        combiner = self.combiner or (Vote() if picks_one_class(labels) else Mean())
        combiner.check(labels)
        out_of_bag, loss = OutOfBag(given, combiner), self.implied_loss()
        # The standard scores tell nothing of a fit to gradients, or of outputs such as ranks.
        has_score = isinstance(target, ek.Labels) and not (loss and loss.outputs())
        present = given.row_weights() > 0
        asked: ek.Target = labels
        if isinstance(target, ek.Objective) and self.learner.uses("penalty"):
            asked = attrs.evolve(target, penalty=None)  # the same problem, which trees solve faster

        def fit_member(place: int, context: ek.Context) -> tuple[ek.Predictor, Unseen | None]:
            sample = draw(self.sampler, labels, asked, context.rng())
            rows = left_out(present, sample)
            if len(rows) == 0 or not has_score:
                return self.learner.fit(features, sample, context.child(0)), None
            member = train(self.learner, features, sample, context.child(0))
            return member.predictor, Unseen(rows, member.leaves[rows], member.answers)

        def receive(place: int, member: tuple[ek.Predictor, Unseen | None]) -> ek.Predictor:
            out_of_bag.add(place, member[1])
            return member[0]

        members = context.spread_members(fit_member, self.n_estimators, receive)
        weights, findings = np.ones(len(members)), out_of_bag.findings()
        return Committee.of(members, weights, combiner, features, labels, findings)


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [Bagging]
