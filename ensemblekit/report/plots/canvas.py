"""What the plots share: their look, users' text, and becoming part of a page.

Nothing here uses pyplot or changes matplotlib's settings for the user's own figures.
"""

import contextlib
import functools
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, cast

import matplotlib
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ensemblekit.errors import EnsembleKitError
from ensemblekit.report.summary import plain

BLUE, ORANGE, GREY, INK = "#2a6fb0", "#d9772b", "#9aa3ad", "#28313b"
COLOURS = [BLUE, ORANGE, "#2e9470", "#8b62b8", "#c9455b", "#7a6a3a"]
WIDTH, HEIGHT = 4.8, 3.5

_OTHER_SCRIPTS = ("Noto Sans CJK SC", "WenQuanYi Micro Hei", "Microsoft YaHei", "Arial Unicode MS")


class Plot(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_svg_(self) -> str:
        return as_svg(self)


class NothingToPlotError(EnsembleKitError):
    """This plot does not apply to this model. The page leaves it out."""


@functools.cache
def _style() -> dict[Any, Any]:
    installed = set(font_manager.get_font_names())
    return {
        "font.family": ["DejaVu Sans", *(it for it in _OTHER_SCRIPTS if it in installed)],
        "font.size": 9,
        "text.usetex": False,
        "text.parse_math": True,  # which is what turns `label`'s escapes back into dollars
        "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLOURS),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.axisbelow": True,
        "axes.formatter.useoffset": False,
        "grid.color": "#e8ebee",
        "legend.frameon": False,
        "lines.linewidth": 1.6,
        "svg.fonttype": "none",  # text stays text, in fonts that the reader's browser finds
        "svg.hashsalt": "ensemblekit",
        "svg.image_inline": True,
        **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
    }


@contextlib.contextmanager
def canvas(ax: Axes | None, width: float = WIDTH, height: float = HEIGHT) -> Iterator[Axes]:
    """The user's axes, in their style, or else new ones in ours."""
    if ax is not None:
        yield ax
        return
    with matplotlib.rc_context(_style()):
        ax = Plot(figsize=(width, height), layout="constrained").add_subplot()
        ax.tick_params(labelsize=8.5, labelfontfamily=_style()["font.family"], color=GREY)
        yield ax


def figure_of(ax: Axes) -> Figure:
    return cast(Figure, ax.figure)


def label(text: object, most: int = 28) -> str:
    """A user's text, which matplotlib must not read as a formula."""
    return plain(text, most).replace("$", r"\$")


def legend(ax: Axes, lines: Sequence[Any], names: Sequence[str], above: bool = False) -> None:
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "ncols": 3}
    # Named afterwards, as matplotlib hides a name that starts with an underscore.
    texts = ax.legend(lines, ["-"] * len(lines), fontsize=8.5, **place if above else {}).get_texts()
    for text, name in zip(texts, names, strict=True):
        text.set_text(name)


def as_svg(figure: Figure) -> str:
    buffer = io.StringIO()
    with matplotlib.rc_context(_style()), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(buffer, format="svg", dpi=150, metadata=metadata)
    svg = buffer.getvalue()
    # Few readers have matplotlib's font, and this one is about as wide.
    svg = re.sub(r"(<text style=\"[^\"]*?'DejaVu Sans')[^;\"]*", r"\1, Verdana, sans-serif", svg)
    return svg[svg.index("<svg") :]
