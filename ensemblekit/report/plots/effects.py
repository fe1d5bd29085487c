"""What the features do to the predictions."""

import datetime as dt
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import SpecError
from ensemblekit.explain import Explanation, PartialDependence, PermutationImportance
from ensemblekit.report.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    canvas,
    figure_of,
    label,
    legend,
)
from ensemblekit.report.plots.quality import place_of
from ensemblekit.support.annotations import whole_number

_LOW_TO_HIGH = LinearSegmentedColormap.from_list("cells", [BLUE, "#a98bb5", ORANGE]).with_extremes(
    bad=GREY
)
_SINGLE_ROWS = 40


def importances(
    ratings: Mapping[str, float] | PermutationImportance | Explanation,
    *,
    top: int = 15,
    ax: Axes | None = None,
) -> Figure:
    """Bars for `model.feature_importances`, a permutation importance or an explanation."""
    spreads, measure = None, "share of the model's gain"
    if isinstance(ratings, PermutationImportance):
        spreads = dict(zip(ratings.feature_names, ratings.std, strict=True))
        measure = f"worsening of {ratings.metric} when shuffled"
    elif not isinstance(ratings, Mapping):
        measure = "mean absolute SHAP value"
    values = ratings if isinstance(ratings, Mapping) else ratings.importances()
    names = sorted(values, key=lambda name: -values[name])[: whole_number("top", top, 1)]
    with canvas(ax, height=_height_for(len(names))) as ax:
        errors = [spreads[name] for name in names] if spreads else None
        ax.barh(range(len(names)), [values[name] for name in names], 0.68, xerr=errors, color=BLUE)
        _list_down(ax, names, measure)
    return figure_of(ax)


def shap_summary(
    explanation: Explanation,
    *,
    output: int | str | None = None,
    top: int = 12,
    ax: Axes | None = None,
) -> Figure:
    """A dot for each row and feature, placed by its SHAP value and coloured by its cell's rank."""
    if explanation.axes[:2] != ("rows", "columns") or not len(explanation):
        raise SpecError("must hold rows and columns; give it whole", "explanation")
    names = [*map(str, np.atleast_1d(explanation.output_names))]
    at = 0 if output is None else place_of(output, names)
    values = explanation.values[:, :, at] if "outputs" in explanation.axes else explanation.values
    order = np.argsort(-np.abs(values).mean(axis=0), stable=True)[: whole_number("top", top, 1)]
    with canvas(ax, height=_height_for(len(order)) * 1.15) as ax:
        ax.axvline(0, color=GREY, lw=1, zorder=1)
        style: dict[str, Any] = {"s": 7, "lw": 0, "alpha": 0.8, "rasterized": True}
        dots = ax.scatter(
            np.concatenate([values[:, it] for it in order]),
            np.concatenate([row + _swarm(values[:, it]) for row, it in enumerate(order)]),
            c=np.concatenate([_ranks(explanation.data[:, it]) for it in order]),
            cmap=_LOW_TO_HIGH,
            norm=Normalize(0, 1),
            plotnonfinite=True,
            **style,
        )
        key = figure_of(ax).colorbar(dots, ax=ax, aspect=40, shrink=0.8, pad=0.02)
        key.set_ticks([0, 1], labels=["low", "high"])
        key.ax.set_frame_on(False)
        effect = f"effect on the {explanation.scale} for {label(names[at], 18)}"
        _list_down(ax, [explanation.feature_names[it] for it in order], effect)
    return figure_of(ax)


