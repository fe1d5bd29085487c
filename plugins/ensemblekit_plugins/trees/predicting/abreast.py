"""Prediction for a few rows of small trees: a sweep whose vector holds trees in place of rows.

Step `k` applies split `k` of 64 trees to one row. The row's codes stay in a few registers, and
one shuffle gives each tree the code that it asks for.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.core.registry import cpu_target

import ensemblekit as ek
from ensemblekit_plugins.kernels import Strided, aligned_zeros, inline, kernel
from ensemblekit_plugins.kernels.primitives import (
    Pointer,
    as_int,
    at,
    call_llvm,
    intrinsic,
    on_stack,
)
from ensemblekit_plugins.kernels.vectors import Vector, load, repeat, store, where
from ensemblekit_plugins.trees.encoding import Codebook
from ensemblekit_plugins.trees.nodes import NO_SET
from ensemblekit_plugins.trees.predicting.forest import narrowed
from ensemblekit_plugins.trees.predicting.planes import MISSING, ByteTrees, Planes, code_of
from ensemblekit_plugins.trees.predicting.walking import add_leaves

_TREES = 64
_MAX_PLANES = 256
_MAX_LEVEL_BYTES = 2**26
_PLANE, _MISSING_LEFT, _LIMIT, _REGION = range(4)


class Abreast(NamedTuple):
    """Trees in blocks of 64. A step that is no split on a number has a limit that no code exceeds.

    `levels` has a row for each level of each category, and a last one for its other codes. That is
    (blocks, steps / 8, trees) bytes, with a bit for each step at which the level goes right.
    """

    codebook: Codebook
    steps: ek.Array  # (blocks, steps, the four fields, trees)
    categories: ek.Array  # a plane, its first row of `levels`, and its number of levels
    levels: ek.Array
    first_regions: ek.Array
    values: ek.Floats
    columns: ek.Array
    start: ek.Floats


def can_shuffle_bytes() -> bool:
    """Whether the CPU shuffles 64 bytes in one instruction. Without that, walking is quicker."""
    return "+avx512vbmi" in cpu_target.target_context.codegen().magic_tuple()[2].split(",")


def lay_out_abreast(planes: Planes) -> Abreast | None:
    """None if there are more planes than a byte can number, or too many levels to list."""
    trees, sizes = planes.trees, np.diff(planes.trees.first_splits)
    n_blocks, n_steps = -(-len(sizes) // _TREES), int(sizes.max())
    categories = _categories(trees)
    shape = int((categories[:, 2] + 1).sum()), n_blocks * -(-n_steps // 8) * _TREES
    if len(planes.columns) > _MAX_PLANES or shape[0] * shape[1] > _MAX_LEVEL_BYTES:
        return None
    steps = aligned_zeros((n_blocks, n_steps, 4, _TREES), np.uint8)
    steps[:, :, _LIMIT] = MISSING
    levels, by_plane = aligned_zeros(shape, np.uint8), np.zeros((_MAX_PLANES, 3), np.int64)
    by_plane[categories[:, 0]] = categories
    _fill(trees, by_plane, steps, levels)
    first_regions = (trees.first_splits[:-1] + np.arange(len(sizes))).astype(np.int32)
    leaves = narrowed(trees.values, np.repeat(trees.columns, sizes + 1))
    codebook = planes.codebook(np.dtype(np.float64))
    return Abreast(codebook, steps, categories, levels, first_regions, *leaves, planes.start)


def _categories(trees: ByteTrees) -> ek.Array:
    is_category = trees.splits["category_set"] != NO_SET
    planes, sets = (trees.splits[field][is_category] for field in ("plane", "category_set"))
    rows, first = [], 0
    for plane in np.unique(planes):
        is_member = np.unpackbits(
            np.bitwise_or.reduce(trees.sets[sets[planes == plane]]), bitorder="little"
        )
        rows.append((plane, first, count := len(np.trim_zeros(is_member, "b"))))
        first += count + 1
    return np.array(rows, np.int64).reshape(-1, 3)


@kernel
def _fill(trees: ByteTrees, categories: ek.Array, steps: ek.Array, levels: ek.Array) -> None:
    for tree in range(len(trees.columns)):
        block, lane, first = tree // _TREES, tree % _TREES, trees.first_splits[tree]
        for step in range(trees.first_splits[tree + 1] - first):
            split = trees.splits[first + step]
            steps[block, step, _REGION, lane] = split.region
            if split.category_set == NO_SET:
                steps[block, step, _PLANE, lane] = split.plane
                steps[block, step, _MISSING_LEFT, lane] = split.missing_left
                steps[block, step, _LIMIT, lane] = split.limit
                continue
            first_row, n_levels = categories[split.plane, 1], categories[split.plane, 2]
            byte = (block * (steps.shape[1] + 7 >> 3) + (step >> 3)) * _TREES + lane
            for level in range(n_levels + 1):
                members = trees.sets[split.category_set, level >> 3] if level < n_levels else 0
                goes_right = as_int(members) >> (level & 7) & 1 == split.missing_left
                levels[first_row + level, byte] |= as_int(goes_right) << (step & 7)


@inline
def _code_row(trees: Abreast, matrix: ek.Array, row: int, codes: Pointer, levels: Pointer) -> None:
    """`levels` gets where each category's row of `trees.levels` starts."""
    for plane in range(len(trees.codebook.coders)):
        coder = trees.codebook.coders[plane]
        value = np.float64(matrix[np.uint64(row), np.uint64(coder.column)])
        codes[plane] = code_of(value, at(trees.codebook.edges, coder.first), coder.levels)
    for index in range(len(trees.categories)):
        category = at(trees.categories, 3 * index)
        level = min(as_int(codes[category[0]]), category[2])
        levels[index] = (category[1] + level) * trees.levels.shape[1]


