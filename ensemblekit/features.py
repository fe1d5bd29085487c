"""The encoded table that learners and predictors see."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, cast

import attrs
import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.batched import BatchedMatrix, Rows
from ensemblekit.context import Context
from ensemblekit.share import WHOLE, Share


@attrs.frozen
class Column:
    """A feature's name and, for a category, its levels: code `i` stands for `levels[i]`.

    Levels run from the most frequent to the rarest. A date is days since 1970.
    """

    name: str
    levels: tuple[str, ...] | None = None
    is_date: bool = False


@attrs.define(eq=False, on_setattr=attrs.setters.NO_OP)
class Features:
    """Rows of numbers. A category is its level's code, and a missing value is NaN.

    `values` is a native, aligned float32 or float64 matrix in any memory order, or a SciPy CSR
    array in canonical form. It may be the caller's own memory: never write to it. A table that
    comes in batches gives a `BatchedMatrix`, which `take`, `map_blocks` and `matrix` read from.
    `offset` is added to a booster's scores, in training and in prediction.
    """

    values: Any
    columns: tuple[Column, ...]
    offset: Floats | None = None

    @property
    def n_rows(self) -> int:
        return int(self.values.shape[0])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, (np.ndarray, BatchedMatrix))

    @property
    def matrix(self) -> Array:
        """The values as a dense matrix. Predictors get blocks of rows, so for them it is small."""
        values = self.values
        return values if isinstance(values, np.ndarray) else cast(Array, values.toarray())

    def take(self, rows: slice | Integers) -> Features:
        """Some of the rows: a view for a slice of dense values, otherwise a copy."""
        offset = None if self.offset is None else self.offset[rows]
        return Features(self.values[rows], self.columns, offset)

    def only(self, places: Sequence[int]) -> Features:
        """Some of the columns. Dense ones are read only as their rows are taken."""
        columns = tuple(self.columns[place] for place in places)
        if self.is_sparse:
            return Features(self.values[:, places], columns)
        wide = BatchedMatrix.of(self.values)

        def read(rows: Rows, some: Sequence[int]) -> Array:
            return wide.read(rows, [places[at] for at in some])

        return Features(BatchedMatrix(wide.bounds, len(places), read), columns)

    def map_blocks[T](
        self, work: Callable[[slice, Features], T], block: int, context: Context
    ) -> list[T]:
        """`work(rows, their features)` on blocks of at most `block` rows. A batch is read once."""
        if not isinstance(self.values, BatchedMatrix):
            return context.map_rows(lambda rows: work(rows, self.take(rows)), self.n_rows, block)

        def on_batch(batch: slice) -> list[T]:
            def shifted(rows: slice, some: Features) -> T:
                return work(slice(batch.start + rows.start, batch.start + rows.stop), some)

            context.stop_if_cancelled()
            return self.take(batch).map_blocks(shifted, block, Context())

        return [it for each in context.map(on_batch, self.values.batches) for it in each]


@attrs.define(eq=False)
class TrainingFeatures(Features):
    """The features of one fit, with what all of its members share.

    `repeats` holds the weights that the user gave, for summaries such as quantiles. Members take
    their weights from their target. `share` says which of the fit's rows these are.
    """

    repeats: Floats | None = None
    share: Share = WHOLE
    _shared: dict[Hashable, Any] = attrs.field(factory=dict, init=False, repr=False)
    _used: set[Hashable] = attrs.field(factory=set, init=False, repr=False)
    _lock: Any = attrs.field(factory=threading.RLock, init=False, repr=False)

    def shared[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """Compute something once per fit, such as bins. It must not depend on the labels."""
        with self._lock:
            if key not in self._shared:
                self._shared[key] = compute()
            self._used.add(key)
            return cast(T, self._shared[key])

    def forget_values(self) -> None:
        """Let go of a table's batches, once nothing will read them again."""
        if isinstance(self.values, BatchedMatrix):
            self.values.forget()

    def forget_unused(self) -> None:
        """Drop what nothing has asked for since the last call.

        Called between fits of the same rows, it keeps the bins but not every learner's buffers.
        """
        with self._lock:
            self._shared = {key: self._shared[key] for key in self._used}
            self._used = set()
