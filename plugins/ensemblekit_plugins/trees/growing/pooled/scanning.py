"""Finding the best cut in a column's running sums, a vector of cuts at a time."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, Record, at
from ensemblekit_plugins.kernels.vectors import (
    Vector,
    convert,
    counting,
    largest,
    load,
    repeat,
    smallest,
    where,
)
from ensemblekit_plugins.trees.growing.categories import optimism, record_sets, sort_levels
from ensemblekit_plugins.trees.growing.gain import (
    Terms,
    plain_score,
    split_score,
    terms_of,
    unsplit_score,
)
from ensemblekit_plugins.trees.growing.pooled.cells import LOW_HALF, STEP, Histograms, unpack
from ensemblekit_plugins.trees.growing.state import Sapling


class Sums(NamedTuple):
    """Running sums over `n_bins` bins. The cells after those hold the total, missing included."""

    words: Pointer
    wide_words: Pointer
    n_bins: int


@inline
def sums_of(tree: Sapling, work: Histograms, node: int, column: int) -> Sums:
    n_cells = work.pool.shape[2]
    words = at(work.pool, tree.drafts[node].histogram * 2 * n_cells + work.first_cells[column])
    return Sums(words, at(words, n_cells * work.job.wide), tree.columns[column].n_bins)


@inline
def may_cut(tree: Sapling, work: Histograms, node: int) -> Pointer:
    """By column: whether it is worth searching. Its sums are kept only while it is."""
    return at(work.may_cut, tree.drafts[node].histogram * work.may_cut.shape[1])


@inline
def _halves(words: Pointer, extra: int, total: int) -> tuple[Vector, Vector, Vector, Vector]:
    """The high and low halves of the left sides' sums, then of the right sides'."""
    cells = load(words, STEP)
    high = convert(cells >> 32, np.int32) + (extra >> 32)
    low = convert(cells, np.int32) + extra
    return high, low, (total >> 32) - high, total - low


@inline
def _packed_sides(
    rules: Record, job: Record, sums: Sums, first: int, extras: tuple[int, int], wide: bool
) -> tuple[Vector, tuple[Vector, Vector, Vector, Vector]]:
    """Which of a vector of cuts are allowed, and both sides' gradients and hessians."""
    total, wide_total = sums.words[sums.n_bins], sums.wide_words[sums.n_bins]
    min_count = int(np.ceil(rules.min_count))
    min_hessian = max(int(np.ceil(rules.min_hessian)), 0 if wide else min_count)
    high, left_h, other_high, right_h = _halves(at(sums.words, first), extras[0], total)
    left, right = convert(high, np.float32), convert(other_high, np.float32)
    # The padding past the last bin, plus the missing rows, could overflow.
    allowed = (left_h >= min_hessian) & (left_h <= (total & LOW_HALF) - min_hessian)
    if wide:
        fine_unit = 1 / job.fine_scale if job.fine_scale else 0.0
        high, left_n, other_high, right_n = _halves(
            at(sums.wide_words, first), extras[1], wide_total
        )
        left = left + convert(high, np.float32) * fine_unit
        right = right + convert(other_high, np.float32) * fine_unit
        allowed = allowed & (left_n >= min_count) & (right_n >= min_count)
    return allowed, (left, convert(left_h, np.float32), right, convert(right_h, np.float32))


@inline
def _long_sides(
    rules: Record, sums: Sums, first: int, extras: tuple[int, int]
) -> tuple[Vector, tuple[Vector, Vector, Vector, Vector]]:
    least = int(np.ceil(max(rules.min_hessian, rules.min_count)))
    left_h = load(at(sums.words, first), STEP) + extras[0]
    left = load(at(sums.wide_words, first), STEP) + extras[1]
    right, right_h = sums.wide_words[sums.n_bins] - left, sums.words[sums.n_bins] - left_h
    return (left_h >= least) & (right_h >= least), (
        convert(left, np.float32),
        convert(left_h, np.float32),
        convert(right, np.float32),
        convert(right_h, np.float32),
    )


@inline
def _best_cut(
    rules: Record,
    job: Record,
    sums: Sums,
    terms: Terms,
    missing_left: bool,
    wide: bool,
    plain: bool,
) -> tuple[float, int]:
    word, wide_word = _cell(sums, sums.n_bins)
    extras = word * missing_left, wide_word * missing_left
    best, best_first = repeat(np.float32(-np.inf), STEP), repeat(np.int32(0), STEP)
    for first in range(0, sums.n_bins, STEP):
        if not plain and job.long:
            allowed, sides = _long_sides(rules, sums, first, extras)
        else:
            allowed, sides = _packed_sides(rules, job, sums, first, extras, wide)
        score = plain_score(*sides, terms) if plain else split_score(*sides, terms)
        better = allowed & (score > best)
        best, best_first = where(better, score, best), where(better, first, best_first)
    top, cuts = largest(best), best_first + convert(counting(STEP), np.int32)
    return top, smallest(where(best == top, cuts, sums.n_bins))


