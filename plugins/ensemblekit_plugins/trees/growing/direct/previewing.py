"""A small node's best score on a column, without a tally. Only the winner then needs one.

Each row's code is tried as a cut, eight at once. That is quadratic, but has few branches to guess.
"""

import numpy as np

from ensemblekit_plugins.kernels import inline
from ensemblekit_plugins.kernels.primitives import at
from ensemblekit_plugins.kernels.vectors import largest, load, repeat, where
from ensemblekit_plugins.trees.growing.direct.cells import COUNT, GRADIENT, HEAD, HESSIAN, Tallies
from ensemblekit_plugins.trees.growing.frontier import last_bin_up_to, random_fraction
from ensemblekit_plugins.trees.growing.gain import split_score, terms_of
from ensemblekit_plugins.trees.growing.state import Sapling

MOST_ROWS_TO_PREVIEW = 24


@inline
def preview(tree: Sapling, work: Tallies, node: int, column: int, low: int, high: int) -> float:
    """For a node without channels, whose codes have been read: numbers from `low` to `high`."""
    codes, total, rules = at(work.codes, 0), at(work.total, 0), tree.rules
    terms = terms_of(rules, tree.drafts[node], tree.constraints.monotone[column])
    n_cuts, cuts, best = work.node.n_rows, load(codes, 8), repeat(-np.inf, 8)
    if tree.settings.random_splits:
        cut = last_bin_up_to(tree, column, low, high, random_fraction(tree))
        n_cuts, cuts = 1, repeat(np.int32(cut), 8)
    for first in range(0, n_cuts, 8):
        left = left_h = left_n = repeat(0.0, 8)
        for place in range(work.node.n_rows):
            head, is_left = at(work.gathered, place * HEAD), cuts >= codes[place]
            left = where(is_left, left + head[GRADIENT], left)
            left_h = where(is_left, left_h + head[HESSIAN], left_h)
            left_n = where(is_left, left_n + head[COUNT], left_n)
        right_h, right_n = total[HESSIAN] - left_h, total[COUNT] - left_n
        scores = split_score(left, left_h, total[GRADIENT] - left, right_h, terms)
        is_heavy = (left_h >= rules.min_hessian) & (right_h >= rules.min_hessian)
        is_allowed = is_heavy & (left_n >= rules.min_count) & (right_n >= rules.min_count)
        best, cuts = (
            where(is_allowed & (scores > best), scores, best),
            load(at(codes, first + 8), 8),
        )
    return float(largest(best))
