"""The page: its tables, and the template that they and the sections' figures fill."""

from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from ensemblekit.errors import PluginError
from ensemblekit.explain.altering import column_of
from ensemblekit.explain.leaks import suspected_leak
from ensemblekit.explain.terms import decoded
from ensemblekit.features import Column
from ensemblekit.protocols import Learner
from ensemblekit.registry import own_version
from ensemblekit.report import summary
from ensemblekit.report.plots.canvas import as_svg
from ensemblekit.report.scored import Scored
from ensemblekit.report.sections import sections, shuffle
from ensemblekit.specs import to_toml
from ensemblekit.support.annotations import whole_number
from ensemblekit.support.layout import listed, number

MOST_TABLE_ROWS = 200


def render(scored: Scored, title: str | None, seed: int) -> str:
    model, table = scored.model, scored.data.table
    shuffled = shuffle(scored, whole_number("seed", seed, 0))
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {"plain": summary.plain, "number": number, "svg": as_svg}
    return environment.get_template("page.html").render(
        title=title or f"Model of {', '.join(model.schema.roles['y']) or 'y'}",
        headline=summary.headline(model),
        n_rows=table.n_rows,
        source=None if table.source == "X" else Path(table.source).name,
        is_weighted=scored.labels.weights is not None,
        scores=scored.scores(),
        baseline=_baseline(scored),
        has_offset=scored.labels.offset is not None,
        leak=suspected_leak(shuffled.importances() if shuffled else {}),
        facts=summary.facts(model),
        diagram=summary.diagram(model.learner),
        diagram_style=summary.STYLE,
        spec=_spec(model.learner),
        classes=_classes(scored) if scored.picks_one_class else [],
        sections=sections(scored, shuffled, seed),
        features=_features(scored),
        schema=model.schema,
        version=own_version(),
    )


def _spec(learner: Learner) -> str:
    try:
        return to_toml(learner)
    except PluginError:  # a part that is not registered has no name for a spec to use
        return ""


def _baseline(scored: Scored) -> dict[str, float]:
    """The scores of the best answer that heeds no feature. It does heed an offset or exposure."""
    labels, loss = scored.labels, scored.model.learner.implied_loss()
    if scored.model.outputs or (labels.offset is not None and not loss):
        return {}
    if loss and (labels.offset is not None or labels.task == "regression"):
        loss = loss.settled(labels)
        scores = labels.scores_from(loss.start(labels)).reshape(labels.n_rows, -1)
        return scored.scores(loss.inverse_link(scores))
    shape = scored.predictions.shape
    means = [np.average(scored.truth(at), weights=labels.weights) for at in range(shape[1])]
    return scored.scores(np.broadcast_to(means, shape))


def _classes(scored: Scored) -> list[dict[str, Any]]:
    counts = scored.confusion()
    actual, predicted, right = counts.sum(axis=1), counts.sum(axis=0), counts.diagonal()
    names = scored.output_names
    return [
        {
            "name": names[at],
            "rows": f"{actual[at]:,.0f}",
            "share": _percent(actual[at], actual.sum()),
            "precision": _percent(right[at], predicted[at]),
            "recall": _percent(right[at], actual[at]),
        }
        for at in np.argsort(-actual, stable=True)[:MOST_TABLE_ROWS]
    ]


def _features(scored: Scored) -> list[dict[str, Any]]:
    schema, shares = scored.model.schema, summary.shares(scored.model)
    places = sorted(range(len(schema.names)), key=lambda at: -shares.get(schema.names[at], 0))
    rows = []
    for at in places[:MOST_TABLE_ROWS]:
        column, cells = schema.columns[at], column_of(scored.features, at)
        rows.append(
            {
                "name": column.name,
                "kind": schema.kind_of(column),
                "share": _percent(shares.get(column.name, 0), bool(shares)),
                "missing": _percent(np.isnan(cells).sum(), len(cells)),
                "span": _span(scored, column, cells[~np.isnan(cells)]),
            }
        )
    return rows


def _span(scored: Scored, column: Column, cells: Any) -> str:
    if column.levels is not None:
        return listed(column.levels, show=lambda level: summary.plain(level, 30))
    if not len(cells):
        return ""
    ends = decoded(scored.model.schema, column, np.array([cells.min(), cells.max()]))
    return " to ".join(
        f"{it:.{10 if abs(it) >= 1e6 else 6}g}" if isinstance(it, float) else str(it) for it in ends
    ).replace(" 00:00:00", "")


def _percent(part: float, whole: float) -> str:
    return f"{part / whole:.1%}" if whole else ""
