"""The one view of rows and columns behind arrays, dataframes and files."""

import collections
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import attrs
import numpy as np

from ensemblekit.arrays import Array, Integers
from ensemblekit.errors import DataError, suggest
from ensemblekit.share import WHOLE, Share
from ensemblekit.tables.forms import Form
from ensemblekit.tables.values import Kind, Spelling, Values, is_missing, level_of

_NUMBERS = Form("number", np.dtype(np.float64), True)


class CellError(DataError):
    """A fault in one cell of a column. The table adds the column's name and the row's place."""

    def __init__(self, problem: str, row: int = 0) -> None:
        super().__init__(problem)
        self.row = row


@attrs.frozen(eq=False)
class Batch:
    """A run of a table's rows. `load(places)` gives them as a table that can read those columns.

    `head` has its first rows, to show the columns' types, unless an earlier batch has the same.
    """

    n_rows: int
    load: Callable[[Sequence[int]], Table]
    head: Table | None = None

    def take(self, mask: Array) -> Batch:
        head = self.head and self.head.take(mask[: self.head.n_rows])
        return Batch(_count(mask), lambda places: self.load(places).take(mask), head)


@attrs.frozen(kw_only=True, eq=False, slots=False)
class Table:
    """Columns that are converted only when asked for, so that an unused one cannot fail.

    `source` is what messages call the table. An array is not `named`: its columns are x0, x1, ...
    and if it holds only numbers, it is kept whole as `matrix`.

    A table in `batches` can still read a column whole. `share` says which of a fit's rows these
    are, and `agreed` holds the forms that all shares' plain columns have, by their places.
    """

    source: str
    names: tuple[str, ...]
    n_rows: int
    read: Callable[[int, Kind | None, Spelling], Values]
    named: bool = True
    matrix: Any = None
    lines: Integers | None = None
    first_row: int = 0
    batches: list[Batch] = attrs.Factory(list)
    share: Share = WHOLE
    agreed: Mapping[int, Form] | None = None

    @functools.cached_property
    def is_matrix(self) -> bool:
        """Whether it is an array of numbers, whole or in batches."""
        heads = [batch.head for batch in self.batches if batch.head] or [self]
        return all(head.matrix is not None for head in heads)

    @functools.cached_property
    def _positions(self) -> dict[str, list[int]]:
        positions = collections.defaultdict(list)
        for at, name in enumerate(self.names):
            positions[name].append(at)
        return dict(positions)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def position(self, name: str, remedy: str = "") -> int:
        """`remedy` is for a column that is absent, and that no other is named like."""
        found = self._positions.get(name, [])
        if not found:
            alike = [known for known in self.names if _loosely(known) == _loosely(name) != ""]
            remedy = f"did you mean {alike[0]}?" if alike else remedy or suggest(name, self.names)
            raise DataError(f"{self.source} has no column {name!r}; {remedy}")
        if len(found) > 1:
            raise DataError(
                f"{self.source} has {len(found)} columns named {name!r}; rename or remove one"
            )
        return found[0]

    def name_of(self, column: str | int) -> str:
        """The name of a column that is given by name or by position."""
        is_position = isinstance(column, int | np.integer) and not isinstance(column, bool)
        if is_position and str(column) not in self and abs(int(column) + 0.5) < len(self.names):
            return self.names[int(column)]
        return self.names[self.position(str(column))]

    def column(
        self, name: str, kind: Kind | None = None, spelling: Spelling | None = None
    ) -> Values:
        """A column as it is or, given a `kind`, as that kind. "text" types it from its cells."""
        at = self.position(name)
        with self.blaming(name):
            return as_kind(self.read(at, kind, spelling or {}), kind, spelling or {})

    def plain_form(self, name: str) -> Form | None:
        """The form of a column of numbers, booleans or dates, if it need not be read whole."""
        if self.is_matrix:
            return _NUMBERS
        if self.agreed is not None:
            return self.agreed.get(self.position(name))
        if not self.batches:
            return None
        at = self.position(name)
        with self.blaming(name):
            forms = [Form.of(it.head.read(at, None, {})) for it in self.batches if it.head]
            form = functools.reduce(Form.join, forms)
            is_evident = form.is_filled and all(it.kind == form.kind for it in forms)
            if form.dtype is not None and not is_evident:
                form = functools.reduce(Form.join, map(Form.of, pieces_of(self.batches, at)))
        return None if form.dtype is None else form

    @contextlib.contextmanager
    def blaming(self, name: str) -> Iterator[None]:
        """Adds the column's name, and any row's place, to an error."""
        try:
            yield
        except DataError as error:
            place = f", {self.place(error.row)}" if isinstance(error, CellError) else ""
            column = f", column {name!r}" if self.named or len(self.names) > 1 else ""
            raise DataError(f"{self.source}{place}{column}: {error}") from None

    def place(self, row: int) -> str:
        return f"row {self.first_row + row}" if self.lines is None else f"line {self.lines[row]}"

    def take(self, rows: Integers) -> Table:
        """Some of the rows, by place or by mask. Columns are still typed from all of the rows."""
        return attrs.evolve(
            self,
            n_rows=_count(rows),
            read=lambda at, kind, spelling: self._read_rows(at, kind, spelling, rows),
            matrix=None if self.matrix is None else self.matrix[rows],
            lines=None if self.lines is None else self.lines[rows],
            batches=self._masked_batches(rows) if rows.dtype == bool else [],
        )

    def _masked_batches(self, mask: Array) -> list[Batch]:
        masks = np.split(mask, np.cumsum([batch.n_rows for batch in self.batches], dtype=int))
        return list(map(Batch.take, self.batches, masks[:-1], strict=True))

    def _read_rows(self, at: int, kind: Kind | None, spelling: Spelling, rows: Integers) -> Values:
        try:
            return as_kind(self.read(at, kind, spelling), kind, spelling).take(rows)
        except CellError as error:
            raise DataError(f"in {self.place(error.row)}, {error}") from None

    def renamed(self, names: Sequence[str]) -> Table:
        return attrs.evolve(self, names=tuple(names))


def pieces_of(batches: Sequence[Batch], at: int) -> Iterator[Values]:
    return (batch.load([at]).read(at, None, {}) for batch in batches)


def _count(rows: Integers) -> int:
    return int(np.count_nonzero(rows)) if rows.dtype == bool else len(rows)


def _loosely(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold()))


def as_kind(values: Values, kind: Kind | None, spelling: Spelling) -> Values:
    """`values`, ready to be read as `kind`: text is parsed, and a date is never a number."""
    if kind in (None, "category"):
        return values
    if values.is_text:
        from ensemblekit.tables.cells import parse_distinct

        distinct = values.coded()[1]
        texts = [None if is_missing(cell) else _as_text(cell) for cell in distinct]
        return parse_distinct(values, texts, None if kind == "text" else kind, spelling)
    if kind == "text":
        return values
    if (values.kind == "date") != (kind == "date") and not np.isnan(values.numbers()).all():
        raise DataError(f"holds {values.kind}s where {kind}s are needed; convert it")
    return values


def _as_text(cell: Any) -> str | None:
    return cell if isinstance(cell, str) else level_of(cell)
