"""Several columns in one lane, so that a row adds to one cell instead of one per column.

A bundle's code numbers the combinations of bins that occur. Forty one-hot columns have 41, so they
cost what one column does. The columns' own histograms are then worked out from the bundle's.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import kernel
from ensemblekit_plugins.trees.binning import Bins
from ensemblekit_plugins.trees.growing.state import record

_MAX_COMBINATIONS = 256
# Spreading one combination to one column, at every node, costs about as much as tallying this
# many rows. A column joins a bundle only if that leaves a saving.
_ROWS_PER_SHARE = 64

LANE = record(integers="n_codes first_member n_members")
# A column's shares say which combinations fall in which of its bins, bar its usual bin.
MEMBER = record(integers="column usual_bin first_share n_shares")
SHARE = np.dtype([("combination", "u1"), ("bin", "u1")])


class Lanes(NamedTuple):
    lanes: ek.Array
    members: ek.Array
    shares: ek.Array


class Bundle(NamedTuple):
    columns: list[int]
    usual_bins: list[int]
    codes: ek.Array
    combinations: ek.Array  # (codes, columns): the bin that each code stands for in each column
    n_shares: ek.Integers  # by code: the columns in which that is not the usual bin


def lay_out_lanes(bundles: list[Bundle]) -> Lanes:
    lanes = np.zeros(len(bundles), LANE)
    lanes["n_codes"] = [len(bundle.combinations) for bundle in bundles]
    lanes["n_members"] = [len(bundle.columns) for bundle in bundles]
    lanes["first_member"] = np.cumsum(lanes["n_members"]) - lanes["n_members"]
    members = np.zeros(lanes["n_members"].sum(), MEMBER)
    members["column"] = [column for bundle in bundles for column in bundle.columns]
    shares = [np.empty((0, 2), np.uint8)]
    for lane in np.flatnonzero(lanes["n_members"] > 1):
        by_column, usual = bundles[lane].combinations.T, np.array(bundles[lane].usual_bins)
        owners, combinations = np.nonzero(by_column != usual[:, None])
        own = members[lanes["first_member"][lane] :][: len(usual)]
        own["usual_bin"], own["n_shares"] = usual, np.bincount(owners, minlength=len(usual))
        shares.append(np.column_stack((combinations, by_column[owners, combinations])))
    members["first_share"] = np.cumsum(members["n_shares"]) - members["n_shares"]
    packed = np.concatenate(shares).astype(np.uint8).view(SHARE).ravel()
    return Lanes(lanes, members, packed)


def bundled(bins: Bins, columns: ek.Integers) -> Iterator[Bundle]:
    """A bundle is yielded as soon as it is complete, so a caller can give up early."""
    n_codes, bundle = bins.columns["n_bins"] + 1, None
    for column in columns[np.argsort(n_codes[columns], kind="stable")].tolist():
        own = np.arange(n_codes[column])
        alone = Bundle([column], [0], bins.codes[column], own[:, None], np.minimum(own, 1))
        joined = bundle and _join(bundle, alone)
        if bundle and not joined:
            yield bundle
        bundle = joined or alone
    if bundle:
        yield bundle


def _join(bundle: Bundle, single: Bundle) -> Bundle | None:
    """The two as one, if that fits and pays."""
    n_codes, n_rows = len(single.combinations), len(single.codes)
    if n_codes > min(_MAX_COMBINATIONS // 2, n_rows // _ROWS_PER_SHARE):
        return None
    table = np.zeros((len(bundle.combinations), n_codes), bundle.codes.dtype)
    _look_up_pairs(bundle.codes, single.codes, table, single.codes[:0])
    earlier, later = table.nonzero()
    usual = int(np.bincount(later).argmax())
    n_shares = bundle.n_shares[earlier] + (later != usual)
    added = n_shares.sum() - bundle.n_shares.sum() * (len(bundle.columns) > 1)
    if len(later) > _MAX_COMBINATIONS or added * _ROWS_PER_SHARE > n_rows:
        return None
    table[earlier, later], codes = np.arange(len(later)), np.empty_like(single.codes)
    _look_up_pairs(bundle.codes, single.codes, table, codes)
    combinations = np.empty((len(later), len(bundle.columns) + 1), np.uint8)
    combinations[:, :-1], combinations[:, -1] = bundle.combinations[earlier], later
    columns, usual_bins = bundle.columns + single.columns, [*bundle.usual_bins, usual]
    return Bundle(columns, usual_bins, codes, combinations, n_shares)


@kernel
def _look_up_pairs(firsts: ek.Array, seconds: ek.Array, table: ek.Array, found: ek.Array) -> None:
    """Find each row's entry in the table or, given no room for those, mark it."""
    if len(found):
        for row in range(len(found)):
            found[row] = table[firsts[row], seconds[row]]
    else:
        for row in range(len(firsts)):
            table[firsts[row], seconds[row]] = 1
