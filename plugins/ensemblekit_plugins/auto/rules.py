"""A booster's settings, from the size of the table and the kind of target."""

import math
from typing import TYPE_CHECKING

from ensemblekit_plugins.auto.booster import SmoothBoosting
from ensemblekit_plugins.auto.copies import changed
from ensemblekit_plugins.auto.problem import Problem, wild_rows
from ensemblekit_plugins.auto.trial import Trial
from ensemblekit_plugins.samplers import Subsample
from ensemblekit_plugins.trees import Tree

if TYPE_CHECKING:
    from ensemblekit_plugins.auto.learners import Auto

_TRIAL_HASTE = 2.0  # a trial takes steps this much longer than the final fit does, and so fewer
_AMPLE_ROUNDS = 150
_SMALL_ROWS = 20_000
_TOP_RATE = 0.1
_SMOOTHING = 10.0
_VERY_WIDE = 16  # times `thin_from`
_COARSE_BINS, _FEW_BINS, _MOST_BINS = 4, 32, 65535


def booster_for(auto: "Auto", problem: Problem) -> SmoothBoosting:
    shares_trees = problem.labels.task == "classification" and problem.n_scores > 1
    # Many classes are often nearly separable. The few rows still in doubt then have all of the
    # gradient, so none can be spared, and their hessians are too small to pull against a parent.
    sampler = None if shares_trees else Subsample(fraction=0.8)
    smoothing = 0.0 if shares_trees else min(_SMOOTHING, problem.n_rows / 100)
    learning_rate = _TOP_RATE if shares_trees else _learning_rate(problem)
    is_small_regression = problem.labels.task == "regression" and problem.n_rows < _SMALL_ROWS
    random_share = 0.4 if is_small_regression else 0.0
    return SmoothBoosting(
        loss=problem.loss,
        n_estimators=auto.n_estimators,
        learning_rate=auto.learning_rate or learning_rate,
        sampler=auto.sampler or sampler,
        learner=_tree(auto, problem),
        multi_strategy="multi_output_tree" if shares_trees else "one_output_per_tree",
        smoothing=(smoothing if auto.smoothing is None else auto.smoothing) * problem.hessian_unit,
        reg_lambda=auto.reg_lambda * problem.hessian_unit,
        random_share=random_share if auto.random_share is None else auto.random_share,
        min_child_weight=0.0,
        validation_fraction=0.0,  # the trials choose the rounds
    )


def trial_boosters_for(auto: "Auto", problem: Problem) -> list[SmoothBoosting]:
    """The boosters to race on the held-out rows."""
    final = booster_for(auto, problem)
    rounds = math.ceil(final.n_estimators / _TRIAL_HASTE)
    usual = changed(final, n_estimators=rounds, learning_rate=final.learning_rate * _TRIAL_HASTE)
    boosters, tree = [usual], usual.learner
    if auto.thin_from and len(problem.features.columns) >= _VERY_WIDE * auto.thin_from:
        # Among very many columns, a few bins each may overfit less.
        boosters.append(changed(usual, learner=_with_fewer_bins(tree, _COARSE_BINS, problem)))
    if wild_rows(problem.labels).any():
        # Sampling and shrinking would spread a wild target over the rows around it.
        exact = changed(tree, colsample_bytree=1.0, max_features=None, splitter="best")
        boosters.append(changed(usual, learner=exact, sampler=None, smoothing=0, reg_lambda=0))
    return boosters


def final_booster_for(auto: "Auto", problem: Problem, trial: Trial) -> SmoothBoosting:
    """Shorter steps and more rows both put off overfitting."""
    haste = _TRIAL_HASTE
    if not auto.learning_rate:  # a fit that ends early can afford shorter steps still
        haste = min(max(haste, _AMPLE_ROUNDS / trial.best_round), 2 * haste)
    rounds = round(trial.best_round * haste / problem.trained_share)
    return changed(
        trial.booster,
        n_estimators=min(rounds, auto.n_estimators),
        learning_rate=trial.booster.learning_rate / haste,
    )


def _learning_rate(problem: Problem) -> float:
    return round(min(_TOP_RATE, max(0.05, 0.05 * (problem.n_rows / 10_000) ** 0.2)), 3)


def _tree(auto: "Auto", problem: Problem) -> Tree:
    tree, columns = auto.learner, problem.features.columns
    if tree.max_depth is None and tree.max_leaves is None:
        depth = round(math.log2(problem.n_rows) / 2)
        tree = changed(tree, max_depth=min(10, max(4, depth)))
    if problem.labels.task == "regression" and problem.n_rows < (auto.refine_below or 0):
        # A few extreme rows decide much of the loss, and only fine bins can set them apart.
        tree = changed(tree, max_bins=min(4 * tree.max_bins, _MOST_BINS))
    if not auto.thin_from or len(columns) <= auto.thin_from:
        return tree
    share = auto.thin_from / len(columns)
    tree = changed(tree, colsample_bytree=round(tree.colsample_bytree * math.sqrt(share), 4))
    return _with_fewer_bins(tree, max(_FEW_BINS, round(tree.max_bins * 6 * share)), problem)


def _with_fewer_bins(tree: Tree, bins: int, problem: Problem) -> Tree:
    """A category keeps a bin for each of its levels."""
    most_levels = max(len(column.levels or ()) for column in problem.features.columns)
    return changed(tree, max_bins=min(max(bins, most_levels), tree.max_bins))
