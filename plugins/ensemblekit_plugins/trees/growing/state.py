"""A tree while it grows. Its memory is allocated once and reused by the trees that follow."""

from typing import Any, NamedTuple

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.kernels.primitives import Record
from ensemblekit_plugins.trees.binning import Bins
from ensemblekit_plugins.trees.nodes import NODE

# Rows are summed in chunks of this size, whatever the number of threads or processes.
CHUNK = ek.Share.ALIGNMENT
# Each of the five sums that the scales depend on is kept in this many ranges of magnitude.
N_MAGNITUDES = 132
# Each shard's rows are in two groups: the sample, and the rest, which only needs its leaves.
SAMPLE, REST = 0, 1


def record(floats: str = "", integers: str = "") -> np.dtype[np.void]:
    """A structure of float64 and int64 fields, from their names."""
    fields = [(name, "f8") for name in floats.split()] + [(name, "i8") for name in integers.split()]
    return np.dtype(fields, align=True)


# What the user asked for.
SETTINGS = record(
    "min_samples_leaf min_samples_split category_penalty",
    "max_depth max_leaves best_first max_features random_splits entropy constrained "
    "n_rows_in_all wants_long_sums",
)

# What this tree is fitted to. The last five are addresses of arrays, or zero for all ones.
TASK = record(
    "center reg_lambda reg_alpha gamma min_child_weight",
    "penalized n_outputs n_classes n_candidates wants_rest wants_values seed "
    "values hessians weights repeats leaves",
)

# The fixed-point scales, and the settings and the penalty in those units.
RULES = record(
    "gradient_scale hessian_scale count_scale fine_scale leaf_scale refinement noise "
    "reg_lambda reg_alpha min_gain min_hessian min_count min_split_count least_level",
    "plain",
)

PROGRESS = record(integers="n_nodes n_open random")

# A node's sums, the bounds on its value, and its best split so far.
DRAFT = record(
    "gradient hessian count lowest highest left_gradient left_hessian left_count priority",
    "depth last_left_bin first_right_bin saw_missing histogram seed",
)


class Constraints(NamedTuple):
    monotone: ek.Array  # -1, 0 or 1 per column
    column_groups: ek.Array  # (columns, words): a bit for each interaction group that has it


class Sapling(NamedTuple):
    settings: Record
    task: Record
    rules: Record
    progress: Record
    nodes: ek.Array
    drafts: ek.Array
    queue: ek.Array  # a heap of the nodes that have a split to offer
    sets: ek.Array  # (nodes, 2, bytes): the levels that go left, and those that go right
    node_groups: ek.Array  # (nodes, words): the interaction groups still open to each node
    candidates: ek.Array  # the columns that this tree may use
    in_use: ek.Array  # whether each column is among those
    rows: ek.Array  # (2, rows): each depth moves a node's rows from one half to the other
    spans: ek.Array  # (shards, 2, nodes, 2): where each shard has each group's rows of a node
    leaf_sums: ek.Array  # (shards, 3, leaves): gradients, hessians and counts
    leaf_values: ek.Floats
    chunk_sums: ek.Floats
    totals: ek.Array  # (5, magnitudes): the chunks' sums as whole numbers
    ones: ek.Floats
    columns: ek.Array  # this and the next three are those of the `Bins`
    edges: ek.Floats
    centers: ek.Floats
    codes: ek.Array  # as bytes, so that one compiled kernel serves codes of either size
    code_size: int
    n_rows: int
    constraints: Constraints


def new_record(dtype: np.dtype[np.void]) -> Record:
    return aligned_zeros((1,), dtype)[0]


def new_sapling(bins: Bins, settings: Record, constraints: Constraints, n_shards: int) -> Sapling:
    n_columns, n_rows = bins.codes.shape
    return Sapling(
        **_room_for_nodes(settings, bins.columns, constraints, n_shards),
        task=new_record(TASK),
        rules=new_record(RULES),
        candidates=np.zeros(n_columns, np.int64),
        in_use=np.zeros(n_columns, np.bool_),
        # Loops read a little past a node's last row, to prefetch.
        rows=aligned_zeros((2, n_rows + 64), np.uint32),
        chunk_sums=np.zeros((-(-n_rows // CHUNK), 5)),
        totals=np.zeros((5, N_MAGNITUDES), np.int64),
        ones=np.ones(CHUNK),
        columns=bins.columns,
        edges=bins.edges,
        centers=bins.centers,
        codes=bins.codes.view(np.uint8),
        code_size=bins.codes.itemsize,
        n_rows=n_rows,
        constraints=constraints,
    )


def with_settings(tree: Sapling, settings: Record) -> Sapling:
    """A sapling with nodes of its own, which shares the other's task, scales and rows."""
    room = _room_for_nodes(settings, tree.columns, tree.constraints, len(tree.spans))
    return tree._replace(**room)


def _room_for_nodes(
    settings: Record, columns: ek.Array, constraints: Constraints, n_shards: int
) -> dict[str, Any]:
    capacity = 2 * int(settings["max_leaves"])
    most_levels = int(np.max(columns["n_bins"] * columns["is_category"]))
    return {
        "settings": settings,
        "progress": new_record(PROGRESS),
        "nodes": np.zeros(capacity, NODE),
        "drafts": aligned_zeros((capacity,), DRAFT),
        "queue": np.zeros(capacity, np.int32),
        "sets": np.zeros((capacity, 2, -(-most_levels // 8)), np.uint8),
        "node_groups": np.zeros((capacity, constraints.column_groups.shape[1]), np.int64),
        "spans": aligned_zeros((n_shards, 2, capacity + 8, 2), np.uint32),
        "leaf_sums": aligned_zeros((n_shards, 3, capacity // 2 + 8), np.int64),
        "leaf_values": np.zeros(capacity // 2),
    }
