"""`auto` tries a booster on held-out rows and then refits it. `blend` does so for several."""

from collections.abc import Sequence
from typing import ClassVar, cast

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.auto import rules
from ensemblekit_plugins.auto.booster import SmoothBoosting
from ensemblekit_plugins.auto.copies import changed
from ensemblekit_plugins.auto.merging import Fit, merged
from ensemblekit_plugins.auto.problem import FOLDS, Problem, splits_for
from ensemblekit_plugins.auto.search import search
from ensemblekit_plugins.auto.trial import Trial, calibrated
from ensemblekit_plugins.boosting.model import Boosted
from ensemblekit_plugins.derived import Calendar, Crosses, Deriver, TargetStatistics
from ensemblekit_plugins.losses import Softmax, default_loss
from ensemblekit_plugins.machinery.class_weights import ClassWeighted
from ensemblekit_plugins.machinery.members import Constant
from ensemblekit_plugins.trees import Tree

_PICKS_PER_MEMBER = 3


@ek.part()
class SelfTuning(ClassWeighted):
    """Searches and weighs its candidates on validation rows, then refits them on every row."""

    loss: ek.Loss | None = ek.setting(
        default=None, doc="Omitted: squared, logistic or softmax, by the task."
    )
    n_estimators: int = ek.setting(default=4000, at_least=1, doc="The most rounds to run.")
    validation_rows: int = ek.setting(
        default=2000, at_least=1, doc="Hold out a fifth of the rows at a time, until this many."
    )
    max_folds: int = ek.setting(
        default=3,
        at_least=1,
        at_most=FOLDS,
        doc="The most fifths to hold out, each in a trial fit.",
    )
    by_time: str | bool = ek.setting(
        default=False, doc="Hold out the latest rows: by this column, or by row order if true."
    )

    def candidates(self) -> Sequence[Auto]:
        raise NotImplementedError

    def _boosters(self) -> list[SmoothBoosting]:
        """Building them refuses whatever a booster would."""
        return [
            SmoothBoosting(loss=self.loss, learner=it.learner, sampler=it.sampler)
            for it in self.candidates()
        ]

    def implied_task(self) -> ek.Task | None:
        tasks = [booster.implied_task() for booster in self._boosters()]
        return next(filter(None, tasks), None)

    def implied_loss(self) -> ek.Loss | None:
        return self.loss

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "groups" or all(booster.uses(extra) for booster in self._boosters())

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels = self.with_class_weights(target.as_labels())
        if labels.n_classes == 1:
            return Constant.prior(labels)
        problem, candidates = self._problem(features, labels, context), self.candidates()
        if not problem.folds:
            booster = rules.booster_for(candidates[0], problem)
            untried = changed(booster, n_estimators=min(booster.n_estimators, 100))
            model = untried.fit(problem.features, problem.labels, _last(context, 1))
            return merged([Fit(model, (), 1.0)], features.columns, {})

        def try_out(place: int, own: ek.Context) -> Trial:
            boosters = rules.trial_boosters_for(candidates[place], problem)
            return search(problem, boosters, candidates[place].derivers, own)

        trials = context.child(0).map_members(try_out, len(candidates))
        return _refitted(problem, candidates, trials, _last(context, 1))

    def _problem(
        self, features: ek.TrainingFeatures, labels: ek.Labels, context: ek.Context
    ) -> Problem:
        loss = self.loss or default_loss(labels)
        if isinstance(loss, Softmax) and not self.loss:
            loss = Softmax(hessian_factor=1.0)
        loss.check(labels)
        if labels.validation and self.by_time:
            raise ek.SpecError("has no use beside a validation set; leave one out", "by_time")
        times = ek.times_of(features, self.by_time)
        splits = splits_for(labels, self.validation_rows, self.max_folds, times, context.rng())
        return Problem.of(features, labels, loss.settled(labels), splits)


