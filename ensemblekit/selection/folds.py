"""Folds of a user's table. Each is encoded from its own training rows, as a fit of them is."""

import collections
import contextlib
import threading
from collections.abc import Iterator
from typing import Any, Self

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.context import Context
from ensemblekit.errors import DataError, SpecError
from ensemblekit.features import Features
from ensemblekit.fitting import refuse_unused, stated_task
from ensemblekit.predictors import Predictor
from ensemblekit.protocols import Learner
from ensemblekit.support.annotations import conform_at, whole_number
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.inference import Prepared, prepare
from ensemblekit.tables.levels import LevelIndex
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import from_cells, level_of
from ensemblekit.targets import Labels, Task
from ensemblekit.training import splitting
from ensemblekit.training.splitting import Split


@attrs.frozen(eq=False)
class Fold:
    """`truth` has the held-out rows' labels, in the classes of the whole table."""

    training: Prepared
    held: Features
    truth: Labels

    def fit(self, learner: Learner, context: Context) -> Predictor:
        _, features, labels = self.training
        if not learner.uses("groups"):  # the split has used them
            labels = attrs.evolve(labels, groups=None)
        return learner.fit(features, labels, context)

    def predict(self, predictor: Predictor, context: Context) -> Floats:
        """For the held-out rows. A class that the training rows lack gets no probability."""
        answers = predictor.predict_all(self.held, context)
        known, every = self.training.schema.classes or (), self.truth.classes or ()
        if len(known) == len(every):
            return answers
        places = LevelIndex([str(level_of(it)) for it in every]).codes(from_cells([*known]))
        widened = np.zeros((len(answers), len(every)))
        widened[:, places] = answers
        return widened


@attrs.frozen(eq=False)
class Problem:
    """A table to cross-validate on. Its `schema` and `labels` serve to split and score only."""

    data: Dataset
    schema: Schema
    labels: Labels

    @classmethod
    def of(cls, data: Dataset, task: Task | None, context: Context) -> Self:
        schema, _, labels = prepare(data, task, context)
        # Each fold would leave out the same columns, and warn of them again.
        return cls(attrs.evolve(data, ignore=(*data.ignore, *schema.left_out)), schema, labels)

    def check(self, learner: Learner) -> None:
        stated_task(learner, self.schema.task)
        refuse_unused(learner, [role for role in self.data.given if role != "group"])

    def splits(self, count: int, by_time: str | bool, seed: int) -> list[Split]:
        count, times = whole_number("folds", count, 2), _times(self.data.table, by_time)
        splits = splitting.folds(self.labels, count, np.random.default_rng(seed), times)
        if len(splits) < count:
            units = "times" if by_time else "rows" if self.labels.groups is None else "groups"
            remedy = f"use {len(splits)}" if len(splits) > 1 else "give more varied rows"
            raise SpecError(
                f"the data has too few different {units} for {count}; {remedy}", "folds"
            )
        return splits

    def fold(self, split: Split, context: Context) -> Fold:
        training = prepare(self.data.take(np.flatnonzero(split.train)), self.schema.task, context)
        rows = np.flatnonzero(split.held)
        held = training.schema.features(self.data.take(rows), context)
        return Fold(training, held, self.labels.take(rows))


class KeptFolds:
    """Folds that stay encoded and binned from their first use, in each process that uses them."""

    def __init__(self, problem: Problem, splits: list[Split]) -> None:
        self.problem, self._splits = problem, splits
        self._folds: dict[int, Fold] = {}
        self._users: collections.Counter[int] = collections.Counter()
        self._locks = [threading.Lock() for _ in splits]

    def __reduce__(self) -> tuple[Any, ...]:
        return KeptFolds, (self.problem, self._splits)

    def __len__(self) -> int:
        return len(self._splits)

    def get(self, number: int, context: Context) -> Fold:
        with self._locks[number]:
            if number not in self._folds:
                self._folds[number] = self.problem.fold(self._splits[number], context)
            return self._folds[number]

    @contextlib.contextmanager
    def using(self, number: int, context: Context) -> Iterator[Fold]:
        """A fold to fit on. The last user to finish drops earlier learners' buffers."""
        fold = self.get(number, context)
        with self._locks[number]:
            self._users[number] += 1
        try:
            yield fold
        finally:
            with self._locks[number]:
                self._users[number] -= 1
                if not self._users[number]:
                    fold.training.features.forget_unused()


def fold_of_rows(splits: list[Split]) -> Integers:
    """The split that holds out each row, or -1."""
    numbers = np.full(len(splits[0].held), -1)
    for number, split in enumerate(splits):
        numbers[split.held] = number
    return numbers


def _times(table: Table, by_time: str | bool) -> Array | None:
    """Read from the table, as the column need not be a feature."""
    by_time = conform_at("by_time", by_time, str | bool)
    if not isinstance(by_time, str):
        return np.arange(table.n_rows) if by_time else None
    try:
        values = table.column(by_time)
        values = table.column(by_time, "text") if values.is_text else values
    except DataError as error:
        raise DataError(f"by_time: {error}") from None
    if values.is_text:
        raise SpecError(f"{by_time!r} holds categories; name dates or numbers", "by_time")
    return values.numbers()
