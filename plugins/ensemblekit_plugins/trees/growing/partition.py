"""Keeping each node's rows together. Each shard does so for its own range of rows."""

from typing import NamedTuple

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    address_of,
    as_int,
    at,
    count_bits,
    pointer_to,
)
from ensemblekit_plugins.kernels.vectors import (
    Vector,
    bits,
    convert,
    gather,
    load,
    set_lanes_first,
    store,
    where,
)
from ensemblekit_plugins.trees.growing.fixed_point import shard_range
from ensemblekit_plugins.trees.growing.state import REST, SAMPLE, Sapling
from ensemblekit_plugins.trees.nodes import NO_SET

_LANES = 8


class _Rule(NamedTuple):
    codes: Pointer
    code_size: int
    others: Pointer  # on a category, the levels that part from the missing values
    is_category: bool
    last_left: int
    missing: int
    missing_left: int


@inline
def span_of(tree: Sapling, shard: int, group: int, node: int) -> Pointer:
    return at(tree.spans, ((shard * 2 + group) * tree.spans.shape[2] + node) * 2)


@inline
def _half(tree: Sapling, depth: int) -> Pointer:
    return at(tree.rows, (depth & 1) * tree.rows.shape[1])


@inline
def rows_of(tree: Sapling, shard: int, group: int, node: int) -> tuple[Pointer, int]:
    span = span_of(tree, shard, group, node)
    start, stop = as_int(span[0]), as_int(span[1])
    return at(_half(tree, tree.drafts[node].depth), start), stop - start


@subroutine
def sample_size(tree: Sapling, node: int) -> int:
    size = 0
    for shard in range(len(tree.spans)):
        size += rows_of(tree, shard, SAMPLE, node)[1]
    return size


@inline
def _place(target: Pointer, row: int, goes_left: int, left: int, right: int) -> tuple[int, int]:
    """Fill `target` from both ends. Writing to both costs less than a branch that is a toss-up."""
    target[left] = target[right] = row
    return left + goes_left, right - 1 + goes_left


@subroutine
def list_rows(tree: Sapling, shard: int) -> None:
    """Give the root all of a shard's rows: those of positive weight, then the rest."""
    start, stop = shard_range(tree, shard)
    target, left, right = _half(tree, 0), start, stop - 1
    if tree.task.weights:
        weights = pointer_to(tree.task.weights, np.float64)
        for row in range(start, stop):
            left, right = _place(target, row, weights[row] > 0, left, right)
    else:
        for row in range(start, stop):
            target[row] = row
        left = stop
    sample, rest = span_of(tree, shard, SAMPLE, 0), span_of(tree, shard, REST, 0)
    sample[0], sample[1], rest[0], rest[1] = start, left, left, stop


@inline
def gather_codes(first_byte: Pointer, code_size: int, indices: Vector) -> Vector:
    if code_size == 1:
        return convert(gather(first_byte, indices), np.int32)
    return convert(gather(pointer_to(address_of(first_byte), np.uint16), indices), np.int32)


@inline
def _goes_left(rule: _Rule, rows: Vector) -> int:
    """A bit for each of the rows."""
    codes = gather_codes(rule.codes, rule.code_size, rows)
    is_missing = codes == rule.missing
    if not rule.is_category:
        return int(bits(codes <= rule.last_left) | bits(is_missing) * rule.missing_left)
    levels = where(is_missing, 0, codes)
    is_other = convert(gather(rule.others, levels >> 3), np.int32) >> (levels & 7) & 1 == 1
    return int(bits(is_other) & ~bits(is_missing) ^ (2**_LANES - 1) * rule.missing_left)


@subroutine
def partition(tree: Sapling, shard: int, group: int, node: int) -> None:
    """Hand a split node's rows on to its children, filling its span from both ends."""
    final, draft, span = tree.nodes[node], tree.drafts[node], span_of(tree, shard, group, node)
    rule = _Rule(
        at(tree.codes, final.column * tree.codes.shape[1]),
        tree.code_size,
        at(tree.sets, (node * 2 + final.missing_left) * tree.sets.shape[2]),
        final.category_set != NO_SET,
        draft.last_left_bin,
        tree.columns[final.column].n_bins,
        as_int(final.missing_left),
    )
    rows, count = rows_of(tree, shard, group, node)
    target, left, right = _half(tree, draft.depth + 1), as_int(span[0]), as_int(span[1]) - 1
    odd_ones = _goes_left(rule, load(rows, _LANES))  # what lies past the span is some other row
    for place in range(count % _LANES):
        left, right = _place(target, rows[place], odd_ones >> place & 1, left, right)
    for first in range(count % _LANES, count, _LANES):
        some = load(at(rows, first), _LANES)
        lefts = _goes_left(rule, some)
        some = set_lanes_first(some, lefts)
        store(at(target, left), some)
        store(at(target, right + 1 - _LANES), some)
        left, right = left + count_bits(lefts), right - _LANES + count_bits(lefts)
    children = span_of(tree, shard, group, final.child)
    children[0], children[1], children[2], children[3] = span[0], left, left, span[1]
