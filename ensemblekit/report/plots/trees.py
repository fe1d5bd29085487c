"""The top of one tree, as boxes and lines."""

import itertools
import textwrap
from collections.abc import Iterator

import attrs
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblekit.arrays import Floats
from ensemblekit.branches import Branch, Condition
from ensemblekit.model import Model
from ensemblekit.report.plots.canvas import GREY, NothingToPlotError, canvas, figure_of, label
from ensemblekit.report.summary import plain
from ensemblekit.support.annotations import whole_number
from ensemblekit.support.layout import number

_BOX_CHARACTERS = 26
_LISTED_VALUES = 3


@attrs.define
class _Node:
    """A branch, with the weight and the number of the leaves below it."""

    branch: Branch
    weight: float = 0.0
    leaves: int = 0
    children: list[_Node] = attrs.Factory(list)


def tree(model: Model, member: int = 0, *, depth: int = 3, ax: Axes | None = None) -> Figure:
    """The top `depth` levels of one of the model's trees, from its root on the left."""
    root = _top(model, member, whole_number("depth", depth, 1))
    placed = [*_place(root, itertools.count())]
    n_levels, n_rows = max(it[1] for it in placed) + 1, max(it[2] for it in placed) + 1
    with canvas(ax, 2.4 * n_levels, 0.3 + 0.66 * n_rows) as ax:
        rows = {id(node): row for node, _, row in placed}
        for node, level, row in placed:
            for child in node.children:
                bend = [level, level + 0.5, level + 0.5, level + 1]
                ax.plot(bend, [row, row, *[rows[id(child)]] * 2], color=GREY, lw=1)
            box = {"boxstyle": "round,pad=0.4", "fc": "#f1f3f5" if node.leaves > 1 else "#e0edf9"}
            text = _caption(model, node, root)
            ax.text(level, row, text, ha="center", va="center", size=8, bbox=box | {"ec": GREY})
        ax.set(xlim=(-0.3, n_levels - 0.45), ylim=(n_rows - 0.45, -0.55))
        ax.set_axis_off()
    return figure_of(ax)


def _top(model: Model, member: int, depth: int) -> _Node:
    predictor, columns = model._member(member)
    path: list[_Node] = []
    for branch in predictor.branches(columns):
        if branch.depth <= depth:
            path[branch.depth :] = [_Node(branch)]
            if branch.depth:
                path[-2].children.append(path[-1])
        for holder in () if branch.values is None else path:
            holder.weight += branch.weight
            holder.leaves += 1
    if not path:
        raise NothingToPlotError(f"member {member} is no tree; use describe to see it as text")
    return path[0]


def _place(node: _Node, rows: Iterator[int]) -> Iterator[tuple[_Node, int, float]]:
    """Each node with its level and row, after its children."""
    child_rows = []
    for child in node.children:
        yield from (below := [*_place(child, rows)])
        child_rows.append(below[-1][2])
    yield node, node.branch.depth, sum(child_rows) / len(child_rows) if child_rows else next(rows)


def _caption(model: Model, node: _Node, root: _Node) -> str:
    condition, values = node.branch.condition, node.branch.values
    heading = _in_words(model, condition) if condition else "all rows"
    notes = [f"{node.weight / root.weight:.1%}"] if condition and root.weight else []
    if not node.children:
        notes.append(f"{node.leaves} leaves" if values is None else _values(values))
    lines = [*textwrap.wrap(plain(heading, 64), _BOX_CHARACTERS), " · ".join(notes)]
    return "\n".join(label(line, 40) for line in lines if line)


def _in_words(model: Model, condition: Condition) -> str:
    column, test, threshold = condition.column, condition.test, condition.threshold
    if threshold is not None and model.schema.kinds.get(column.name) == "boolean":
        test = "is true" if test == ">" else "is false"
    elif threshold is not None:
        test = f"{test.replace('<=', '≤')} {_threshold(threshold, column.is_date)}"
    return f"{plain(column.name, _BOX_CHARACTERS)} {test}{' or missing' * condition.or_missing}"


def _threshold(value: float, is_date: bool) -> str:
    if is_date:
        moment = np.datetime64(round(value * 24 * 60), "m")
        return str(moment).replace("T", " ").removesuffix(" 00:00")
    return f"{value:.6g}" if abs(value) < 1e5 else f"{value:.15g}"


def _values(values: Floats) -> str:
    if len(values) == 1:
        return f"value {number(values[0])}"
    if len(values) <= _LISTED_VALUES:
        return ", ".join(f"{it:.2g}" for it in values)
    return f"{values.max():.2g} for output {values.argmax()}"
