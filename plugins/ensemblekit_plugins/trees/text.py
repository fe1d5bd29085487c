"""A tree as branches, and those as indented text."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees.nodes import LEAF, NO_SET

_MAX_LEVELS_SHOWN = 12
_MAX_INDENT = 64


def branches_of(
    nodes: ek.Array, sets: ek.Array, values: ek.Floats, columns: Sequence[ek.Column]
) -> Iterator[ek.Branch]:
    pending: list[tuple[int, int, ek.Condition | None]] = [(0, 0, None)]
    while pending:
        index, depth, condition = pending.pop()
        node = nodes[index]
        if node["column"] == LEAF:
            yield ek.Branch(depth, condition, values[node["child"]], float(node["weight"]))
            continue
        yield ek.Branch(depth, condition)
        left, right = _conditions(node, sets, columns[node["column"]])
        pending += [(node["child"] + 1, depth + 1, right), (node["child"], depth + 1, left)]


def as_text(branches: Iterable[ek.Branch]) -> str:
    return "\n".join(_line(it) for it in branches if it.condition or it.values is not None)


def _line(branch: ek.Branch) -> str:
    line = f"{'  ' * min(branch.depth - 1, _MAX_INDENT)}{branch.condition or 'all rows'}:"
    if branch.values is None:
        return line
    numbers = ", ".join(f"{value:.6g}" for value in branch.values)
    value = numbers if len(branch.values) == 1 else f"[{numbers}]"
    return f"{line} {value} (weight {branch.weight:.6g})"


def _conditions(node: np.void, sets: ek.Array, column: ek.Column) -> Sequence[ek.Condition]:
    """What sends a row left of a split, and what sends it right."""
    threshold, missing_left = float(node["threshold"]), bool(node["missing_left"])
    if node["category_set"] != NO_SET:
        levels = _listed(sets[node["category_set"]], column.levels or ())
        tests = ("not in", "in") if missing_left else ("in", "not in")
        return [ek.Condition(column, f"{test} {{{levels}}}") for test in tests]
    if threshold == np.inf and not missing_left:
        return ek.Condition(column, "is present"), ek.Condition(column, "is missing")
    return (
        ek.Condition(column, "<=", threshold, or_missing=missing_left),
        ek.Condition(column, ">", threshold, or_missing=not missing_left),
    )


def _listed(bits: ek.Array, known: Sequence[str]) -> str:
    codes = np.flatnonzero(np.unpackbits(bits, bitorder="little"))
    shown = (known[code] if code < len(known) else str(code) for code in codes[:_MAX_LEVELS_SHOWN])
    hidden = len(codes) - _MAX_LEVELS_SHOWN
    return ", ".join(shown) + (f" and {hidden} more" if hidden > 0 else "")
