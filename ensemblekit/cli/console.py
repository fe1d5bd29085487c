"""What commands show: results on standard output, messages and progress on standard error.

Text from users' files is never read as markup or as a terminal's control codes.
"""

import contextlib
import re
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence

from ensemblekit.context import Progress
from ensemblekit.support.layout import aligned

SECONDS_BEFORE_PROGRESS = 1.0

_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """`text` with control codes, and what the output's encoding lacks, spelt out."""
    encoding = sys.stdout.encoding or "utf-8"
    text = _CONTROL_CODES.sub(lambda found: ascii(found[0])[1:-1], text)
    return text.encode(encoding, "backslashreplace").decode(encoding)


def show(text: str = "") -> None:
    """Print a result."""
    print(printable(text), flush=True)


def tell(message: str) -> None:
    """Print a message that is not the command's result."""
    print(printable(message), file=sys.stderr, flush=True)


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns, a row to a line and never cut short. `header` may be empty."""
    lines = [[_cell(value) for value in row] for row in (header, *rows) if row]
    for line in aligned(lines):
        show(line)


def show_scores(scores: Mapping[str, float]) -> None:
    rows = [(name, f"{it:.4f}" if 0.01 <= abs(it) < 1e6 else it) for name, it in scores.items()]
    show_table((), rows)


def _cell(value: object) -> str:
    text = f"{value:.6g}" if isinstance(value, float) else "" if value is None else str(value)
    return printable(text).replace("\n", "\\n").replace("\t", "\\t")


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Progress]:
    """A `progress(done, total)` callback. A terminal shows its bar once the work proves long."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    bar = bars.Progress(
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(printable(label), total=None)
    shown_from, lock = time.monotonic() + SECONDS_BEFORE_PROGRESS, threading.Lock()

    def report(done: int, total: int) -> None:
        if console.is_terminal and time.monotonic() >= shown_from:
            with lock:
                bar.update(task, completed=done, total=total or None)
                bar.start()

    try:
        yield report
    finally:
        if bar.live.is_started:
            bar.stop()
