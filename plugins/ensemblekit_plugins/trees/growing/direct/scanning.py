"""Finding the best cut among a column's occupied bins."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import hot_loop, inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, at
from ensemblekit_plugins.kernels.vectors import last, load, repeat, running_sum, store, where
from ensemblekit_plugins.trees.growing.categories import optimism, record_sets, sort_levels
from ensemblekit_plugins.trees.growing.direct.cells import COUNT, GRADIENT, HEAD, HESSIAN, Tallies
from ensemblekit_plugins.trees.growing.frontier import random_fraction
from ensemblekit_plugins.trees.growing.gain import Terms, split_score, terms_of, unsplit_score
from ensemblekit_plugins.trees.growing.state import Sapling

_ROUNDING = 1e-11


@subroutine
def _information(amount: float) -> float:
    return float(amount * np.log(amount)) if amount > 0 else 0.0


@inline
def _channels_score(node: Record, left: Pointer, total: Pointer, terms: Terms) -> float:
    left_h, right_h = left[HESSIAN], total[HESSIAN] - left[HESSIAN]
    if node.by_entropy:
        score = -(_information(left_h) + _information(right_h))
        for channel in range(HEAD, HEAD + node.n_channels):
            score += _information(left[channel]) + _information(total[channel] - left[channel])
        return score
    scores = repeat(0.0, 4)
    for first in range(HEAD, node.cell_size, 4):
        lefts = load(at(left, first), 4)
        scores = scores + split_score(
            lefts, left_h, load(at(total, first), 4) - lefts, right_h, terms
        )
    return float(last(running_sum(scores)) * node.channel_share)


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


class _Column(NamedTuple):
    """Cut `c` has the cells of `bins[: c + 1]`, and the `extra` cell, on its left."""

    cells: Pointer
    bins: Pointer
    n_cuts: int
    extra: Pointer
    total: Pointer


@inline
def bar_of(score: float) -> float:
    """What a later cut must beat. Scores that differ only by rounding tie, and the first wins."""
    return score + abs(score) * _ROUNDING


@inline
def _allows(rules: Record, left_h: float, left_n: float, whole_h: float, whole_n: float) -> bool:
    least_h, least_n = min(left_h, whole_h - left_h), min(left_n, whole_n - left_n)
    return bool((least_h >= rules.min_hessian) & (least_n >= rules.min_count))


@hot_loop
def _best_cut(column: _Column, rules: Record, terms: Terms) -> tuple[float, int]:
    cells, bins, n_cuts, extra, total = column
    left, left_h, left_n = extra[GRADIENT], extra[HESSIAN], extra[COUNT]
    whole, whole_h, whole_n = total[GRADIENT], total[HESSIAN], total[COUNT]
    bar, best_cut = -np.inf, 0
    for cut in range(n_cuts):
        cell = at(cells, bins[cut] * HEAD)
        left, left_h, left_n = left + cell[GRADIENT], left_h + cell[HESSIAN], left_n + cell[COUNT]
        if _allows(rules, left_h, left_n, whole_h, whole_n):
            score = split_score(left, left_h, whole - left, whole_h - left_h, terms)
            is_best = score > bar
            best_cut, bar = where(is_best, cut, best_cut), where(is_best, bar_of(score), bar)
    return bar, best_cut


@hot_loop
def _best_cut_of_channels(
    column: _Column, rules: Record, terms: Terms, node: Record, left: Pointer
) -> tuple[float, int]:
    cells, bins, n_cuts, before, total = column
    bar, best_cut, size = -np.inf, 0, node.cell_size
    for cut in range(n_cuts):
        cell = at(cells, bins[cut] * size)
        for first in range(0, size, 4):
            store(at(left, first), load(at(before, first), 4) + load(at(cell, first), 4))
        before = left
        if _allows(rules, left[HESSIAN], left[COUNT], total[HESSIAN], total[COUNT]):
            score = _channels_score(node, left, total, terms)
            is_best = score > bar
            best_cut, bar = where(is_best, cut, best_cut), where(is_best, bar_of(score), bar)
    return bar, best_cut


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
                impurity += excess * excess / head[HESSIAN] * tree.task.n_outputs
        work.node.noise = impurity * tree.rules.count_scale / total[COUNT]
    return float(work.node.noise)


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
    """Draft the best split of a tallied column if it beats `to_beat`. Return the new bar."""
    about, bins, size = tree.columns[column], at(work.present, 0), work.node.cell_size
    has_missing = bins[count - 1] == about.n_bins
    n_cuts, count, handicap = count - 1, count - has_missing, 0.0
    if about.is_category:
        bins = _sort_by_mean(tree, work, count)
        if count > 2 and not tree.settings.random_splits:
            handicap = optimism(tree, count, _noise(tree, work))
    draft, final = tree.drafts[node], tree.nodes[node]
    terms = terms_of(tree.rules, draft, tree.constraints.monotone[column])
    for missing_left in range(1 + has_missing):
        extra = at(work.cells, (about.n_bins + 1 - missing_left) * size)  # the next one is empty
        tallied = _Column(at(work.cells, 0), bins, n_cuts, extra, at(work.total, 0))
        if size > HEAD:
            bar, cut = _best_cut_of_channels(
                tallied, tree.rules, terms, work.node, at(work.left, 0)
            )
        else:
            bar, cut = _best_cut(tallied, tree.rules, terms)
        score = bar - abs(bar) * _ROUNDING
        if score - handicap > to_beat:
            to_beat, final.gain = bar - handicap, score
            final.column, final.missing_left, draft.saw_missing = column, missing_left, has_missing
            draft.last_left_bin = bins[cut]
            draft.first_right_bin = bins[cut + 1] if cut + 1 < count else about.n_bins
            _draft_left_sums(draft, work, bins, cut, extra)
            if about.is_category:
                record_sets(tree, node, bins, cut + 1, count)
    return to_beat