@subroutine
def _scan(rules: Record, job: Record, sums: Sums, terms: Terms, candidate: Record) -> None:
    candidate.score = -np.inf
    has_missing = sums.words[sums.n_bins] != sums.words[sums.n_bins - 1]
    for side in range(1 + has_missing):
        # Constant flags give the common cases loops of their own.
        if job.long or not terms.plain:
            score, cut = _best_cut(rules, job, sums, terms, side == 1, job.wide != 0, False)
        elif job.wide:
            score, cut = _best_cut(rules, job, sums, terms, side == 1, True, True)
        else:
            score, cut = _best_cut(rules, job, sums, terms, side == 1, False, True)
        if score > candidate.score:
            candidate.score, candidate.cut, candidate.missing_left = score, cut, side


@subroutine
def _by_mean(
    rules: Record, work: Histograms, draft: Record, sums: Sums, member: int
) -> tuple[Sums, Pointer]:
    """A category's running sums again, over its levels in order of their mean.

    Levels too light for their mean to tell anything are left with the missing values.
    """
    room = work.level_keys.shape[1]
    levels, keys = at(work.level_numbers, member * 2 * room), at(work.level_keys, member * room)
    words, ordered = at(work.level_cells, member * 2 * room), at(levels, room)
    wide_words = at(words, room)
    count, mean = 0, draft.gradient / draft.hessian
    for level in range(sums.n_bins):
        gradient, hessian, _ = unpack(work, *_cell(sums, level))
        levels[count], keys[count] = level, gradient / hessian - mean
        count += hessian >= rules.least_level
    sort_levels(levels, keys, count, ordered)
    word = wide_word = 0
    for place in range(count):
        cell = _cell(sums, ordered[place])
        word, wide_word = word + cell[0], wide_word + cell[1]
        words[place], wide_words[place] = word, wide_word
    for place in range(count, count + STEP):
        words[place], wide_words[place] = sums.words[sums.n_bins], sums.wide_words[sums.n_bins]
    return Sums(words, wide_words, max(count, 1)), ordered


@inline
def _cell(sums: Sums, index: int) -> tuple[int, int]:
    before, is_later = max(index - 1, 0), index > 0
    return (
        sums.words[index] - sums.words[before] * is_later,
        sums.wide_words[index] - sums.wide_words[before] * is_later,
    )


@subroutine
def scan_column(tree: Sapling, work: Histograms, node: int, column: int, member: int) -> None:
    """Note the node's best cut of this column among the candidates."""
    draft, sums = tree.drafts[node], sums_of(tree, work, node, column)
    candidate, handicap = work.candidates[node & 1, column], 0.0
    if tree.columns[column].is_category:
        sums = _by_mean(tree.rules, work, draft, sums, member)[0]
        handicap = optimism(tree, sums.n_bins, tree.rules.noise)
    terms = terms_of(tree.rules, draft, tree.constraints.monotone[column])
    _scan(tree.rules, work.job, sums, terms, candidate)
    candidate.score -= handicap
    # Sides that are too small here are smaller still further down.
    is_spent = candidate.score == -np.inf and not tree.settings.constrained
    if is_spent and not tree.columns[column].is_category:
        may_cut(tree, work, node)[column] = False


@subroutine
def draft_split(tree: Sapling, work: Histograms, node: int, column: int) -> float:
    """Make a column's candidate the node's split, and return its gain in full precision."""
    draft, final = tree.drafts[node], tree.nodes[node]
    candidate, sums = work.candidates[node & 1, column], sums_of(tree, work, node, column)
    cut = candidate.cut
    if tree.columns[column].is_category:
        sums, ordered = _by_mean(tree.rules, work, draft, sums, 0)
        record_sets(tree, node, ordered, cut + 1, sums.n_bins)
    missing, wide_missing = _cell(sums, sums.n_bins)
    word = sums.words[cut] + missing * candidate.missing_left
    wide_word = sums.wide_words[cut] + wide_missing * candidate.missing_left
    left, left_h, draft.left_count = unpack(work, word, wide_word)
    draft.left_gradient, draft.left_hessian, draft.saw_missing = left, left_h, missing != 0
    final.column, final.missing_left = column, candidate.missing_left
    draft.last_left_bin, draft.first_right_bin = cut, cut + 1
    while (
        draft.first_right_bin < sums.n_bins and sums.words[draft.first_right_bin] == sums.words[cut]
    ):
        draft.first_right_bin += 1
    terms = terms_of(tree.rules, draft, 0)
    score = split_score(left, left_h, draft.gradient - left, draft.hessian - left_h, terms)
    return float(score - unsplit_score(draft.gradient, draft.hessian, terms))
