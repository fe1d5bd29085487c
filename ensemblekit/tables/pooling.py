"""Bringing the processes of one fit to agree on each column's kind and on its distinct cells.

After that, whatever decides from those decides alike in every process, and as for the whole table.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from ensemblekit.errors import DataError
from ensemblekit.share import Share
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.forms import Form, recoded
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Census, Values, is_missing

MAX_POOLED_CELLS = 1_000_000
"""The most distinct cells of one column that are sent between processes."""

type _Forms = dict[tuple[str, str], Form]
type _Cells = dict[Any, tuple[int, int]] | None
"""Each cell's count and first row, or None past the limit."""


def pooled(data: Dataset, features: Sequence[str]) -> Dataset:
    """`data`, in which these features and the roles' columns are typed from all shares."""
    if (share := data.table.share).is_whole:
        return data
    owners = {role: "X" if it.by_name else role for role, it in data.given.items()}
    tables = {owners[role]: it.table for role, it in data.given.items()} | {"X": data.table}
    whole = [(owners[role], name) for role, it in data.given.items() for name in it.names]
    whole += [("X", name) for name in features if name in data.categorical]
    foreseen = {
        ("X", name): data.table.plain_form(name) for name in features if ("X", name) not in whole
    }
    keys = whole + [key for key, form in foreseen.items() if form is None]
    read = {(owner, name): tables[owner].column(name) for owner, name in keys}
    own = {key: form for key, form in foreseen.items() if form}
    forms = share.combine(own | {key: Form.of(it) for key, it in read.items()}, _join_forms)
    coded = sorted(
        (owner, name)
        for (owner, name), form in forms.items()
        if form.dtype is None or (owner == "X" and name in data.categorical)
    )
    read |= {key: data.table.column(key[1]) for key in coded if key not in read}
    read = {key: forms[key].imposed_on(values) for key, values in read.items()}
    titles = [f"{tables[owner].source}, column {name!r}" for owner, name in coded]
    read |= zip(coded, with_all_cells([read[key] for key in coded], titles, share), strict=True)
    plain = {key: form for key, form in forms.items() if key not in read or form.dtype is not None}
    tables = {owner: _knowing(table, owner, read, plain) for owner, table in tables.items()}
    given = {role: attrs.evolve(it, table=tables[owners[role]]) for role, it in data.given.items()}
    return attrs.evolve(data, table=tables["X"], given=given)


def _join_forms(earlier: _Forms, later: _Forms) -> _Forms:
    if odd := earlier.keys() ^ later.keys():
        raise DataError(f"only some partitions have the column {min(odd)[1]!r}; give each the same")
    return {key: form.join(later[key]) for key, form in earlier.items()}


def _knowing(table: Table, owner: str, read: dict[tuple[str, str], Values], plain: _Forms) -> Table:
    return attrs.evolve(
        table,
        read=lambda at, *how: read.get((owner, table.names[at])) or table.read(at, *how),
        agreed={table.position(name): it for (whose, name), it in plain.items() if whose == owner},
    )


def with_all_cells(columns: list[Values], titles: Sequence[str], share: Share) -> list[Values]:
    """The columns as codes into the cells of all shares."""
    coded = [it if it.distinct is not None else Values(it.kind, *it.coded()) for it in columns]
    if share.is_whole or not coded:
        return coded
    everyones = share.combine([_cells_of(values, share) for values in coded], _join_cells)
    for place, (values, cells) in enumerate(zip(coded, everyones, strict=True)):
        if cells is None:
            raise DataError(
                f"{titles[place]} has more than {MAX_POOLED_CELLS:,} different values, too many to "
                "send between workers; ignore it, merge its rare values, or store it as numbers "
                "or dates"
            )
        counts, first_rows = np.array([*cells.values()], np.int64).reshape(-1, 2).T
        places = {cell: code for code, cell in enumerate(cells)}
        codes = recoded(attrs.evolve(values, distinct=_comparable(values)), places)
        census = Census(counts, first_rows - share.first_row)
        coded[place] = Values(values.kind, codes, list(cells), census=census)
    return coded


def _comparable(values: Values) -> list[Any]:
    """The cells with None for NaN, which equals nothing once it has been sent."""
    return [None if is_missing(cell) else cell for cell in values.coded()[1]]


def _cells_of(values: Values, share: Share) -> _Cells:
    codes, distinct = values.coded()
    if len(distinct) > MAX_POOLED_CELLS:
        return None
    census = Census.of(codes, len(distinct))
    first_rows = (census.first_rows + share.first_row).tolist()
    tallies = zip(census.counts.tolist(), first_rows, strict=True)
    return dict(zip(_comparable(values), tallies, strict=True))


def _join_cells(earlier: list[_Cells], later: list[_Cells]) -> list[_Cells]:
    return list(map(_join_column, earlier, later, strict=True))


def _join_column(earlier: _Cells, later: _Cells) -> _Cells:
    if earlier is None or later is None:
        return None
    both = earlier | later
    for cell in earlier.keys() & later.keys():
        (count, row), (more, later_row) = earlier[cell], later[cell]
        both[cell] = count + more, row if count else later_row
    return both if len(both) <= MAX_POOLED_CELLS else None
