"""The rows of one fit, and the ways that they are split for validation."""

import functools
import math
from collections.abc import Sequence

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived import DerivedColumn, Proposal
from ensemblekit_plugins.derived.widening import one_above_other, widened

FOLDS = 5

_WILD = 1000


@attrs.frozen(kw_only=True, eq=False)
class Problem:
    """`labels` are those of the final fit. Rows of a validation set have weight zero in them."""

    features: ek.TrainingFeatures
    labels: ek.Labels
    loss: ek.Loss
    folds: list[tuple[ek.Labels, ek.Integers]]
    """For each trial fit, the labels to train on and the rows to judge it by."""
    held: ek.Labels
    """The labels of those rows, fold after fold."""

    @classmethod
    def of(
        cls,
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        loss: ek.Loss,
        splits: Sequence[ek.Split],
    ) -> Problem:
        """Validation on the labels' own validation set, or else on `splits`."""
        if labels.validation:
            features, everything = _joined(features, labels, *labels.validation)
            is_given = np.arange(everything.n_rows) >= labels.n_rows
            splits = [ek.Split(~is_given, is_given & (everything.row_weights() > 0))]
            labels = everything.sampled(~is_given)
        else:
            everything = labels
        folds = [(labels.sampled(split.train), _fair_rows(labels, split)) for split in splits]
        folds = [(train, rows) for train, rows in folds if len(rows)]
        held = everything.take(np.concatenate([np.zeros(0, int), *(rows for _, rows in folds)]))
        return cls(features=features, labels=labels, loss=loss, folds=folds, held=held)

    @functools.cached_property
    def n_rows(self) -> int:
        return _n_rows(self.labels)

    @functools.cached_property
    def n_scores(self) -> int:
        return self.loss.n_scores(self.labels)

    @property
    def trained_share(self) -> float:
        """The share of the final fit's rows that a trial fit sees."""
        return float(np.mean([_n_rows(train) for train, _ in self.folds])) / self.n_rows

    @functools.cached_property
    def hessian_unit(self) -> float:
        """What penalties are counted in. For numbers, hessians may be in the target's units."""
        if self.labels.task == "classification":
            return 1.0
        hessians = self._start(self.labels).hessians
        if hessians is None or not self.loss.is_smooth(hessians):
            return 1.0
        return float(np.average(hessians, axis=0, weights=self.labels.weights).min())

    def _start(self, labels: ek.Labels) -> ek.Objective:
        scores = labels.scores_from(self.loss.start(labels))
        gradients, buffer = np.empty_like(scores), np.empty_like(scores)
        return ek.Objective(
            gradients=gradients,
            hessians=self.loss.differentiate(labels, scores, gradients, buffer, ek.Context()),
            weights=labels.weights,
            repeats=labels.repeats,
            groups=labels.groups,
        )

    def widened(
        self, proposals: Sequence[Proposal], labels: ek.Labels, rng: np.random.Generator
    ) -> tuple[ek.TrainingFeatures, tuple[DerivedColumn, ...]]:
        """The features with the proposed columns, which learn from `labels` alone."""
        if not proposals:
            return self.features, ()
        return widened(self.features, proposals, self._start(labels), rng)

    def sample(self, n_rows: int, rng: np.random.Generator) -> Problem:
        """At most this many of the first trial fit's training rows."""
        labels = self.folds[0][0]
        rows = np.sort(rng.permutation(np.flatnonzero(labels.row_weights()))[:n_rows])
        some = self.features.take(rows)
        features = ek.TrainingFeatures(some.values, some.columns, some.offset)
        return Problem.of(features, labels.take(rows), self.loss, [])


def splits_for(
    labels: ek.Labels, n_held: int, most: int, times: ek.Array | None, rng: np.random.Generator
) -> list[ek.Split]:
    """As many of the folds as it takes to hold out `n_held` rows. By time, the latest ones."""
    if labels.validation or (n_rows := _n_rows(labels)) < 2:
        return []
    count = min(most, math.ceil(n_held * FOLDS / n_rows))
    wild = wild_rows(labels)
    splits = ek.folds(labels, FOLDS, rng, times)[-count:]
    return [ek.Split(train | wild, held & ~wild) for train, held in splits]


def wild_rows(labels: ek.Labels) -> ek.Array:
    """A mask of targets so far from the rest that a held-out one would be all of the loss."""
    counted = labels.row_weights() > 0
    if labels.n_classes:
        return np.zeros_like(counted)
    y = labels.as_matrix()
    distances = np.abs(y - np.median(y[counted], axis=0))
    usual = np.quantile(distances[counted], 0.99, axis=0, method="lower")
    return np.asarray(counted & ((usual > 0) & (distances > _WILD * usual)).any(axis=1))


def _n_rows(labels: ek.Labels) -> int:
    return int(np.count_nonzero(labels.row_weights()))


def _fair_rows(labels: ek.Labels, split: ek.Split) -> ek.Integers:
    """A row of a class that training lacks would drown out the others' losses."""
    if labels.n_classes and labels.y.ndim == 1:
        return np.flatnonzero(split.held & np.isin(labels.y, labels.y[split.train]))
    return np.flatnonzero(split.held)


def _joined(
    features: ek.TrainingFeatures, labels: ek.Labels, table: ek.Features, answers: ek.Labels
) -> tuple[ek.TrainingFeatures, ek.Labels]:
    """A validation set below the training rows, so that growing a tree also finds its leaves."""

    def join(first: ek.Array | None, second: ek.Array | None) -> ek.Array | None:
        return None if first is None or second is None else np.concatenate([first, second])

    groups = None if answers.groups is None else answers.groups + labels.n_rows
    both = attrs.evolve(
        labels,
        y=np.concatenate([labels.y, answers.y]),
        weights=join(labels.row_weights(), answers.row_weights()),
        repeats=join(labels.repeats, answers.row_weights()),
        groups=join(labels.groups, groups),
        offset=join(labels.offset, table.offset),
        validation=None,
    )
    values = one_above_other(features.values, table.values)
    binned = np.ones(labels.n_rows) if features.repeats is None else features.repeats
    repeats = join(binned, np.zeros(table.n_rows))
    return ek.TrainingFeatures(values, features.columns, both.offset, repeats), both
