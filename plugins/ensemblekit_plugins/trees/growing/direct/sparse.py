"""Finding a node's entries: its cells above their column's lowest bin, where those are few.

A large node picks its own out of each column that it draws. A small one sorts all of its rows'
entries by column, and draws only among the columns that have some. The entries are listed from the
codes, so a sparse table and its dense twin give the same tree.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import hot_loop, inline, kernel, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, as_int, at
from ensemblekit_plugins.kernels.vectors import bits, load, where
from ensemblekit_plugins.trees.growing.direct.cells import Tallies
from ensemblekit_plugins.trees.growing.state import Sapling, new_record, record

_LEAST_COLUMNS = 64
_MOST_FILLED = 1 / 24
_MOST_LINKS = 2**18
_ROWS_PER_ENTRY = 2  # following an entry costs as much as reading this many rows' codes
_ENTRIES_PER_DRAW = 16  # and drawing a column, as much as following this many entries

_ENTRY = np.dtype([("index", "u4"), ("code", "u2")], align=True)  # the index of a row or a column
_LINK = np.dtype([("earlier", "u4"), ("place", "u4"), ("code", "u4")])


class Entries(NamedTuple):
    """Empty for a table that is not sparse."""

    column_starts: ek.Integers
    by_column: ek.Array
    row_starts: ek.Integers
    by_row: ek.Array


def entries_of(codes: ek.Array) -> Entries:
    n_columns, n_rows = codes.shape
    count = np.count_nonzero(codes) if n_columns >= _LEAST_COLUMNS else codes.size
    if count > _MOST_FILLED * codes.size:
        count = n_columns = n_rows = 0
    by_column, by_row = np.empty((2, count), _ENTRY)
    entries = Entries(np.zeros(n_columns + 1, int), by_column, np.zeros(n_rows + 2, int), by_row)
    if count:
        _list_entries(codes, entries)
    return entries


@kernel
def _list_entries(codes: ek.Array, entries: Entries) -> None:
    (n_columns, n_rows), (column_starts, by_column, row_starts, by_row) = codes.shape, entries
    count = 0
    for column in range(n_columns):
        for first in range(0, n_rows, 32):
            if first + 32 <= n_rows and not bits(load(at(codes, column * n_rows + first), 32) > 0):
                continue
            for row in range(first, min(first + 32, n_rows)):
                if codes[column, row]:
                    by_column[count].index, by_column[count].code = row, codes[column, row]
                    row_starts[row + 2] += 1
                    count += 1
        column_starts[column + 1] = count
    for row in range(n_rows):
        row_starts[row + 2] += row_starts[row + 1]
    for column in range(n_columns):  # each row's start moves on to its end, the next one's start
        for entry in by_column[column_starts[column] : column_starts[column + 1]]:
            place = row_starts[entry.index + 1]
            by_row[place].index, by_row[place].code = column, entry.code
            row_starts[entry.index + 1] += 1


class Sparse(NamedTuple):
    entries: Entries
    node: Record
    places: ek.Array  # of each of a large node's rows among them; stale for other rows
    links: ek.Array  # a small node's entries, from 1, chained by column
    last_links: ek.Array  # per column, or 0
    linked_columns: ek.Integers


def new_sparse(entries: Entries) -> Sparse:
    return Sparse(
        entries=entries,
        node=new_record(record(integers="is_linked n_columns")),
        places=np.zeros(len(entries.row_starts), np.uint32),
        links=np.zeros(min(_MOST_LINKS, len(entries.by_row) + 1), _LINK),
        last_links=np.zeros(len(entries.column_starts), np.uint32),
        linked_columns=np.zeros(len(entries.column_starts), np.int64),
    )


@inline
def open_node(tree: Sapling, sparse: Sparse, rows: Pointer, count: int) -> tuple[Pointer, int]:
    """The columns for the node to draw from, and their number."""
    if len(sparse.entries.by_row) and _index_node(tree, sparse, rows, count):
        return at(sparse.linked_columns, 0), sparse.node.n_columns
    return at(tree.candidates, 0), tree.task.n_candidates


@subroutine
def _index_node(tree: Sapling, sparse: Sparse, rows: Pointer, count: int) -> bool:
    """Note the rows' places, and link their entries if that is the cheaper way to find them."""
    starts, n_entries = at(sparse.entries.row_starts, 0), 0
    for place in range(count):
        sparse.places[rows[place]] = place
        n_entries += starts[rows[place] + 1] - starts[rows[place]]
    n_draws = tree.settings.max_features * max(1.0, len(tree.columns) / max(1, n_entries))
    effort = n_draws * (_ENTRIES_PER_DRAW + len(sparse.entries.by_row) / len(tree.columns))
    sparse.node.is_linked = n_entries < min(effort, len(sparse.links))
    if sparse.node.is_linked:
        _link(tree, sparse, rows, count)
    return bool(sparse.node.is_linked)


@hot_loop
def _link(tree: Sapling, sparse: Sparse, rows: Pointer, count: int) -> None:
    starts, by_row, links = at(sparse.entries.row_starts, 0), sparse.entries.by_row, sparse.links
    columns, last_links = at(sparse.linked_columns, 0), at(sparse.last_links, 0)
    for place in range(sparse.node.n_columns):
        last_links[columns[place]] = 0
    n_columns = n_links = 0
    for place in range(count):
        for entry in by_row[starts[rows[place]] : starts[rows[place] + 1]]:
            if tree.in_use[entry.index]:
                n_links += 1
                link, columns[n_columns] = links[np.uint64(n_links)], entry.index
                link.earlier, link.place, link.code = last_links[entry.index], place, entry.code
                n_columns += link.earlier == 0
                last_links[entry.index] = n_links
    sparse.node.n_columns = n_columns


@inline
def find_entries(work: Tallies, sparse: Sparse, rows: Pointer, column: int) -> tuple[int, int]:
    """Choose the rows with an entry, and set their codes. Return their count and highest code.

    The count is that of all the node's rows if the column is better read in full.
    """
    if not len(sparse.entries.by_row):
        return work.node.n_rows, 0
    if sparse.node.is_linked:
        return _follow_links(work, sparse, column)
    return _pick_from_column(work, sparse, rows, column)


@subroutine
def _follow_links(work: Tallies, sparse: Sparse, column: int) -> tuple[int, int]:
    chosen, codes, latest = at(work.chosen, 0), at(work.codes, 0), sparse.last_links[column]
    n_chosen = high = 0
    while latest:
        link = sparse.links[latest]
        chosen[n_chosen], codes[link.place] = link.place, link.code
        n_chosen, high, latest = n_chosen + 1, max(high, as_int(link.code)), link.earlier
    return n_chosen, high


@hot_loop
def _pick_from_column(work: Tallies, sparse: Sparse, rows: Pointer, column: int) -> tuple[int, int]:
    starts, count = at(sparse.entries.column_starts, column), work.node.n_rows
    if (starts[1] - starts[0]) * _ROWS_PER_ENTRY >= count:
        return count, 0
    chosen, codes, places = at(work.chosen, 0), at(work.codes, 0), at(sparse.places, 0)
    n_chosen = high = 0
    for entry in sparse.entries.by_column[starts[0] : starts[1]]:
        place = min(as_int(places[entry.index]), count - 1)
        is_own = rows[place] == entry.index
        chosen[n_chosen], codes[where(is_own, place, count)] = place, entry.code
        n_chosen, high = n_chosen + is_own, max(high, entry.code * is_own)
    return n_chosen, high
