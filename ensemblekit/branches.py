"""How a predictor that is a tree lays itself out for people: as text, or in a drawing."""

import attrs

from ensemblekit.arrays import Floats
from ensemblekit.features import Column


@attrs.frozen(eq=False)
class Condition:
    """What sends a row down a branch: a `test` such as "<=" with a threshold, or "is missing"."""

    column: Column
    test: str
    threshold: float | None = None
    or_missing: bool = False

    def __str__(self) -> str:
        threshold = "" if self.threshold is None else f" {self.threshold:.15g}"
        return f"{self.column.name} {self.test}{threshold}{' or missing' * self.or_missing}"


@attrs.frozen(eq=False)
class Branch:
    """A node, which has no `condition` if it is the root. Only a leaf has values and a weight."""

    depth: int
    condition: Condition | None
    values: Floats | None = None
    weight: float = 0.0
