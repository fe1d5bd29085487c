"""Numbers and tables as text for a person."""

import math
from collections.abc import Callable, Iterator, Sequence


def number(value: float, like: float | None = None) -> str:
    """About four significant digits, and every whole one; or the decimals that `like` would get."""
    size = abs(like or value)
    if not 1e-4 <= size < 1e15:
        return f"{value:.4g}"
    return f"{value:z.{max(0, 3 - math.floor(math.log10(size)))}f}"


def listed(items: Sequence[str], most: int = 5, show: Callable[[str], str] = str) -> str:
    """The first few, and how many more there are."""
    more = len(items) - most
    return ", ".join(map(show, items[:most])) + (f" and {more:,} more" if more > 0 else "")


def aligned(rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """A line for each row, in columns that line up on a terminal."""
    from rich.cells import cell_len

    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = zip(row, widths, strict=True)
        yield "  ".join(cell + " " * (width - cell_len(cell)) for cell, width in cells).rstrip()
