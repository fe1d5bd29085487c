"""How predictions compare with the truth."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import SpecError, suggest
from ensemblekit.model import Model
from ensemblekit.report.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    NothingToPlotError,
    canvas,
    figure_of,
    label,
    legend,
)
from ensemblekit.report.scored import Scored

MOST_CLASSES = 26
MOST_POINTS = 5000
_CURVE_POINTS = 300


def confusion(
    model: Model, X: Any, y: Any = None, *, ax: Axes | None = None, **roles: Any
) -> Figure:
    """Rows by actual and predicted class, shaded by their share of the actual class."""
    scored = Scored.of(model, X, y, roles)
    if not scored.picks_one_class:
        raise NothingToPlotError("confusion needs a model that picks one class; try residuals")
    counts, names = scored.confusion(), [label(name, 16) for name in scored.output_names]
    if len(names) > MOST_CLASSES:
        kept = scored.main_outputs(MOST_CLASSES - 1)
        merge = np.eye(len(names))[:, kept]
        merge = np.column_stack([merge, 1 - merge.sum(axis=1)])
        counts, names = merge.T @ counts @ merge, [*(names[at] for at in kept), "(others)"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    size = (4.8, 3.5) if len(names) <= 7 else (9.6, 2 + 0.22 * len(names))
    with canvas(ax, *size) as ax:
        edges = np.arange(len(names) + 1) - 0.5
        ax.pcolormesh(edges, edges, shares, cmap="Blues", vmin=0, vmax=1.15, ec="white")
        for row, column in np.argwhere((counts > 0) | (len(names) <= 7)):
            colour = "white" if shares[row, column] > 0.6 else INK
            ax.text(column, row, f"{counts[row, column]:,.0f}", ha="center", va="center", c=colour)
        is_tight = max(map(len, names)) * len(names) > 9 * size[0]
        slant: dict[str, Any] = {"rotation": 40, "ha": "right"} if is_tight else {}
        ax.set_xticks(range(len(names)), names, **slant)
        ax.set_yticks(range(len(names)), names)
        ax.set(xlabel="predicted", ylabel="actual", ylim=(edges[-1], edges[0]), frame_on=False)
        ax.tick_params(length=0)
    return figure_of(ax)


def calibration(
    model: Model, X: Any, y: Any = None, *, ax: Axes | None = None, **roles: Any
) -> Figure:
    """How often a class occurs among the rows given each probability of it."""
    scored = _of_classes(Scored.of(model, X, y, roles), "calibration")
    outputs, weights = scored.main_outputs(len(COLOURS) // 2), scored.labels.row_weights()
    with canvas(ax) as ax:
        lines = []
        for at in outputs:
            said, truth = scored.predictions[:, at], scored.truth(at)
            top = np.quantile(said, 0.995)  # a rare class may never be likely
            bins = np.minimum(said * 10 / (top if 0 < top < 0.5 else 1), 9).astype(int)
            mean, observed = _means(bins, weights, said, truth)
            lines += ax.plot(mean, observed, lw=1.2)
            shares = np.bincount(bins, weights)[np.unique(bins)] / weights.sum()
            ax.scatter(mean, observed, 8 + 110 * np.sqrt(shares), color=lines[-1].get_color(), lw=0)
        _diagonal(ax, 0)
        legend(ax, lines, [label(scored.output_names[at]) for at in outputs])
        ax.set(xlabel="predicted probability", ylabel="observed frequency")
    return figure_of(ax)


def roc(model: Model, X: Any, y: Any = None, *, ax: Axes | None = None, **roles: Any) -> Figure:
    """For every threshold, the share of a class that is found and of the rest that is mistaken."""
    scored = _of_classes(Scored.of(model, X, y, roles), "roc")
    outputs = [at for at in scored.main_outputs(len(COLOURS)) if np.ptp(scored.truth(at))]
    if not outputs:
        raise NothingToPlotError("roc needs rows of at least two classes; give more varied rows")
    with canvas(ax) as ax:
        lines, names = [], []
        for at in outputs:
            truth, weights = scored.truth(at), scored.labels.row_weights()
            rank = np.unique(-scored.predictions[:, at], return_inverse=True)[1] + 1
            sums = (np.bincount(rank, weights * it).cumsum() for it in (1 - truth, truth))
            false, true = (it / it[-1] for it in sums)
            shown = np.searchsorted(false + true, np.linspace(0, 2, _CURVE_POINTS))
            lines += ax.plot(false[shown], true[shown])
            names.append(f"{label(scored.output_names[at])} (AUC {np.trapezoid(true, false):.3f})")
        _diagonal(ax, 0)
        legend(ax, lines, names)
        ax.set(xlabel="false positive rate", ylabel="true positive rate")
    return figure_of(ax)


def predicted_and_actual(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    output: int | str | None = None,
    ax: Axes | None = None,
    **roles: Any,
) -> Figure:
    """Each row's target against its prediction."""
    name, said, truth, _ = _numbers(Scored.of(model, X, y, roles), output)
    with canvas(ax) as ax:
        ax.locator_params(axis="x", nbins=6)
        _scatter(ax, said, truth)
        _diagonal(ax, float(np.median(said)))
        ax.set(xlabel=f"predicted {name}", ylabel="actual")
    return figure_of(ax)


