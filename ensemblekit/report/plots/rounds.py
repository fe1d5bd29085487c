"""How a model improves as members are added."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ensemblekit.model import Model
from ensemblekit.report.plots.canvas import GREY, NothingToPlotError, canvas, figure_of, legend
from ensemblekit.report.scored import Scored
from ensemblekit.selection.scoring import deciding_metric

_SPACING = 1.03  # late rounds change little, and each measure reads every row


def learning_curve(
    model: Model, X: Any, y: Any = None, *, ax: Axes | None = None, **roles: Any
) -> Figure:
    """The model's main metric on these rows, had it been cut short at each round."""
    scored = Scored.of(model, X, y, roles)
    metric = deciding_metric(scored.scores())
    scores: dict[int, float] = {}
    if metric is None:
        raise NothingToPlotError("this model's loss reports no metric to draw")
    for done, stage in enumerate(model.predictor.stages(scored.features, model._context()), 1):
        if done >= _SPACING * max(scores, default=0):
            scores[done] = scored.scores(stage)[metric]
    scores[done] = scored.scores(stage)[metric]
    if done < 2:
        raise NothingToPlotError("this model has no rounds, so it has no learning curve")
    with canvas(ax) as ax:
        ax.plot([*scores], [*scores.values()])
        _finish(ax, metric)
    return figure_of(ax)


def validation_curve(model: Model, *, ax: Axes | None = None) -> Figure:
    """What the fit itself recorded in each round, and where it was cut."""
    facts = model.facts
    recorded = [it for it in ("validation", "training") if len(facts.get(f"{it}_history", ()))]
    if not recorded:
        raise NothingToPlotError("this fit recorded no rounds; set early_stopping_rounds")
    with canvas(ax) as ax:
        histories = [facts[f"{name}_history"] for name in recorded]
        lines = [ax.plot(np.arange(len(it)) + 1, it)[0] for it in histories]
        if best := facts.get("best_round"):
            lines.append(ax.axvline(best, color=GREY, lw=1, ls="--"))
            recorded.append(f"best round: {best}")
        legend(ax, lines, recorded)
        metric = getattr(model.learner, "metric", None)
        _finish(ax, metric if isinstance(metric, str) else "loss")
    return figure_of(ax)


def _finish(ax: Axes, metric: str) -> None:
    ax.set(xlabel="rounds", ylabel=metric)
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    ax.grid(True)
