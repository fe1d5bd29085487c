"""The running scores of the training rows, and of a validation table if there is one."""

import functools
from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.boosting.model import first_columns
from ensemblekit_plugins.machinery.leaves import add_leaf_values
from ensemblekit_plugins.machinery.members import Trained, summed
from ensemblekit_plugins.machinery.stopping import Monitor

_ROWS_PER_TASK = 2**17  # adding is so quick that a smaller task costs more to hand out than to do


class Scores:
    """`training` is shaped as a loss wants it. `matrices` has each table's as (rows, scores)."""

    def __init__(
        self,
        start: ek.Floats,
        features: ek.Features,
        labels: ek.Labels,
        monitor: Monitor | None,
        context: ek.Context,
    ) -> None:
        self.training = labels.scores_from(start)
        self._context, self._tables = context, [features]
        self.matrices = [self.training.reshape(-1, len(start))]
        self._columns = list(self.matrices[0].T)
        self._validation = self.training
        self._validation_rows: slice | ek.Integers = slice(None)
        if monitor and isinstance(monitor.rows, ek.Features):
            self._validation = monitor.labels.scores_from(start)
            self._tables.append(monitor.rows)
            self.matrices.append(self._validation.reshape(-1, len(start)))
        elif monitor and isinstance(monitor.rows, np.ndarray):
            self._validation_rows = monitor.rows

    def validation(self) -> ek.Floats:
        return self._validation[self._validation_rows]

    def add(self, members: Sequence[Trained]) -> None:
        """Add a round. The training rows' leaves are known, so they need no predicting."""
        columns = iter(self._columns)
        for _, answers, leaves in members:
            if answers.shape[1] == 1:
                self._add_to(next(columns), leaves, answers)
            else:
                for values in answers.T:
                    self._add_to(next(columns), leaves, values[:, None].copy())
        if len(self._tables) > 1:
            each = [it.predictor.predict_all(self._tables[1], self._context) for it in members]
            self.matrices[1] += np.hstack(each)

    def _add_to(self, scores: ek.Floats, leaves: ek.Integers, values: ek.Floats) -> None:
        if len(scores) <= 2 * _ROWS_PER_TASK or self._context.threads == 1:
            add_leaf_values(scores, leaves, values)
        else:
            self._context.map_rows(
                lambda rows: add_leaf_values(scores[rows], leaves[rows], values),
                len(scores),
                _ROWS_PER_TASK,
            )

    def replay(self, rounds: Sequence[Sequence[ek.Predictor]]) -> None:
        """Add rounds of a member per score one by one, which rounds as `add` did."""

        def add_to(matrix: ek.Floats, table: ek.Features, rows: slice) -> None:
            block = table.take(rows)
            for members in rounds:
                matrix[rows] += np.hstack([member.predict(block) for member in members])

        for matrix, table in zip(self.matrices, self._tables, strict=True):
            self._context.map_rows(functools.partial(add_to, matrix, table), table.n_rows)

    def sum_of(self, rounds: Sequence[Sequence[ek.Predictor]]) -> list[ek.Floats]:
        """What these rounds add to each table's scores."""
        members, width = [it for members in rounds for it in members], len(self._columns)
        predict = summed(members, first_columns(members, width), np.zeros(width))
        return [ek.predict_in_blocks(predict, table, self._context) for table in self._tables]

    def shift(self, sums: Sequence[ek.Floats], factor: float) -> None:
        for matrix, change in zip(self.matrices, sums, strict=True):
            matrix += factor * change
