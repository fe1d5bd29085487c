"""A plugin with one part of each kind. Copy this folder to start your own."""

from collections.abc import Sequence

import numpy as np

import ensemblekit as ek


@ek.part("log_cosh")
class LogCosh(ek.Loss):
    """Like squared error near the target, and like absolute error far from it."""

    scale: float = ek.setting(default=1.0, above=0, doc="The error at which it turns linear.")

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        errors = (scores - y) / self.scale
        return np.asarray(self.scale**2 * (np.logaddexp(errors, -errors) - np.log(2)))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        slopes = np.tanh((scores - y) / self.scale)
        return self.scale * slopes, 1 - slopes**2


@ek.part("bayesian_bootstrap")
class BayesianBootstrap(ek.Sampler):
    """Keeps every row, at a random weight."""

    def sample(
        self, labels: ek.Labels, objective: ek.Objective | None, rng: np.random.Generator
    ) -> ek.Array:
        return rng.exponential(size=labels.n_rows)


@ek.part("trimmed_mean")
class TrimmedMean(ek.Combiner):
    """The weighted mean of the members' numbers, without the highest and the lowest."""

    task = "regression"

    trim: float = ek.setting(default=0.1, at_least=0, below=0.5, doc="The share cut at each end.")

    def combine(self, predictions: ek.Floats, weights: ek.Floats) -> ek.Floats:
        cut = int(self.trim * len(weights))
        kept = predictions.argsort(axis=0)[cut : len(weights) - cut]
        answers = np.take_along_axis(predictions, kept, axis=0)
        return np.asarray(np.average(answers, axis=0, weights=weights[kept]))


@ek.fitted("one_rule_model")
class Rule(ek.Predictor):
    """An answer for each interval of one column. Its fields are saved without any code here."""

    column: int
    edges: ek.Floats
    answers: ek.Floats

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.answers[np.searchsorted(self.edges, features.matrix[:, self.column])]

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if not 0 <= self.column < len(columns) or self.answers.shape[:-1] != (len(self.edges) + 1,):
            raise ValueError("the rule does not match its column")


@ek.part("one_rule")
class OneRule(ek.Learner):
    """Cuts the most telling column into intervals, and answers with each interval's mean."""

    intervals: int = ek.setting(default=8, at_least=2, doc="How many intervals to cut.")

    def fit(self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context) -> Rule:
        labels = target.as_labels()
        rows = labels.row_weights() > 0
        X, y, weights = features.matrix[rows], labels.as_matrix()[rows], labels.row_weights()[rows]
        rules = [self._rule(at, values, y, weights) for at, values in enumerate(X.T)]
        sample = ek.Features(X, features.columns)
        return min(rules, key=lambda rule: weights @ np.square(rule.predict(sample) - y).sum(1))

    def _rule(self, column: int, values: ek.Array, y: ek.Floats, weights: ek.Floats) -> Rule:
        # The infinite last edge leaves one more interval, into which missing values sort.
        ordered = np.sort(values[~np.isnan(values)])
        step = max(1, -(-len(ordered) // self.intervals))
        edges = np.append(ordered[step - 1 : -1 : step], np.inf).astype(np.float64)
        answers = np.tile(np.average(y, axis=0, weights=weights), (len(edges) + 1, 1))
        places = np.searchsorted(edges, values)
        for place in np.unique(places):
            inside = places == place
            answers[place] = np.average(y[inside], axis=0, weights=weights[inside])
        return Rule(column=column, edges=edges, answers=answers)


@ek.hookimpl
def ensemblekit_parts() -> list[type]:
    return [LogCosh, BayesianBootstrap, TrimmedMean, OneRule, Rule]
