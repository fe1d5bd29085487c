"""Drawing a node's columns, and taking the cheapest way to each one's best split."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import at
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.growing.direct.cells import HEAD, Tallies, clear_cell
from ensemblekit_plugins.trees.growing.direct.gathering import gather_node, perfect_score
from ensemblekit_plugins.trees.growing.direct.histograms import NO_HISTOGRAM, Histograms, recall
from ensemblekit_plugins.trees.growing.direct.keeping import release
from ensemblekit_plugins.trees.growing.direct.previewing import MOST_ROWS_TO_PREVIEW, preview
from ensemblekit_plugins.trees.growing.direct.scanning import (
    bar_of,
    scan_column,
    score_without_split,
)
from ensemblekit_plugins.trees.growing.direct.sparse import Sparse, open_node
from ensemblekit_plugins.trees.growing.direct.tallying import read_codes, tally
from ensemblekit_plugins.trees.growing.frontier import draw_from, may_split, may_use, offer
from ensemblekit_plugins.trees.growing.partition import rows_of, span_of
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling


@subroutine
def search(tree: Sapling, work: Tallies, kept: Histograms, sparse: Sparse, node: int) -> int:
    """Offer the best split among the columns drawn for a node, and return the effort spent."""
    if not may_split(tree, node):
        release(tree, kept, node)
        return 0
    gather_node(tree, work, node)
    best, drawn = _draft_best(tree, work, kept, sparse, node)
    is_offered = best > -np.inf and offer(
        tree, node, tree.nodes[node].gain - score_without_split(tree, work, node)
    )
    if not is_offered or work.node.n_rows <= kept.least_rows:
        release(tree, kept, node)
    return int(drawn * (work.node.n_rows + 16) * work.node.cell_size // HEAD)


@inline
def _draft_best(
    tree: Sapling, work: Tallies, kept: Histograms, sparse: Sparse, node: int
) -> tuple[float, int]:
    """Return its score, and the columns drawn. One that is constant does not count as tried."""
    best, unbeatable, n_tried, drawn = -np.inf, perfect_score(tree, work, node), 0, 0
    rows, span = rows_of(tree, 0, SAMPLE, node)[0], span_of(tree, 0, SAMPLE, node)
    pool, n_columns = open_node(tree, sparse, rows, work.node.n_rows)
    is_small = work.node.n_rows <= MOST_ROWS_TO_PREVIEW and not work.node.n_channels
    may_preview, previewed, its_random = is_small and not len(sparse.entries.by_row), -1, 0
    while drawn < n_columns and n_tried < tree.settings.max_features and best < unbeatable:
        column = draw_from(tree, pool, n_columns, drawn)
        constant_in, drawn = at(work.constant_spans, 2 * column), drawn + 1
        if constant_in[0] <= span[0] < constant_in[1] or not may_use(tree, node, column):
            continue
        about, random, bar = tree.columns[column], tree.progress.random, best
        low, high = 0, about.n_bins
        if may_preview and not about.is_category:
            low, high = read_codes(tree, work, rows, column)
        varies, needs_tally = low < high, high == about.n_bins
        if needs_tally:
            varies, bar = _draft_if_better(tree, work, kept, sparse, node, column, best)
        elif varies:
            score = preview(tree, work, node, column, low, high)
            bar = where(score > best, bar_of(score), best)
        if not varies:
            constant_in[0], constant_in[1] = span[0], span[1]
        previewed = where(bar > best, where(needs_tally, -1, column), previewed)
        best, its_random, n_tried = bar, where(bar > best, random, its_random), n_tried + varies
    if previewed >= 0:  # with the random cut that it had then
        tree.progress.random, random = its_random, tree.progress.random
        best = _draft_if_better(tree, work, kept, sparse, node, previewed, -np.inf)[1]
        tree.progress.random = random
    return best, drawn


@subroutine
def _draft_if_better(
    tree: Sapling,
    work: Tallies,
    kept: Histograms,
    sparse: Sparse,
    node: int,
    column: int,
    bar: float,
) -> tuple[bool, float]:
    """Return whether the column varies in the node, and the score for the next one to beat."""
    if tree.drafts[node].histogram == NO_HISTOGRAM:
        count = tally(tree, work, sparse, rows_of(tree, 0, SAMPLE, node)[0], column)
    else:
        count = recall(tree, work, kept, node, column)
    if count:
        bar = scan_column(tree, work, node, column, count, bar)
    size, cells, present = work.node.cell_size, at(work.cells, 0), at(work.present, 0)
    for place in range(count):
        clear_cell(at(cells, present[place] * size), size)
    return count > 0, bar
