"""A tree as indented text."""

from collections.abc import Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_MAX_LEVELS_SHOWN = 12
_MAX_INDENT = 64


def tree_as_text(
    nodes: ek.Array, sets: ek.Array, values: ek.Floats, columns: Sequence[ek.Column]
) -> str:
    lines, pending = [], [(0, "all rows", -1)]
    while pending:
        index, condition, depth = pending.pop()
        node, indent = nodes[index], "  " * min(depth, _MAX_INDENT)
        if node["column"] == LEAF:
            numbers = ", ".join(f"{value:.6g}" for value in values[node["child"]])
            value = numbers if values.shape[1] == 1 else f"[{numbers}]"
            lines.append(f"{indent}{condition}: {value} (weight {node['weight']:.6g})")
            continue
        if depth >= 0:
            lines.append(f"{indent}{condition}:")
        left, right = branch_conditions(node, sets, columns[node["column"]])
        pending += [(node["child"] + 1, right, depth + 1), (node["child"], left, depth + 1)]
    return "\n".join(lines)


def branch_conditions(node: np.void, sets: ek.Array, column: ek.Column) -> tuple[str, str]:
    """What sends a row left of a split, and what sends it right."""
    name = column.name
    if node["category_set"] != NO_SET:
        codes = np.flatnonzero(np.unpackbits(sets[node["category_set"]], bitorder="little"))
        known = column.levels or ()
        levels = [known[code] if code < len(known) else str(code) for code in codes]
        hidden = len(levels) - _MAX_LEVELS_SHOWN
        shown = ", ".join(levels[:_MAX_LEVELS_SHOWN]) + (
            f" and {hidden} more" if hidden > 0 else ""
        )
        sides = f"{name} in {{{shown}}}", f"{name} not in {{{shown}}}"
        return (sides[1], sides[0]) if node["missing_left"] else sides
    if node["threshold"] == np.inf and not node["missing_left"]:
        return f"{name} is present", f"{name} is missing"
    left, right = (f"{name} {sign} {node['threshold']:.15g}" for sign in ("<=", ">"))
    return (f"{left} or missing", right) if node["missing_left"] else (left, f"{right} or missing")
