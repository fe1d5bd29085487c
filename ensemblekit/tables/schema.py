"""What a model remembers of its training table, and how it reads later tables the same way."""

import difflib
import functools
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.features import Column, Features
from ensemblekit.predictors import Fitted, fitted
from ensemblekit.tables import checks
from ensemblekit.tables.dataset import Dataset, Given, Role
from ensemblekit.tables.levels import LevelIndex
from ensemblekit.tables.matrices import as_floats, map_columns, stack
from ensemblekit.tables.sources import as_table
from ensemblekit.tables.streaming import streamed
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import KNOWN_LEVELS, Values
from ensemblekit.targets import Labels, Task


@fitted("schema")
class Schema(Fitted):
    """The features, the target and the other roles of one fit."""

    columns: tuple[Column, ...]
    named: bool
    """False if the training data was an array, whose columns are matched by position."""
    kinds: dict[str, Literal["boolean", "date", "empty"]]
    """The columns that are neither numbers nor categories. An empty one is never read."""
    spellings: dict[str, dict[str, str]]
    left_out: dict[str, str]
    """Why each of these columns is not a feature."""
    left_out_at: tuple[int, ...]
    """Where they stood among the features."""
    roles: dict[Role, tuple[str, ...]]
    """The columns that played each role; none if it was an argument of its own."""
    classes: tuple[bool | int | float | str, ...] | None
    n_targets: int
    quantiles: Array | None = None
    """Of each training column, for sampled explanations."""
    matrices_are_encoded: ClassVar[bool] = False

    @property
    def task(self) -> Task:
        return "regression" if self.classes is None else "classification"

    @functools.cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(column.name for column in self.columns)

    @functools.cached_property
    def needs_offset(self) -> bool:
        return "offset" in self.roles or "exposure" in self.roles

    @functools.cached_property
    def is_numeric(self) -> bool:
        """Whether a matrix of numbers needs no encoding."""
        return not self._indexes and self.has_plain_numbers

    @functools.cached_property
    def has_plain_numbers(self) -> bool:
        """Whether a matrix of numbers needs no encoding outside its categories."""
        return set(self.kinds.values()) <= {"boolean"}

    def kind_of(self, column: Column) -> Literal["number", "boolean", "date", "category", "empty"]:
        return self.kinds.get(column.name, "number") if column.levels is None else "category"

    def validate(self, columns: Sequence[Column]) -> None:
        if not self.columns or len(set(self.names)) != len(self.names):
            raise ValueError("the features must have names of their own")
        if self.n_targets < 1 or len(set(self.classes or ())) != len(self.classes or ()):
            raise ValueError("the target has no columns, or repeats a class")
        held = self.quantiles
        if held is not None and not (
            held.size and held.shape[1:] == (len(self.columns),) and held.dtype in ("f4", "f8")
        ):
            raise ValueError("the quantiles do not match the features")

    def dataset(
        self, X: Any, given: Mapping[Role, Any], also: Sequence[Role] = (), source: str = "X"
    ) -> Dataset:
        """`X` with the roles `given`. The offset, and `also`, default to training's columns."""
        table = as_table(X, source)
        chosen = {role: value for role, value in given.items() if value is not None}
        has_offset = "offset" in chosen or "exposure" in chosen
        if has_offset and not self.needs_offset:
            raise DataError("the model was fitted with no offset or exposure; leave it out")
        if "exposure" in chosen and "exposure" not in self.roles:
            raise DataError("the model was fitted with an offset, not an exposure; pass offset=")
        for role in (*also, *(() if has_offset else ("offset", "exposure"))):
            names = self.roles.get(role)
            if role in chosen or names is None:
                continue
            if names and all(name in table for name in names):
                chosen[role] = names[0] if len(names) == 1 else names
            elif role in ("y", "offset", "exposure"):
                noun = "target" if role == "y" else role
                column = f"add the column {', '.join(map(repr, names))}, or " if names else ""
                raise DataError(f"{table.source} lacks the model's {noun}; {column}pass {role}=")
        return Dataset.of(table, chosen)

    def features(
        self, data: Dataset, context: Context, read: Mapping[str, Values | None] | None = None
    ) -> Features:
        """The encoded table. `read` has the values of any columns that were read before."""
        table = self.matched(data)
        offset = checks.offset_of(data)
        if table.batches:
            return Features(streamed(self, table, read or {}), self.columns, offset)
        if table.matrix is not None and self.is_numeric:
            is_whole = len(table.names) == len(self.names)
            kept = table.matrix if is_whole else table.matrix[:, [*map(table.position, self.names)]]
            return Features(as_floats(kept), self.columns, offset)
        if not isinstance(table.matrix, np.ndarray | None):
            raise DataError(f"{table.source} is sparse, but the model has categories or dates")

        def encode(column: Column) -> Array:
            values = read.get(column.name) if read else None
            return self.read(column, table) if values is None else self.encode(column, values)

        if table.matrix is not None and self.has_plain_numbers and tuple(table.names) == self.names:
            # Copied whole: a column at a time would read a row-major matrix many times over.
            matrix = as_floats(table.matrix).copy("K")
            places = [place for place, it in enumerate(self.columns) if it.levels is not None]
            map_columns(
                lambda at: np.copyto(matrix[:, at], encode(self.columns[at])),
                places,
                table.n_rows,
                context,
            )
            return Features(matrix, self.columns, offset)
        encoded = map_columns(encode, self.columns, table.n_rows, context)
        return Features(stack(encoded, context), self.columns, offset)

    def matched(self, data: Dataset) -> Table:
        """The table under the training columns' names. An array's are found by position."""
        table = data.table
        if table.named and (self.named or all(name in table for name in self.names)):
            return table
        if len(table.names) == len(self.names) and not any(map(data.names, data.given)):
            return table.renamed(self.names)
        inputs, names = data.inputs(), list(self.names)
        if len(inputs) != len(names):
            for at, name in zip(self.left_out_at, self.left_out, strict=True):
                names.insert(at, name)
        if len(inputs) != len(names):
            remedy = "a row is shaped (1, columns)" if len(inputs) == 1 else "give the same columns"
            raise DataError(
                f"{table.source} has {len(inputs)} columns, but the model has {len(self.names)} "
                f"features; {remedy}"
            )
        new_names = dict(zip(inputs, names, strict=True))
        return table.renamed([new_names.get(name, "") for name in table.names])

    def read(self, column: Column, table: Table) -> Array:
        kind = self.kind_of(column)
        if kind == "empty":
            return np.full(table.n_rows, np.nan, np.float32)
        self.position_in(table, column)
        spelling = KNOWN_LEVELS if kind == "category" else self.spellings.get(column.name)
        return self.encode(column, table.column(column.name, kind, spelling))

    def position_in(self, table: Table, column: Column) -> int:
        if column.name in table:
            return table.position(column.name)
        near = difflib.get_close_matches(column.name[:100], set(table.names) - set(self.names), 1)
        needed = "the model needs it: add it, or fit again ignoring it"
        return table.position(column.name, f"did you mean {near[0]}?" if near else needed)

    def encode(self, column: Column, values: Values) -> Array:
        if column.levels is None:
            return values.numbers()
        return self._indexes[column.name].numbers(values)

    @functools.cached_property
    def _indexes(self) -> dict[str, LevelIndex]:
        return {it.name: LevelIndex(it.levels) for it in self.columns if it.levels is not None}

    def labels(self, data: Dataset, offset: Floats | None, weights: Floats | None = None) -> Labels:
        """`weights` are the data's own, if they were read before."""
        given, weights = data.given["y"], checks.weights_of(data) if weights is None else weights
        if not data.table.n_rows:
            raise DataError(f"{data.table.source} has 0 rows; give at least one")
        if len(given.names) != self.n_targets:
            raise DataError(f"{given} has {len(given.names)} columns; give {self.n_targets}")
        return Labels(
            y=self._answers(given, weights),
            n_classes=None if self.classes is None else len(self.classes),
            classes=self.classes,
            weights=weights,
            groups=checks.groups_of(data),
            offset=offset,
            share=data.table.share,
        )

    def _answers(self, given: Given, weights: Floats | None) -> Array:
        if self.classes is None:
            return checks.finite_numbers(given)
        if self.n_targets > 1:
            return checks.label_matrix(given)
        is_text = any(isinstance(label, str) for label in self.classes)
        values = given.table.column(given.names[0], "category" if is_text else None, KNOWN_LEVELS)
        return checks.class_codes(given, values, self.classes, weights)
