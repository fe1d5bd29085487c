"""Which booster and derived columns to keep. A deriver's must beat the best trial so far."""

import math
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.auto.booster import SmoothBoosting
from ensemblekit_plugins.auto.copies import changed
from ensemblekit_plugins.auto.problem import Problem
from ensemblekit_plugins.auto.trial import Trial
from ensemblekit_plugins.derived import Deriver, Proposal

_RACE_ROUNDS = 150
_MARGIN = 0.2  # a share of the loss, over the root of the held-out rows: what luck might bring
_SCREENING_ROWS = 8000
_SCREENING_ROUNDS = 30
_SCREENING_BINS = 63


def search(
    problem: Problem,
    boosters: Sequence[SmoothBoosting],
    derivers: Sequence[Deriver],
    context: ek.Context,
) -> Trial:
    """The winning trial, run to its end."""
    plain = (Trial(problem, it, [], context).advance(_RACE_ROUNDS) for it in boosters)
    best = min(plain, key=lambda trial: trial.loss)
    booster = best.booster
    ranking = _ranking(problem, booster, best.importances())
    margin = _MARGIN / math.sqrt(problem.held.n_rows)
    for deriver in derivers:
        proposals = deriver.propose(problem.features, ranking, problem.n_scores)
        if len(proposals) > deriver.max_columns:
            proposals = _most_used_first(proposals, problem, booster, context.child(-1))
        if proposals:
            widened = [*best.proposals, *proposals[: deriver.max_columns]]
            rival = Trial(problem, booster, widened, context).advance(_RACE_ROUNDS)
            if rival.loss < best.loss - margin * abs(best.loss):
                best = rival
    return best.advance()


def _ranking(problem: Problem, booster: SmoothBoosting, importances: ek.Floats) -> list[int]:
    """The columns by importance, less those whose constraints a derived column would evade."""
    tree, columns = booster.learner, problem.features.columns
    constrained = {name for name, sign in (tree.monotone_constraints or {}).items() if sign}
    constrained.update(*tree.interaction_constraints or ())
    order = np.argsort(-importances, kind="stable").tolist()
    return [place for place in order if columns[place].name not in constrained]


def _most_used_first(
    proposals: Sequence[Proposal], problem: Problem, booster: SmoothBoosting, context: ek.Context
) -> list[Proposal]:
    """By their gains in a short, coarse fit on a sample of the training rows."""
    sample = problem.sample(_SCREENING_ROWS, context.rng())
    features, _ = sample.widened(proposals, sample.labels, context.child(0).rng())
    tree = changed(booster.learner, max_bins=min(booster.learner.max_bins, _SCREENING_BINS))
    rounds = round(_SCREENING_ROUNDS * math.sqrt(problem.n_scores))
    short = changed(booster, learner=tree, n_estimators=rounds)
    gains = short.fit(features, sample.labels, context.child(1)).importances(len(features.columns))
    return [proposals[at] for at in np.argsort(-gains[-len(proposals) :], kind="stable")]