def dependence(
    found: PartialDependence, *, output: int | str | None = None, ax: Axes | None = None
) -> Figure:
    """A partial dependence: curves or dots for one feature, and a heat map for two."""
    names, grids = found.output_names, found.grids
    average = found.average.reshape(*map(len, grids), -1)
    if output is None:  # the outputs that move the most
        swings = np.ptp(average.reshape(-1, len(names)), axis=0)
        chosen = sorted(np.argsort(-swings, stable=True)[: len(COLOURS) if len(grids) == 1 else 1])
    else:
        chosen = [place_of(output, names)]
    measure = f"mean {found.scale}" + (f" of {label(names[chosen[0]], 18)}" * (len(chosen) == 1))
    with canvas(ax, height=3.0) as ax:
        if len(grids) == 2:
            _heat_map(ax, found, average[..., chosen[0]], measure)
            return figure_of(ax)
        if _is_ordered(grids[0]):
            lines = _curves(ax, found, average[:, chosen], measure)
        else:
            order = np.argsort(-average[:, chosen[0]], stable=True)
            lines = ax.plot(average[order][:, chosen], range(len(order)), "o", ms=5)
            _list_down(ax, grids[0][order], measure)
            ax.set_ylabel(label(found.feature_names[0]))
            ax.grid(True)
        if len(chosen) > 1:
            legend(ax, lines, [label(names[at], 14) for at in chosen], above=True)
    return figure_of(ax)


def _curves(ax: Axes, found: PartialDependence, means: Floats, measure: str) -> list[Any]:
    grid = found.grids[0]
    if len(found.output_names) == 1:
        ax.plot(grid, found.individual[:_SINGLE_ROWS].T, color=GREY, lw=0.5, alpha=0.4)
    if isinstance(grid[0], dt.date):
        ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(dates.AutoDateLocator()))  # type: ignore[no-untyped-call]
    else:
        ax.locator_params(axis="x", nbins=6)
    ax.set(xlabel=label(found.feature_names[0], 48), ylabel=measure)
    return ax.plot(grid, means, marker="o", ms=3)


def _heat_map(ax: Axes, found: PartialDependence, means: Floats, measure: str) -> None:
    figure_of(ax).colorbar(ax.pcolormesh(means.T, cmap="Blues"), ax=ax, label=measure)
    for axis, name, grid in zip(
        (ax.xaxis, ax.yaxis), found.feature_names, found.grids, strict=True
    ):
        places = np.arange(0, len(grid), 1 + len(grid) // 8 if _is_ordered(grid) else 1)
        cells = [f"{it:.6g}" if isinstance(it, float) else label(it, 14) for it in grid[places]]
        axis.set_ticks(places + 0.5, cells, rotation=90 * (axis is ax.xaxis))
        axis.set_label_text(label(name))


def _is_ordered(cells: Array) -> bool:
    return all(isinstance(it, Real | dt.date) and not isinstance(it, bool) for it in cells)


def _ranks(cells: Array) -> Floats:
    """From 0 to 1 by the cells' order, or NaN for a category or a missing value."""
    is_known = np.array([isinstance(it, Real | dt.date) and it == it for it in cells])
    ranks = np.full(len(cells), np.nan)
    if is_known.any():
        _, inverse, counts = np.unique(cells[is_known], return_inverse=True, return_counts=True)
        middles = counts.cumsum() - counts / 2
        ranks[is_known] = ((middles - middles[0]) / (np.ptp(middles) or 1))[inverse]
    return ranks


def _swarm(values: Floats) -> Floats:
    """Offsets that spread the dots out where they are dense."""
    bins = ((values - values.min()) / (np.ptp(values) or 1) * 50).astype(int)
    density = np.bincount(bins)[bins]
    jitter = np.random.default_rng(0).uniform(-0.38, 0.38, len(values))
    return np.asarray(jitter * np.sqrt(density / density.max()))


def _height_for(n_rows: int) -> float:
    return 0.9 + 0.23 * max(n_rows, 4)


def _list_down(ax: Axes, names: Any, measure: str) -> None:
    ax.set_yticks(range(len(names)), [label(name, 26) for name in names])
    ax.set(xlabel=measure, ylim=(len(names) - 0.4, -0.6))
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)
    ax.grid(True, axis="x")