def lift(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    output: int | str | None = None,
    ax: Axes | None = None,
    **roles: Any,
) -> Figure:
    """The mean target against the mean prediction, for each tenth of the rows by prediction.

    With an exposure both are rates, so that long exposures do not pass for high risks.
    """
    scored = Scored.of(model, X, y, roles)
    name, said, truth, weights = _numbers(scored, output)
    if "exposure" in model.schema.roles and scored.labels.offset is not None:
        exposure = np.exp(scored.labels.offset.reshape(len(said), -1)[:, 0])
        said = (said / exposure).astype(np.float32)  # or rounding would part equal rates
        truth, weights = truth / exposure, weights * exposure
        name += " per exposure"
    with canvas(ax) as ax:
        ax.locator_params(axis="x", nbins=6)
        ax.plot(*_means(_tenths(said), weights, said, truth), marker="o", ms=5)
        _diagonal(ax, float(np.median(said)))
        ax.set(xlabel=f"mean predicted {name}", ylabel="mean actual")
    return figure_of(ax)


def residuals(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    output: int | str | None = None,
    ax: Axes | None = None,
    **roles: Any,
) -> Figure:
    """Each row's error against its prediction, and the mean error of each tenth of the rows."""
    name, said, truth, weights = _numbers(Scored.of(model, X, y, roles), output)
    with canvas(ax) as ax:
        ax.locator_params(axis="x", nbins=6)
        _scatter(ax, said, truth - said)
        ax.axhline(0, color=GREY, lw=1, ls="--")
        ax.plot(*_means(_tenths(said), weights, said, truth - said), color=ORANGE, marker="o", ms=3)
        ax.set(xlabel=f"predicted {name}", ylabel="actual minus predicted")
        ax.grid(True)
    return figure_of(ax)


def place_of(output: int | str, names: list[str]) -> int:
    """An output's position, from its name or its position."""
    if str(output) in names:
        return names.index(str(output))
    if isinstance(output, int) and 0 <= output < len(names):
        return output
    raise SpecError(f"there is no {output!r}; {suggest(str(output), names)}", "output")


def _of_classes(scored: Scored, plot: str) -> Scored:
    if scored.model.classes is None:
        raise NothingToPlotError(f"{plot} needs a model of classes; try residuals")
    return scored


def _numbers(scored: Scored, output: int | str | None) -> tuple[str, Floats, Floats, Floats]:
    if scored.model.classes is not None:
        raise NothingToPlotError("this plot needs a model of numbers; try confusion")
    if output is None:  # the middle one of several quantiles
        at = max(0, len(scored.model.outputs) - 1) // 2
    else:
        at = place_of(output, scored.output_names)
    name, said = label(scored.output_names[at]), scored.predictions[:, at]
    return name, said, scored.truth(at), scored.labels.row_weights()


def _tenths(values: Floats) -> Array:
    return np.searchsorted(np.quantile(values, np.arange(1, 10) / 10), values)


def _means(bins: Array, weights: Floats, *columns: Floats) -> list[Floats]:
    totals = np.bincount(bins, weights)
    return [np.bincount(bins, weights * it)[totals > 0] / totals[totals > 0] for it in columns]


def _scatter(ax: Axes, x: Floats, y: Floats) -> None:
    rows = np.random.default_rng(0).permutation(len(x))[:MOST_POINTS]
    alpha = float(np.clip(15 / np.sqrt(len(rows)), 0.2, 0.7))
    ax.scatter(x[rows], y[rows], s=10, color=BLUE, alpha=alpha, lw=0, rasterized=True)


def _diagonal(ax: Axes, through: float) -> None:
    ax.axline((through, through), slope=1, color=GREY, lw=1, ls="--", zorder=1)
    ax.grid(True)
