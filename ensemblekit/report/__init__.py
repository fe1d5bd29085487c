"""Showing a model to a person: as a page, as single `plots`, or as a notebook's output."""

import os
from typing import TYPE_CHECKING, Any

from ensemblekit.support import extras
from ensemblekit.support.atomic import atomic_write

if TYPE_CHECKING:
    from ensemblekit.model import Model


def write_report(
    model: "Model",
    X: Any,
    y: Any = None,
    *,
    path: str | os.PathLike[str],
    title: str | None = None,
    seed: int = 0,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    group: Any = None,
) -> None:
    """Write one HTML page on the model, and on how it does on `X`: best, rows it has not seen.

    The target and the other roles default to training's columns, as in `evaluate`.
    """
    extras.require("report", "jinja2", "matplotlib")
    from ensemblekit.report.page import render
    from ensemblekit.report.scored import Scored

    roles = {"sample_weight": sample_weight, "offset": offset, "exposure": exposure, "group": group}
    with atomic_write(path) as file:
        file.write(render(Scored.of(model, X, y, roles), title, seed).encode())


def notebook_html(model: "Model") -> str:
    """What a notebook shows for a model. It needs no extra."""
    from ensemblekit.report.summary import card

    return card(model)
