"""Columns that are nearly always in one bin, such as word counts. Each row lists its exceptions."""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import inline, kernel, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, as_int, at, lowest_bit, prefetch
from ensemblekit_plugins.kernels.vectors import bits, load
from ensemblekit_plugins.trees.binning import Bins
from ensemblekit_plugins.trees.growing.state import record

# Fewer such columns are cheaper to bundle, and fuller ones to tally in a lane each.
_FEWEST_COLUMNS = 64
_MOST_EXCEPTIONS = 1 / 8
_PROBED_ROWS = 128
_LANES_PER_ROW, _LANES_PER_EXCEPTION = 10, 2  # the costs of a list, in tallies of a lane
_CELLS_PER_GROUP = 2**15  # so that a tally fits the cache
_LANES = 32

SCATTERED = record(integers="column usual_bin first_cell")


class Scattered(NamedTuple):
    """The columns are in groups, each of which one task tallies and scans."""

    members: ek.Array
    groups: ek.Array  # (groups, 3): the first member, the one past the last, and their cells
    starts: ek.Array  # (groups, rows + 1): where each row's exceptions are in `cells`
    cells: ek.Array  # each exception's cell in its group's tally


def list_scattered(bins: Bins, members: ek.Array, n_threads: int) -> Scattered:
    sizes = bins.columns["n_bins"][members["column"]] + 1
    before = sizes.cumsum() - sizes
    n_groups = -(-sizes.sum() // (_CELLS_PER_GROUP * n_threads)) * n_threads
    bounds = np.unique(before.searchsorted(np.linspace(0, sizes.sum(), n_groups + 1)))
    firsts, stops = bounds[:-1], bounds[1:]
    members["first_cell"] = before - before[firsts].repeat(stops - firsts)
    n_cells = members["first_cell"][stops - 1] + sizes[stops - 1]
    groups = np.column_stack((firsts, stops, n_cells))
    starts = np.zeros((len(groups), bins.codes.shape[1] + 1), np.int64)
    found = Scattered(members, groups, starts, np.empty(0, np.uint32))
    if len(members):
        _list_exceptions(found, bins.codes)
        np.cumsum(starts, out=starts.reshape(-1))
        found = found._replace(cells=np.empty(starts[-1, -1], np.uint32))
        _list_exceptions(found, bins.codes)
    return found


def find_scattered(bins: Bins) -> tuple[ek.Array, int]:
    """Such columns, and the number of lanes that would take as long to tally.

    Judged by a few rows, as a mistake costs only time. One column is left for the lanes.
    """
    columns = np.flatnonzero(bins.columns["varies"])[1:]
    if len(columns) < _FEWEST_COLUMNS:
        return np.zeros(0, SCATTERED), 0
    n_rows = bins.codes.shape[1]
    probed = bins.codes[columns[:, None], np.arange(_PROBED_ROWS) * n_rows // _PROBED_ROWS]
    usual = np.sort(probed, kind="stable")[:, _PROBED_ROWS // 2]
    shares = (probed != usual[:, None]).mean(axis=1)
    chosen = np.flatnonzero(shares <= _MOST_EXCEPTIONS)
    members = np.zeros(len(chosen), SCATTERED)
    members["column"], members["usual_bin"] = columns[chosen], usual[chosen]
    cost = int(_LANES_PER_ROW + _LANES_PER_EXCEPTION * shares[chosen].sum())
    return members if len(members) >= _FEWEST_COLUMNS else members[:0], cost


@inline
def _note(found: Scattered, starts: Pointer, row: int, cell: int) -> None:
    if len(found.cells):
        starts[row] -= 1
        found.cells[starts[row]] = cell
    else:
        starts[row] += 1


@kernel
def _list_exceptions(found: Scattered, codes: ek.Array) -> None:
    """Count each row's or, given room for them and where each row's end, fill them in."""
    n_rows = codes.shape[1]
    for group in range(len(found.groups)):
        starts = at(found.starts, group * (n_rows + 1))
        for member in found.members[found.groups[group, 0] : found.groups[group, 1]]:
            own = at(codes, member.column * n_rows)
            for row in range(n_rows % _LANES):
                if own[row] != member.usual_bin:
                    _note(found, starts, row, member.first_cell + as_int(own[row]))
            for first in range(n_rows % _LANES, n_rows, _LANES):
                unusual = bits(load(at(own, first), _LANES) == member.usual_bin) ^ 2**_LANES - 1
                while unusual:
                    row, unusual = first + lowest_bit(unusual), unusual & unusual - 1
                    _note(found, starts, row, member.first_cell + as_int(own[row]))


@subroutine
def add_exceptions(
    found: Scattered,
    group: int,
    rows: Pointer,
    count: int,
    words: Pointer,
    tally: Pointer,
    wide: int,
) -> tuple[int, int]:
    """Tally the rows in a group's columns, and return their total."""
    starts, cells = at(found.starts, group * found.starts.shape[1]), at(found.cells, 0)
    total = wide_total = 0
    for place in range(count):
        row = as_int(rows[place])
        prefetch(at(starts, as_int(rows[place + 16])))
        prefetch(at(cells, starts[as_int(rows[place + 8])]))
        word, wide_word = words[row << wide], words[(row << wide) + wide]
        total, wide_total = total + word, wide_total + wide_word
        for index in range(starts[row], starts[row + 1]):
            cell = at(tally, as_int(cells[index]) << wide)
            cell[0] += word
            if wide:
                cell[1] += wide_word
    return total, wide_total


@inline
def fill_in(
    member: Record, n_bins: int, tally: Pointer, totals: tuple[int, int], cells: Pointer, wide: int
) -> bool:
    """Copy a column's tally, with the rest in its usual bin. Say whether any row is elsewhere."""
    own, varies = at(tally, member.first_cell << wide), False
    for word in range(1 + wide):
        left_over = totals[1] if word else totals[0]
        for cell in range(word, n_bins + 1 << wide, 1 + wide):
            cells[cell] = own[cell]
            left_over -= own[cell]
            varies |= own[cell] != 0
        cells[(member.usual_bin << wide) + word] = left_over
    return varies
