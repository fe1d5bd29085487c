"""Scoring a bagged ensemble on each row by the members that did not see that row."""

import threading
from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.machinery.committee import is_sum


class Unseen(NamedTuple):
    """A member's answers on the rows that it left out: `rows[i]` gets `answers[leaves[i]]`."""

    rows: ek.Integers
    leaves: ek.Integers
    answers: ek.Floats


def left_out(present: ek.Array, sample: ek.Target) -> ek.Integers:
    """A member that saw any row of a group has as good as seen the others."""
    seen: ek.Array = sample.row_weights()
    if sample.groups is not None:
        seen = np.bincount(sample.groups, seen)[sample.groups]
    return np.flatnonzero(present & (seen == 0))


class OutOfBag:
    """Collects members from any thread, and counts them in order so that sums round alike."""

    def __init__(self, labels: ek.Labels, combiner: ek.Combiner) -> None:
        self._labels, self._combiner = labels, combiner
        self._counts = np.zeros(labels.n_rows, np.int64)
        self._sums = np.zeros((labels.n_rows, labels.width))
        self._is_sum = is_sum(combiner, labels.width)
        self._answers: list[tuple[ek.Integers, ek.Floats]] = []
        self._waiting: dict[int, Unseen | None] = {}
        self._next = 0
        self._lock = threading.Lock()

    def add(self, place: int, unseen: Unseen | None) -> None:
        """Note the rows that member `place` left out, if any, with its answers."""
        with self._lock:
            self._waiting[place] = unseen
            while self._next in self._waiting:
                if ready := self._waiting.pop(self._next):
                    self._count(*ready)
                self._next += 1

    def _count(self, rows: ek.Integers, leaves: ek.Integers, answers: ek.Floats) -> None:
        if answers.shape[1] != self._labels.width:
            return  # such as several quantiles, which the standard scores cannot judge
        if self._is_sum:
            summands = self._combiner.summand(answers)
            _add_answers(self._sums, self._counts, rows, leaves, summands)
        else:
            self._answers.append((rows, answers[leaves]))
            self._counts[rows] += 1

    def findings(self) -> dict[str, Any]:
        """Accuracy or R squared. Rows that no member left out are not scored."""
        rows = np.flatnonzero(self._counts)
        if not len(rows):
            return {}
        combined = self._sums[rows] / self._counts[rows, None] if self._is_sum else self._each(rows)
        metric = "r2" if self._labels.task == "regression" else "accuracy"
        score = ek.metrics.named(metric).measure(self._labels.take(rows), combined)
        if np.isnan(score):
            return {}
        return {"oob_score": score, "oob_metric": metric, "oob_rows": len(rows)}

    def _each(self, rows: ek.Integers) -> ek.Floats:
        """Combine at once all the rows that the same number of members left out."""
        row_of_answer, answers = map(np.concatenate, zip(*self._answers, strict=True))
        answers = answers[np.argsort(row_of_answer, kind="stable")]
        counts = self._counts[rows]
        firsts = counts.cumsum() - counts
        combined = np.empty((len(rows), self._labels.width))
        for count in np.unique(counts):
            alike = counts == count
            stacked = answers[firsts[alike] + np.arange(count)[:, None]]
            combined[alike] = self._combiner.combine(stacked, np.ones(count))
        return combined


@kernel
def _add_answers(
    sums: ek.Floats, counts: ek.Integers, rows: ek.Integers, leaves: ek.Integers, answers: Any
) -> None:
    for at, row in enumerate(rows):
        counts[row] += 1
        for column in range(sums.shape[1]):
            sums[row, column] += answers[leaves[at], column]
