"""The features of a table in batches, which are encoded anew each time that they are read."""

import bisect
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, cast

import attrs
import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.batched import BatchedMatrix, Rows, cells_of, counted_from, first_of
from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError
from ensemblekit.features import Column
from ensemblekit.tables.forms import code_type
from ensemblekit.tables.matrices import as_floats, stack
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Values

if TYPE_CHECKING:
    from ensemblekit.tables.schema import Schema


def streamed(schema: "Schema", table: Table, read: Mapping[str, Values | None]) -> BatchedMatrix:
    """Columns that were `read` whole to be typed, as text is, stay in memory as narrow codes."""
    held = {
        place: _held(schema, column, values)
        for place, column in enumerate(schema.columns)
        if (values := read.get(column.name))
    }
    positions = {
        place: schema.position_in(table, column)
        for place, column in enumerate(schema.columns)
        if place not in held and schema.kind_of(column) != "empty"
    }
    batches, first_row = table.batches, table.first_row
    bounds = list(itertools.accumulate((batch.n_rows for batch in batches), initial=0))
    naming = {"names": table.names, "source": table.source}

    def block(rows: Rows, places: Sequence[int]) -> Array:
        if not batches:
            raise EnsembleKitError("the features' values were read after forget_values()")
        index = bisect.bisect(bounds, first_of(rows)) - 1
        start, wanted = bounds[index], [positions[it] for it in places if it in positions]
        own = counted_from(start, rows)
        piece = batches[index].load(wanted)
        if isinstance(piece.matrix, np.ndarray) and schema.is_numeric and not held:
            return cast(Array, as_floats(cells_of(piece.matrix, own, wanted)))
        piece = attrs.evolve(piece, first_row=first_row + start, **naming)  # type: ignore[arg-type]
        columns = [
            held[it](rows) if it in held else schema.read(schema.columns[it], piece)[own]
            for it in places
        ]
        return stack(columns, Context())

    def forget() -> None:
        batches.clear()
        held.clear()

    return BatchedMatrix(bounds, len(schema.columns), block, forget)


def _held(schema: "Schema", column: Column, values: Values) -> Callable[[Rows], Array]:
    if values.distinct is None:
        return values.data.__getitem__
    count = len(values.distinct)
    codes = values.data.astype(code_type(count), copy=False)
    numbers = schema.encode(column, attrs.evolve(values, data=np.append(np.arange(count), -1)))
    return lambda rows: numbers.take(codes[rows])
