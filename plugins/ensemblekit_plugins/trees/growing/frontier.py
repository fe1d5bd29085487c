"""Which node is split next, which columns it may use, and what a split does to the tree."""

import numpy as np

from ensemblekit_plugins.kernels import inline, subroutine
from ensemblekit_plugins.kernels.primitives import Pointer, as_int, at, pointer_to
from ensemblekit_plugins.kernels.vectors import where
from ensemblekit_plugins.trees.growing.gain import leaf_value, terms_of
from ensemblekit_plugins.trees.growing.partition import rows_of
from ensemblekit_plugins.trees.growing.state import SAMPLE, Sapling
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_SEED_MULTIPLIER = 6364136223846793005
_JUST_PAST_MIDWAY = 0.500001  # so that a value exactly midway goes left, however it was rounded


@inline
def random_fraction(tree: Sapling) -> float:
    """The next number in [0, 1) of the tree's own stream (SplitMix64)."""
    tree.progress.random += -0x61C8864680B583EB
    mixed = np.uint64(tree.progress.random)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return float(as_int(mixed >> np.uint64(11)) * 2.0**-53)


@inline
def draw_column(tree: Sapling, drawn: int) -> int:
    """One of the columns that this node has not drawn yet."""
    return draw_from(tree, at(tree.candidates, 0), tree.task.n_candidates, drawn)


@inline
def draw_from(tree: Sapling, pool: Pointer, size: int, drawn: int) -> int:
    pick = drawn + int(random_fraction(tree) * (size - drawn))
    pool[drawn], pool[pick] = pool[pick], pool[drawn]
    return int(pool[drawn])


@subroutine
def draw_candidates(tree: Sapling) -> None:
    """The columns of one tree, in order. Each is taken with the chance that the count leaves it."""
    n_columns, n_wanted, place = len(tree.in_use), tree.task.n_candidates, 0
    tree.progress.random = ~tree.task.seed
    for column in range(n_columns):
        tree.in_use[column] = random_fraction(tree) * (n_columns - column) < n_wanted - place
        if tree.in_use[column]:
            tree.candidates[place], place = column, place + 1


@subroutine
def start_own_draws(tree: Sapling, node: int) -> None:
    """Make the node's draws depend on its path alone, and not on the nodes searched before it."""
    tree.progress.random, place = tree.drafts[node].seed, 0
    for column in range(len(tree.in_use)):
        if tree.in_use[column]:
            tree.candidates[place], place = column, place + 1


@inline
def may_use(tree: Sapling, node: int, column: int) -> bool:
    n_words = tree.node_groups.shape[1]
    open_groups = at(tree.node_groups, node * n_words)
    groups = at(tree.constraints.column_groups, column * n_words)
    allowed = n_words == 0
    for word in range(n_words):
        allowed |= open_groups[word] & groups[word] != 0
    return bool(allowed and tree.columns[column].varies)


@subroutine
def _add_node(tree: Sapling, gradient: float, hessian: float, count: float, depth: int) -> int:
    node: int = tree.progress.n_nodes
    tree.progress.n_nodes += 1
    draft, final = tree.drafts[node], tree.nodes[node]
    draft.gradient, draft.hessian, draft.count, draft.depth = gradient, hessian, count, depth
    draft.lowest, draft.highest = -np.inf, np.inf
    final.column, final.child, final.category_set = LEAF, 0, NO_SET
    return node


@subroutine
def plant(tree: Sapling, gradient: float, hessian: float, count: float) -> None:
    """Start a new tree whose root has these sums."""
    tree.progress.n_nodes, tree.progress.n_open, tree.progress.random = 0, 0, tree.task.seed
    _add_node(tree, gradient, hessian, count, 0)
    tree.drafts[0].seed = tree.task.seed
    for word in range(tree.node_groups.shape[1]):
        at(tree.node_groups, 0)[word] = -1


@inline
def is_full(tree: Sapling) -> bool:
    return bool(tree.progress.n_nodes + 1 >= 2 * tree.settings.max_leaves)


@subroutine
def may_split(tree: Sapling, node: int) -> bool:
    return has_room(tree, node) and is_mixed(tree, node)


@subroutine
def has_room(tree: Sapling, node: int) -> bool:
    """Whether the limits on depth, leaves and size allow the node two children."""
    draft, rules = tree.drafts[node], tree.rules
    if is_full(tree) or draft.depth >= tree.settings.max_depth:
        return False
    if draft.hessian < 2 * rules.min_hessian:
        return False
    return bool(draft.count >= max(2 * rules.min_count, rules.min_split_count))


@subroutine
def is_mixed(tree: Sapling, node: int) -> bool:
    """Whether the node's rows differ in their targets. Usually its second row tells."""
    values = pointer_to(tree.task.values, np.float64)
    hessians = pointer_to(tree.task.hessians or tree.task.values, np.float64)
    n_rows, first = tree.n_rows, -1
    for shard in range(len(tree.spans)):
        rows, count = rows_of(tree, shard, SAMPLE, node)
        for place in range(count):
            row = as_int(rows[place])
            first = row if first < 0 else first
            if values[row] != values[first] or hessians[row] != hessians[first]:
                return True
            for output in range(1, tree.task.n_outputs):
                if values[output * n_rows + row] != values[output * n_rows + first]:
                    return True
    return False


