"""Finding the best cut among a column's occupied bins."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, at
from ensemblekit_plugins.kernels.vectors import last, load, repeat, running_sum, store, where
from ensemblekit_plugins.trees.growing.categories import optimism, record_sets, sort_levels
from ensemblekit_plugins.trees.growing.direct.tallying import (
    COUNT,
    GRADIENT,
    HEAD,
    HESSIAN,
    Tallies,
    add_cell,
    clear_cell,
)
from ensemblekit_plugins.trees.growing.frontier import last_bin_up_to, random_fraction
from ensemblekit_plugins.trees.growing.gain import Terms, split_score, terms_of, unsplit_score
from ensemblekit_plugins.trees.growing.state import Record, Sapling


@subroutine
def _information(amount: float) -> float:
    return float(amount * np.log(amount)) if amount > 0 else 0.0


@subroutine
def _channels_score(tree: Sapling, work: Tallies, left_h: float, terms: Terms) -> float:
    """The score of the cut whose left side's channels are in `work.left`."""
    left, total, right_h = at(work.left, HEAD), at(work.total, HEAD), work.total[HESSIAN] - left_h
    if tree.settings.entropy:
        score = -(_information(left_h) + _information(right_h))
        for channel in range(work.node.n_channels):
            score += _information(left[channel]) + _information(total[channel] - left[channel])
        return score
    scores = repeat(0.0, 4)
    for first in range(0, work.node.n_channels, 4):
        lefts = load(at(left, first), 4)
        scores = scores + split_score(
            lefts, left_h, load(at(total, first), 4) - lefts, right_h, terms
        )
    # Two classes are scored by one of them, so many classes count half.
    return float(last(running_sum(scores))) * (0.5 if tree.task.n_classes else 1.0)


@subroutine
def score_without_split(tree: Sapling, work: Tallies, node: int) -> float:
    total, terms = at(work.total, 0), terms_of(tree.rules, tree.drafts[node], 0)
    if work.node.n_channels == 0:
        return unsplit_score(total[GRADIENT], total[HESSIAN], terms)
    score = -_information(total[HESSIAN]) if tree.settings.entropy else 0.0
    for channel in range(HEAD, HEAD + work.node.n_channels):
        if tree.settings.entropy:
            score += _information(total[channel])
        else:
            score += unsplit_score(total[channel], total[HESSIAN], terms)
    return score


@inline
def _best_cut(
    tree: Sapling,
    work: Tallies,
    terms: Terms,
    bins: Pointer,
    cuts: tuple[int, int],
    extra: Pointer,
    has_channels: bool,
) -> tuple[float, int]:
    """The best in a range of cuts. Cut `c` has `bins[: c + 1]` and the `extra` cell on its left."""
    cells, total, size = at(work.cells, 0), at(work.total, 0), work.node.cell_size
    min_hessian, min_count = tree.rules.min_hessian, tree.rules.min_count
    left, left_h, left_n = extra[GRADIENT], extra[HESSIAN], extra[COUNT]
    whole, whole_h, whole_n = total[GRADIENT], total[HESSIAN], total[COUNT]
    if has_channels:
        clear_cell(at(work.left, 0), size)
        add_cell(at(work.left, 0), extra, size)
    best, best_cut = -np.inf, 0
    for cut in range(cuts[1]):
        cell = at(cells, bins[cut] * (size if has_channels else HEAD))
        left, left_h, left_n = left + cell[GRADIENT], left_h + cell[HESSIAN], left_n + cell[COUNT]
        if has_channels:
            add_cell(at(work.left, HEAD), at(cell, HEAD), size - HEAD)
        if cut < cuts[0] or left_h < min_hessian or left_n < min_count:
            continue
        if whole_h - left_h < min_hessian or whole_n - left_n < min_count:
            break
        if has_channels:
            score = _channels_score(tree, work, left_h, terms)
        else:
            score = split_score(left, left_h, whole - left, whole_h - left_h, terms)
        best_cut, best = where(score > best, cut, best_cut), where(score > best, score, best)
    return best, best_cut


