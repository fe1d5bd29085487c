"""Walking sparse rows, at the cost of their stored values.

A row of zeros takes one path down each tree. Any other row follows it as far as the first fork on
a column that the row stores, so its walk starts there. Most rows skip most trees altogether.
"""

from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel
from ensemblekit_plugins.kernels.primitives import address_of, as_int, at, on_stack
from ensemblekit_plugins.trees.predicting.forest import Forest
from ensemblekit_plugins.trees.predicting.walking import (
    BOTH_LISTS,
    WALKS,
    Paths,
    Walks,
    add_leaves,
    lay_out_paths,
    walk_all,
    way_on,
)

type Stored = tuple[ek.Array, ek.Array, ek.Floats]


def stored_values(matrix: Any) -> Stored:
    """A CSR array's row starts, columns and values, in the one set of types that kernels take."""
    firsts, columns = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
    return firsts, columns, matrix.data.astype(np.float64)


class Shortcuts(NamedTuple):
    """The columns that the trees use are numbered from one. Number zero stands for all others."""

    numbers: ek.Array  # of each column, up to one past the last that is used
    zero_leaves: ek.Array  # per tree, where a row of zeros ends
    firsts: ek.Array  # per number, and one more: where its `turns` start
    turns: ek.Array  # a tree, and a fork on its path for zeros


class SparseTrees:
    def __init__(self, forest: Forest) -> None:
        self._paths = paths = lay_out_paths(forest)
        columns = paths.forks["column"]
        is_used = np.bincount(columns, minlength=1) > 0
        numbers = np.append(is_used.cumsum() * is_used, 0).astype(np.int32)
        columns[:] = numbers[columns]
        zero_leaves, turns = paths.roots.copy(), np.empty((len(columns), 2), np.int32)
        turns = turns[: _follow_zeros(paths, zero_leaves, turns)]
        turns = turns[columns[turns[:, 1]].argsort()]
        firsts = columns[turns[:, 1]].searchsorted(np.arange(is_used.sum() + 2))
        self._shortcuts = Shortcuts(numbers, zero_leaves, firsts, turns)

    def predict(self, matrix: Any) -> ek.Floats:
        """For a CSR array in canonical form."""
        out, shortcuts = np.tile(self._paths.start, (matrix.shape[0], 1)), self._shortcuts
        cells, places = np.zeros((1, len(shortcuts.firsts))), np.empty_like(shortcuts.zero_leaves)
        _walk_rows(self._paths, shortcuts, stored_values(matrix), cells, places, out)
        return out


@kernel
def _follow_zeros(paths: Paths, places: ek.Array, turns: ek.Array) -> int:
    """Move `places` down to the leaves. List the forks on the way, and return their number."""
    count = 0
    for tree in range(len(places)):
        while places[tree] >= 0:
            turns[count, 0], turns[count, 1], count = tree, places[tree], count + 1
            fork = paths.forks[places[tree]]
            places[tree] = at(fork.places, 0)[way_on(fork, paths.sets, 0.0, False)]
    return count


@inline
def _number_of(column: int, shortcuts: Shortcuts) -> int:
    return as_int(at(shortcuts.numbers, 0)[min(column, len(shortcuts.numbers) - 1)])


@inline
def _start_no_lower(number: int, shortcuts: Shortcuts, places: ek.Array) -> None:
    """Unsigned, a fork is less than the forks below it and than any leaf."""
    for index in range(at(shortcuts.firsts, 0)[number], at(shortcuts.firsts, 1)[number]):
        turn = at(shortcuts.turns, 2 * index)
        place = at(places, turn[0])
        place[0] = min(np.uint32(place[0]), np.uint32(turn[1]))


@kernel
def _walk_rows(
    paths: Paths,
    shortcuts: Shortcuts,
    stored: Stored,
    cells: ek.Floats,
    places: ek.Array,
    out: ek.Floats,
) -> None:
    """Add each row's leaves to `out`. `cells` is one row of zeros, and is left so."""
    firsts, columns, values = stored
    pending, rows = on_stack(BOTH_LISTS, np.int64), on_stack(WALKS, np.int64)
    for index in range(WALKS):
        rows[index] = address_of(at(cells, 0))
    for row in range(len(out)):
        is_plain = not paths.sets.size
        for tree in range(len(places)):
            at(places, 0)[tree] = at(shortcuts.zero_leaves, 0)[tree]
        for index in range(firsts[row], firsts[row + 1]):
            number, value = _number_of(at(columns, 0)[index], shortcuts), at(values, 0)[index]
            at(cells, 0)[number], is_plain = value, is_plain & (value == value)
            _start_no_lower(number, shortcuts, places)
        for first in range(0, len(places), WALKS):
            ends, n_trees, count = at(places, first), min(WALKS, len(places) - first), 0
            for tree in range(n_trees):
                pending[count] = as_int(ends[tree]) << 32 | tree
                count += ends[tree] >= 0
            walk_all(paths.forks, paths.sets, cells, Walks(pending, rows, ends), count, is_plain)
            add_leaves(ends, (1, n_trees), paths.values, at(paths.columns, 0), out[row:])
        for index in range(firsts[row], firsts[row + 1]):
            at(cells, 0)[_number_of(at(columns, 0)[index], shortcuts)] = 0.0
