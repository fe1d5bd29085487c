"""One tree, drawn from the indented outline that it describes itself with."""

import datetime as dt
import itertools
import re
import textwrap
from collections.abc import Iterator

import attrs
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblekit.explain.terms import whole_number
from ensemblekit.model import Model
from ensemblekit.report.plots.canvas import GREY, NothingToPlotError, canvas, figure_of, label
from ensemblekit.report.summary import plain
from ensemblekit.support.layout import number

_LINE = re.compile(r"( *)(.*):(?: (\[[^:]*\]|\S+) \(weight (\S+)\))?")
_THRESHOLD = re.compile(r"(.*) (<=|>) (-?\d\S*)( or missing)?")
_BOX_CHARACTERS = 26
_LISTED_VALUES = 3


@attrs.define
class _Node:
    condition: str
    value: str = ""
    weight: float = 0.0
    leaves: int = 0
    children: list["_Node"] = attrs.Factory(list)


def tree(model: Model, member: int = 0, *, depth: int = 3, ax: Axes | None = None) -> Figure:
    """The top `depth` levels of one of the model's trees, from its root on the left."""
    root, depth = _read(model, member), whole_number("depth", depth, 1)
    placed = [*_place(root, 0, depth, itertools.count())]
    n_levels, n_rows = max(it[1] for it in placed) + 1, max(it[2] for it in placed) + 1
    with canvas(ax, 2.4 * n_levels, 0.3 + 0.66 * n_rows) as ax:
        rows = {id(node): row for node, _, row in placed}
        for node, level, row in placed:
            is_end = level == depth or not node.children
            for child in () if is_end else node.children:
                bend = [level, level + 0.5, level + 0.5, level + 1]
                ax.plot(bend, [row, row, *[rows[id(child)]] * 2], color=GREY, lw=1)
            box = {"boxstyle": "round,pad=0.4", "fc": "#f1f3f5" if node.children else "#e0edf9"}
            text = _caption(model, node, root, is_end)
            ax.text(level, row, text, ha="center", va="center", size=8, bbox=box | {"ec": GREY})
        ax.set(xlim=(-0.3, n_levels - 0.45), ylim=(n_rows - 0.45, -0.55))
        ax.set_axis_off()
    return figure_of(ax)


def _read(model: Model, member: int) -> _Node:
    path = [_Node("all rows")]
    for line in _with_plain_names(model).describe(member).split("\n"):
        if not (found := _LINE.fullmatch(line)):
            raise NothingToPlotError(f"member {member} is no tree; use describe to see it as text")
        indent, condition, value, weight = found.groups()
        del path[len(indent) // 2 + 1 :]
        path[-1].children.append(node := _Node(condition, value or ""))
        path.append(node)
        for holder in path if value else ():
            holder.weight += float(weight)
            holder.leaves += 1
    return path[0] if path[0].leaves > 1 else path[-1]


def _with_plain_names(model: Model) -> Model:
    """So that no name or level can pass for a new line or an indent."""
    columns = tuple(
        attrs.evolve(it, name=_name(it.name), levels=it.levels and tuple(map(plain, it.levels)))
        for it in model.schema.columns
    )
    schema = attrs.evolve(model.schema, columns=columns)  # type: ignore[misc]
    return Model(learner=model.learner, schema=schema, predictor=model.predictor)


def _name(name: str) -> str:
    return plain(name, 26).strip() or '""'


def _place(
    node: _Node, level: int, depth: int, rows: Iterator[int]
) -> Iterator[tuple[_Node, int, float]]:
    """Each shown node with its level and row, after its children."""
    child_rows = []
    for child in node.children if level < depth else ():
        yield from (below := [*_place(child, level + 1, depth, rows)])
        child_rows.append(below[-1][2])
    yield node, level, sum(child_rows) / len(child_rows) if child_rows else next(rows)


def _caption(model: Model, node: _Node, root: _Node, is_end: bool) -> str:
    lines = textwrap.wrap(plain(_readable(model, node.condition), 64), _BOX_CHARACTERS)
    notes = [] if node is root else [f"{node.weight / root.weight:.1%}"]
    if is_end:
        notes.append(f"{node.leaves} leaves" if node.children else _values(node.value))
    return "\n".join(label(line, 40) for line in [*lines, " · ".join(notes)] if line)


def _readable(model: Model, condition: str) -> str:
    if not (found := _THRESHOLD.fullmatch(condition)):
        return condition
    name, sign, threshold, missing = found.groups("")
    value = float(threshold)
    kinds = {_name(column): kind for column, kind in model.schema.kinds.items()}
    if kinds.get(name) == "boolean":
        return f"{name} is {'true' if sign == '>' else 'false'}{missing}"
    if kinds.get(name) == "date":
        moment = dt.datetime(1970, 1, 1) + dt.timedelta(days=value)
        threshold = f"{moment:%Y-%m-%d %H:%M}".removesuffix(" 00:00")
    elif abs(value) < 1e5:
        threshold = f"{value:.6g}"
    return f"{name} {sign.replace('<=', '≤')} {threshold}{missing}"


def _values(text: str) -> str:
    values = [float(it) for it in text.strip("[]").split(", ")]
    if len(values) == 1:
        return f"value {number(values[0])}"
    if len(values) <= _LISTED_VALUES:
        return ", ".join(f"{it:.2g}" for it in values)
    return f"{max(values):.2g} for output {values.index(max(values))}"