@ek.part("auto")
class Auto(SelfTuning):
    """Boosted trees whose rate, size, rounds and derived columns are chosen for the data."""

    reports_rounds: ClassVar[bool] = True

    learning_rate: float | None = ek.setting(
        default=None, above=0, doc="Omitted: it grows with the rows."
    )
    smoothing: float | None = ek.setting(
        default=None,
        at_least=0,
        doc="Pulls leaves toward their parents. Omitted: 10, or 0 for many classes.",
    )
    random_share: float | None = ek.setting(
        default=None,
        at_least=0,
        at_most=1,
        doc="The share of trees that cut at random. Omitted: 0.4 for a small regression.",
    )
    reg_lambda: float = ek.setting(default=0.5, at_least=0, doc="The L2 penalty on leaf weights.")
    sampler: ek.Sampler | None = ek.setting(
        default=None, doc="Which rows each round sees. Omitted: 80%, or all for many classes."
    )
    learner: Tree = ek.setting(
        default=Tree(colsample_bytree=0.7),
        doc="Without a limit on depth or leaves, its depth grows with the rows.",
    )
    thin_from: int | None = ek.setting(
        default=16, at_least=1, doc="With more columns, trees get a smaller share, and fewer bins."
    )
    refine_below: int | None = ek.setting(
        default=5000, at_least=1, doc="With fewer rows, a regression gets four times the bins."
    )
    derivers: tuple[Deriver, ...] = ek.setting(
        default=(Calendar(), TargetStatistics(), Crosses()),
        doc="Each proposes columns, which are kept if validation improves.",
    )

    def candidates(self) -> Sequence[Auto]:
        return (self,)


@ek.part("blend")
class Blend(SelfTuning):
    """Several `auto` boosters, whose scores are weighted by how they do on held-out rows."""

    members: tuple[Auto, ...] = ek.setting(doc="The more they differ, the more a blend gains.")

    def __attrs_post_init__(self) -> None:
        if not self.members:
            raise ek.SpecError("is empty; list at least one", "members")
        for place, member in enumerate(self.members):
            for name in SelfTuning.settings():
                if getattr(member, name) != Auto.default_of(name):
                    problem = "is shared by all members; set it on the blend"
                    raise ek.SpecError(problem, f"members.{place}.{name}")
        super().__attrs_post_init__()

    def candidates(self) -> Sequence[Auto]:
        return [changed(it, n_estimators=self.n_estimators) for it in self.members]


def _last(context: ek.Context, place: int) -> ek.Context:
    """A child for the fit that is kept, which is the one that progress and callbacks follow."""
    return changed(context.child(place), progress=context.progress, callbacks=context.callbacks)


def _refitted(
    problem: Problem, candidates: Sequence[Auto], trials: Sequence[Trial], context: ek.Context
) -> ek.Predictor:
    """The candidates that earn a weight, fitted on every row and merged into one model."""
    weights = _weights(problem, trials)
    sharpness, loss = calibrated(problem, _weighted_scores(trials, weights))
    chosen = np.flatnonzero(weights).tolist()
    boosters = [rules.final_booster_for(candidates[at], problem, trials[at]) for at in chosen]

    def refit(place: int, own: ek.Context) -> Fit:
        trial, weight = trials[chosen[place]], weights[chosen[place]] * sharpness
        table, derived = problem.widened(trial.proposals, problem.labels, own.child(-1).rng())
        return Fit(boosters[place].fit(table, problem.labels, own), derived, weight)

    if len(chosen) == 1:  # progress then counts rounds, not members
        fits = [refit(0, _last(context, 0))]
        boosters = [changed(boosters[0], n_estimators=len(cast(Boosted, fits[0].model).rounds))]
    else:
        fits = context.map_members(refit, len(chosen))
    findings = {
        "validation_loss": loss,
        "boosters": [booster.to_spec() for booster in boosters],
        "weights": weights[chosen],
        "rounds": sum(booster.n_estimators for booster in boosters),
    }
    if len(boosters) == 1:
        findings["learning_rate"] = boosters[0].learning_rate
    if isinstance(problem.loss, Softmax):
        findings["sharpness"] = sharpness
    return merged(fits, problem.features.columns, findings)


def _weighted_scores(trials: Sequence[Trial], weights: ek.Floats) -> ek.Floats:
    return np.asarray(sum(it.scores * weight for it, weight in zip(trials, weights, strict=True)))


def _weights(problem: Problem, trials: Sequence[Trial]) -> ek.Floats:
    """Shares of picks, each of the trial that most helps those picked before it."""
    picks = np.zeros(len(trials))
    if len(trials) == 1:
        return picks + 1
    for count in range(1, _PICKS_PER_MEMBER * len(trials) + 1):
        so_far = _weighted_scores(trials, picks)
        losses = [calibrated(problem, (so_far + it.scores) / count)[1] for it in trials]
        picks[np.argmin(losses)] += 1
    return np.asarray(picks / picks.sum())
