"""The small, seeded problems that the checks run on."""

from collections.abc import Callable

import numpy as np

from ensemblekit.errors import EnsembleKitError, PluginError
from ensemblekit.parts import Part
from ensemblekit.targets import Labels, Task

N_ROWS = 240

_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (N_ROWS, 3))
SIGNAL = X[:, 0] + X[:, 1] / 2 + _rng.normal(0, 0.2, N_ROWS)
WEIGHTS = _rng.integers(0, 4, N_ROWS).astype(np.float64)
"""About a quarter of the rows are outside the sample."""

X_WITH_GAPS = np.column_stack([X[:, :2], np.arange(N_ROWS) % 3]).astype(np.float32)
"""Its last column holds the codes of three levels."""
X_WITH_GAPS[_rng.random(X.shape) < 0.1] = np.nan


def examples(task: Task | None, has_groups: bool) -> list[Labels]:
    """Numbers between 0 and 1, two classes and three classes: those that suit the task."""
    groups = np.arange(N_ROWS, dtype=np.int32) // 12 if has_groups else None
    targets = {
        None: 1 / (1 + np.exp(-2 * SIGNAL)),
        2: np.digitize(SIGNAL, [0.2]).astype(np.int32),
        3: np.digitize(SIGNAL, [-0.3, 0.4]).astype(np.int32),
    }
    every = [Labels(y=y, n_classes=n, weights=WEIGHTS, groups=groups) for n, y in targets.items()]
    return [labels for labels in every if task in (None, labels.task)]


def accepted[R](
    part: Part, candidates: list[Labels], attempt: Callable[[Labels], R]
) -> list[tuple[Labels, R]]:
    """The labels that the part does not refuse, with the attempts' results. It must accept some."""
    results, refusals = [], []
    for labels in candidates:
        try:
            results.append((labels, attempt(labels)))
        except PluginError:
            raise
        except EnsembleKitError as refusal:
            refusals.append(refusal)
    if not results:
        raise PluginError(f"{type(part).__name__} refuses every example: {refusals[0]}")
    return results
