"""Keeping each node's rows together. Each shard does so for its own range of rows."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, at, pointer_to
from ensemblekit_plugins.trees.growing.fixed_point import shard_range
from ensemblekit_plugins.trees.growing.state import REST, SAMPLE, Sapling
from ensemblekit_plugins.trees.nodes import NO_SET


@inline
def _span(tree: Sapling, shard: int, group: int, node: int) -> Pointer:
    return at(tree.spans, ((shard * 2 + group) * tree.spans.shape[2] + node) * 2)


@inline
def _half(tree: Sapling, depth: int) -> Pointer:
    return at(tree.rows, (depth & 1) * tree.rows.shape[1])


@inline
def rows_of(tree: Sapling, shard: int, group: int, node: int) -> tuple[Pointer, int]:
    span = _span(tree, shard, group, node)
    start, stop = np.int64(span[0]), np.int64(span[1])
    return at(_half(tree, tree.drafts[node].depth), start), stop - start  # type: ignore[return-value]


@subroutine
def sample_size(tree: Sapling, node: int) -> int:
    size = 0
    for shard in range(len(tree.spans)):
        size += rows_of(tree, shard, SAMPLE, node)[1]
    return size


@inline
def _place(target: Pointer, row: int, goes_left: bool, left: int, right: int) -> tuple[int, int]:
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
    sample, rest = _span(tree, shard, SAMPLE, 0), _span(tree, shard, REST, 0)
    sample[0], sample[1], rest[0], rest[1] = start, left, left, stop


@subroutine
def partition(tree: Sapling, shard: int, group: int, node: int) -> None:
    """Hand a split node's rows on to its children."""
    final, draft, span = tree.nodes[node], tree.drafts[node], _span(tree, shard, group, node)
    codes = at(tree.bins.codes, final.column * tree.bins.codes.shape[1])
    missing, missing_left = tree.bins.columns[final.column].n_bins, final.missing_left != 0
    rows, count = rows_of(tree, shard, group, node)
    target, left, right = _half(tree, draft.depth + 1), np.int64(span[0]), np.int64(span[1]) - 1
    if final.category_set == NO_SET:
        last_left, also_left = draft.last_left_bin, missing if missing_left else -1
        for place in range(count):
            row = rows[place]
            code = np.int64(codes[row])
            left, right = _place(
                target, row, (code <= last_left) | (code == also_left), left, right
            )
    else:
        others = at(tree.sets, (node * 2 + missing_left) * tree.sets.shape[2])
        for place in range(count):
            row = rows[place]
            code = np.int64(codes[row])
            is_other = (code < missing) & (
                others[min(code, missing - 1) >> 3] >> (code & 7) & 1 != 0
            )
            left, right = _place(target, row, is_other != missing_left, left, right)
    children = _span(tree, shard, group, final.child)
    children[0], children[1], children[2], children[3] = span[0], left, left, span[1]