@subroutine
def _sort_by_mean(tree: Sapling, work: Tallies, count: int) -> Pointer:
    """The levels by their mean in the channel where they differ most, or at random."""
    levels, keys, size = at(work.present, 0), at(work.keys, 0), work.node.cell_size
    total, chosen, widest = at(work.total, 0), GRADIENT, -1.0
    for channel in range(HEAD, HEAD + work.node.n_channels):
        mean, spread = total[channel] / total[HESSIAN], 0.0
        for place in range(count):
            cell = at(work.cells, levels[place] * size)
            excess = cell[channel] - mean * cell[HESSIAN]
            spread += excess * excess / cell[HESSIAN]
        if spread > widest:
            chosen, widest = channel, spread
    for place in range(count):
        cell = at(work.cells, levels[place] * size)
        excess = cell[chosen] / cell[HESSIAN] - total[chosen] / total[HESSIAN]
        keys[place] = random_fraction(tree) if tree.settings.random_splits else excess
    ordered = at(work.present, work.present.shape[1])
    sort_levels(levels, keys, count, ordered)
    return ordered


@subroutine
def _noise(tree: Sapling, work: Tallies) -> float:
    """The node's impurity per row, which is what a split at random would score."""
    if work.node.noise < 0:
        total, impurity = at(work.total, 0), 0.0
        if tree.task.n_classes and work.node.n_channels:
            for channel in range(HEAD, HEAD + work.node.n_channels):
                share = total[channel] / total[HESSIAN]
                impurity += total[channel] * (1 - share) / 2 * (1 + 3 * tree.settings.entropy)
        else:
            for place in range(work.node.n_rows):
                head = at(work.gathered, place * HEAD)
                excess = head[GRADIENT] - head[HESSIAN] * (total[GRADIENT] / total[HESSIAN])
                impurity += excess * excess * tree.task.n_outputs
            impurity *= work.node.n_rows / total[HESSIAN]
        work.node.noise = impurity / work.node.n_rows
    return float(work.node.noise)


@subroutine
def _random_cut(tree: Sapling, column: int, bins: Pointer, count: int) -> tuple[int, int]:
    """A cut at a random value between the node's extremes, and the last bin left of that value."""
    fraction = random_fraction(tree)
    if tree.bins.columns[column].is_category or count == 1:
        return int(fraction * (count - 1)), np.int64(bins[0])  # type: ignore[return-value]
    last_left, cut = (
        last_bin_up_to(tree, column, np.int64(bins[0]), np.int64(bins[count - 1]), fraction),
        0,
    )
    while bins[cut + 1] <= last_left:
        cut += 1
    return cut, last_left


@inline
def _draft_left_sums(draft: Record, work: Tallies, bins: Pointer, cut: int, extra: Pointer) -> None:
    sums, left = load(extra, HEAD), at(work.left, 0)
    for place in range(cut + 1):
        sums = sums + load(at(work.cells, bins[place] * work.node.cell_size), HEAD)
    store(left, sums)
    draft.left_gradient, draft.left_hessian = left[GRADIENT], left[HESSIAN]
    draft.left_count = left[COUNT]


@inline
def scan_column(
    tree: Sapling, work: Tallies, node: int, column: int, count: int, to_beat: float
) -> float:
    """Draft the best split of a tallied column if it beats `to_beat`. Return the higher merit."""
    about, bins, size = tree.bins.columns[column], at(work.present, 0), work.node.cell_size
    has_missing = bins[count - 1] == about.n_bins
    n_cuts, count, handicap = count - 1, count - has_missing, 0.0
    if about.is_category:
        bins = _sort_by_mean(tree, work, count)
        if count > 2 and not tree.settings.random_splits:
            handicap = optimism(tree, count, _noise(tree, work))
    cuts, drawn_bin = (0, n_cuts), -1
    if tree.settings.random_splits:
        cut, drawn_bin = _random_cut(tree, column, bins, count)
        cuts = (cut, cut + 1)
    draft, final = tree.drafts[node], tree.nodes[node]
    terms = terms_of(tree.rules, draft, tree.constraints.monotone[column])
    for missing_left in range(1 + has_missing):
        extra = at(work.cells, (about.n_bins + 1 - missing_left) * size)  # the next one is empty
        if size > HEAD:
            score, cut = _best_cut(tree, work, terms, bins, cuts, extra, True)
        else:
            score, cut = _best_cut(tree, work, terms, bins, cuts, extra, False)
        if score - handicap > to_beat:
            to_beat, final.gain = score - handicap, score
            final.column, final.missing_left, draft.saw_missing = column, missing_left, has_missing
            draft.last_left_bin = bins[cut]
            draft.first_right_bin = bins[cut + 1] if cut + 1 < count else about.n_bins
            if drawn_bin >= 0 and count > 1:
                draft.last_left_bin, draft.first_right_bin = drawn_bin, drawn_bin + 1
            _draft_left_sums(draft, work, bins, cut, extra)
            if about.is_category:
                record_sets(tree, node, bins, cut + 1, count)
    return to_beat