@intrinsic
def _shuffle(_: Any, table: Any, picks: Any) -> Any:
    """Byte `picks[i] % 64` of `table` in each lane `i`. LLVM finds no portable form of this."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call_llvm(builder, "llvm.x86.avx512.permvar.qi.512", arguments[0].type, *arguments)

    return table(table, picks), emit


@inline
def _codes_of(planes: Vector, codes: Pointer, n_planes: int) -> Vector:
    found = _shuffle(load(codes, _TREES), planes)
    for first in range(_TREES, n_planes, _TREES):
        found = where(planes >= first, _shuffle(load(at(codes, first), _TREES), planes), found)
    return found


@inline
def _regions(trees: Abreast, block: int, codes: Pointer, levels: Pointer) -> Vector:
    n_steps, n_planes = trees.steps.shape[1], len(trees.codebook.coders)
    regions = by_level = repeat(np.uint8(0), _TREES)
    for number in range(n_steps):
        if not number & 7:
            by_level = repeat(np.uint8(0), _TREES)
            eight = at(trees.levels, (block * (n_steps + 7 >> 3) + (number >> 3)) * _TREES)
            for category in range(len(trees.categories)):
                by_level = by_level | load(at(eight, levels[category]), _TREES)
        step = at(trees.steps, (block * n_steps + number) * 4 * _TREES)
        code = _codes_of(load(at(step, _PLANE * _TREES), _TREES), codes, n_planes)
        code = code + load(at(step, _MISSING_LEFT * _TREES), _TREES)
        goes_right = code > load(at(step, _LIMIT * _TREES), _TREES)
        goes_right = goes_right | (by_level & 1 << (number & 7) > 0)
        moves = goes_right & (regions == load(at(step, _REGION * _TREES), _TREES))
        regions = where(moves, number + 1, regions)
    return regions


@kernel
def sweep_abreast(trees: Abreast, matrix: Strided, out: ek.Floats) -> None:
    """Set each row of `out` to the start plus its leaves, in the order of the trees."""
    codes, levels = on_stack(_MAX_PLANES, np.uint8), on_stack(_MAX_PLANES, np.int64)
    regions, ends = on_stack(_TREES, np.uint8), on_stack(_TREES, np.int32)
    for row in range(len(out)):
        _code_row(trees, matrix, row, codes, levels)
        for output in range(len(trees.start)):
            at(out, row * len(trees.start))[output] = at(trees.start, 0)[output]
        for block in range(len(trees.steps)):
            store(regions, _regions(trees, block, codes, levels))
            n_trees = min(_TREES, len(trees.first_regions) - block * _TREES)
            for tree in range(n_trees):
                ends[tree] = ~(at(trees.first_regions, block * _TREES)[tree] + regions[tree])
            add_leaves(ends, (1, n_trees), trees.values, at(trees.columns, 0), out[row:])