@subroutine
def offer(tree: Sapling, node: int, gain: float) -> bool:
    """Queue the split that a search has drafted for the node, if it is worth making."""
    if not gain > tree.rules.min_gain:
        return False
    tree.nodes[node].gain = gain
    # Without a limit on leaves the order cannot change the tree, and the newest is in the cache.
    priority = tree.drafts[node].priority = gain if tree.settings.best_first else 1.0 * node
    queue, place = at(tree.queue, 0), tree.progress.n_open
    tree.progress.n_open += 1
    while place and tree.drafts[queue[(place - 1) >> 1]].priority < priority:
        queue[place] = queue[(place - 1) >> 1]
        place = (place - 1) >> 1
    queue[place] = node
    return True


@subroutine
def take_best(tree: Sapling) -> int:
    """The best queued node, or -1 if the tree is complete."""
    if tree.progress.n_open == 0 or is_full(tree):
        return -1
    queue, drafts = at(tree.queue, 0), tree.drafts
    tree.progress.n_open -= 1
    best, size, place = queue[0], tree.progress.n_open, 0
    while 2 * place + 1 < size:
        below = 2 * place + 1
        if below + 1 < size and drafts[queue[below + 1]].priority > drafts[queue[below]].priority:
            below += 1
        if drafts[queue[below]].priority <= drafts[queue[size]].priority:
            break
        queue[place], place = queue[below], below
    queue[place] = queue[size]
    return as_int(best)


@subroutine
def split_next(tree: Sapling) -> int:
    """Give the best queued node two children and return it, or -1 if the tree is complete."""
    node = take_best(tree)
    if node >= 0:
        split(tree, node)
    return node


@subroutine
def split(tree: Sapling, node: int) -> None:
    draft, depth = tree.drafts[node], tree.drafts[node].depth + 1
    gradient, hessian, count = draft.left_gradient, draft.left_hessian, draft.left_count
    tree.nodes[node].child = _add_node(tree, gradient, hessian, count, depth)
    _add_node(tree, draft.gradient - gradient, draft.hessian - hessian, draft.count - count, depth)
    for side in range(2):
        tree.drafts[tree.nodes[node].child + side].seed = draft.seed * _SEED_MULTIPLIER + 1 + side
    if tree.columns[tree.nodes[node].column].is_category:
        tree.nodes[node].category_set, tree.nodes[node].threshold = node, 0.0
    else:
        _place_threshold(tree, node)
    if tree.settings.constrained or tree.node_groups.shape[1]:
        _pass_on_constraints(tree, node)


@subroutine
def last_bin_up_to(tree: Sapling, column: int, low: int, high: int, fraction: float) -> int:
    """The last bin before `high` whose center is within `fraction` of the way from `low`."""
    centers = at(tree.centers, tree.columns[column].first_bin)
    limit = centers[low] * (1 - fraction) + centers[high] * fraction
    while high - low > 1:
        middle = (low + high) >> 1
        is_left = centers[middle] <= limit
        low, high = where(is_left, middle, low), where(is_left, high, middle)
    return low


@subroutine
def _place_threshold(tree: Sapling, node: int) -> None:
    """Of the edges that divide the node's rows alike, take the one midway between the sides."""
    draft, final = tree.drafts[node], tree.nodes[node]
    column = tree.columns[final.column]
    low, high = draft.last_left_bin, draft.first_right_bin
    if high >= column.n_bins:  # only missing values go right
        draft.last_left_bin = column.n_bins - 1
    else:
        draft.last_left_bin = last_bin_up_to(tree, final.column, low, high, _JUST_PAST_MIDWAY)
    final.threshold = tree.edges[column.first_bin + draft.last_left_bin]


@subroutine
def _pass_on_constraints(tree: Sapling, node: int) -> None:
    draft, column, child = tree.drafts[node], tree.nodes[node].column, tree.nodes[node].child
    left, right = tree.drafts[child], tree.drafts[child + 1]
    left.lowest, left.highest = right.lowest, right.highest = draft.lowest, draft.highest
    direction = tree.constraints.monotone[column]
    terms = terms_of(tree.rules, draft, direction)
    middle = leaf_value(left.gradient, left.hessian, terms) / 2
    middle += leaf_value(right.gradient, right.hessian, terms) / 2
    if direction > 0:
        left.highest = right.lowest = middle
    elif direction < 0:
        left.lowest = right.highest = middle
    for word in range(tree.node_groups.shape[1]):
        still_open = tree.node_groups[node, word] & tree.constraints.column_groups[column, word]
        tree.node_groups[child, word] = tree.node_groups[child + 1, word] = still_open
