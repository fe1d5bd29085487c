"""Several columns in one lane, so that a row adds to one cell instead of one per column.

A bundle's code numbers the combinations of bins that occur. Forty one-hot columns have 41, so they
cost what one column does. The columns' own histograms are then worked out from the bundle's.
"""

from typing import NamedTuple

import numpy as np

import ensemblekit as ek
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


class _Bundle(NamedTuple):
    columns: list[int]
    codes: ek.Array
    combinations: ek.Array  # (codes, columns): the bin that each code stands for in each column

    def usual_bins(self) -> ek.Array:
        ordered = np.sort(self.combinations, axis=0, kind="stable")
        return ordered[len(ordered) // 2]  # type: ignore[no-any-return]

    def n_shares(self) -> int:
        return int(np.sum(self.combinations != self.usual_bins())) * (len(self.columns) > 1)


def lay_out_lanes(bins: Bins, columns: ek.Integers) -> tuple[Lanes, list[ek.Array]]:
    """Lanes for these columns, and each lane's codes."""
    bundles = _bundle(bins, columns)
    lanes = np.zeros(len(bundles), LANE)
    lanes["n_codes"] = [len(bundle.combinations) for bundle in bundles]
    lanes["n_members"] = [len(bundle.columns) for bundle in bundles]
    lanes["first_member"] = np.cumsum(lanes["n_members"]) - lanes["n_members"]
    members = np.zeros(lanes["n_members"].sum(), MEMBER)
    members["column"] = [column for bundle in bundles for column in bundle.columns]
    shares = [np.empty((0, 2), np.uint8)]
    for lane in np.flatnonzero(lanes["n_members"] > 1):
        by_column, usual = bundles[lane].combinations.T, bundles[lane].usual_bins()
        owners, combinations = np.nonzero(by_column != usual[:, None])
        own = members[lanes["first_member"][lane] :][: len(usual)]
        own["usual_bin"], own["n_shares"] = usual, np.bincount(owners, minlength=len(usual))
        shares.append(np.column_stack((combinations, by_column[owners, combinations])))
    members["first_share"] = np.cumsum(members["n_shares"]) - members["n_shares"]
    packed = np.concatenate(shares).astype(np.uint8).view(SHARE).ravel()
    return Lanes(lanes, members, packed), [bundle.codes for bundle in bundles]


def _bundle(bins: Bins, columns: ek.Integers) -> list[_Bundle]:
    n_codes = bins.columns["n_bins"] + 1
    bundles: list[_Bundle] = []
    for column in columns[np.argsort(n_codes[columns], kind="stable")].tolist():
        alone = _Bundle([column], bins.codes[column], np.arange(n_codes[column])[:, None])
        if bundles and (joined := _join(bundles[-1], alone)):
            bundles[-1] = joined
        else:
            bundles.append(alone)
    return bundles


def _join(bundle: _Bundle, single: _Bundle) -> _Bundle | None:
    """The two as one, if that fits and pays."""
    n_codes, n_rows = len(single.combinations), len(single.codes)
    if n_codes > min(_MAX_COMBINATIONS // 2, n_rows // _ROWS_PER_SHARE):
        return None
    pairs = (bundle.codes.astype(np.uint16) * np.uint16(n_codes) + single.codes).astype(np.intp)
    occurs = np.zeros(len(bundle.combinations) * n_codes, np.bool_)
    occurs[pairs] = True
    if np.count_nonzero(occurs) > _MAX_COMBINATIONS:
        return None
    earlier, later = np.divmod(np.flatnonzero(occurs), n_codes)
    combinations = np.column_stack((bundle.combinations[earlier], later)).astype(np.uint8)
    joined = _Bundle(bundle.columns + single.columns, bundle.codes, combinations)
    if (joined.n_shares() - bundle.n_shares()) * _ROWS_PER_SHARE > n_rows:
        return None
    return joined._replace(codes=(np.cumsum(occurs) - 1).astype(bundle.codes.dtype).take(pairs))
