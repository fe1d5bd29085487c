"""From the predictor's numbers back to the user's terms: their cells, outputs and scale."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.features import Column, Features
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Values, is_missing

if TYPE_CHECKING:
    from ensemblekit.model import Model

type Scale = Literal["prediction", "probability", "score"]


def scale_of(schema: Schema) -> Scale:
    """What the predictor's own answers are."""
    return "prediction" if schema.classes is None else "probability"


def by_output(model: "Model", answers: Floats, of_scores: bool = False) -> tuple[Floats, list[str]]:
    """The outputs to show, with their names. Their axis is the last, and goes if there is one."""
    schema, width = model.schema, answers.shape[-1]
    if schema.classes is not None and schema.n_targets == 1:
        names = [*map(str, schema.classes)]
        if len(names) == 2 and width <= 2:  # a score for each differs by the second's log-odds
            rival = answers[..., 0] if of_scores and width == 2 else 0.0
            return answers[..., -1] - rival, names[1:]
    else:
        names = [*(model.outputs or schema.roles["y"])] or ["y"]
    if len(names) != width:
        names = [*map(str, range(width))]
    return answers[..., 0] if width == 1 else answers, names


def own_cells(schema: Schema, given: Table | Sequence[Sequence[Any]], features: Features) -> Array:
    """The rows as the user gave them: floats or, with any category or date, objects.

    Categories come from the `given` table or rows, which keep levels that the model never saw.
    """
    matrix = features.matrix
    if schema.is_numeric:
        return matrix.astype(np.float64)
    cells = matrix.astype(object)
    for at, column in enumerate(schema.columns):
        if column.levels is not None:
            if isinstance(given, Table):
                levels = _cells_of(given.column(column.name, "category")).tolist()
            else:
                levels = [row[at] for row in given]
            # shap's plots sort the levels, so a missing one among text has to be text too.
            is_text = any(isinstance(level, str) for level in levels)
            cells[:, at] = ["" if is_text and is_missing(it) else it for it in levels]
        elif column.name in schema.kinds:
            cells[:, at] = decoded(schema, column, matrix[:, at])
    return cells


def decoded(schema: Schema, column: Column, numbers: Array) -> Array:
    """A feature's values as levels, dates, booleans or numbers."""
    kind, numbers = schema.kind_of(column), numbers.astype(np.float64)
    if column.levels is not None:
        codes = np.nan_to_num(numbers, nan=-1).astype(np.intp)
        return _cells_of(Values("category", codes, [*column.levels]))
    return _cells_of(Values(kind, numbers)) if kind in ("date", "boolean") else numbers


def _cells_of(values: Values) -> Array:
    codes, distinct = values.coded()
    return np.array([*distinct, None], object)[codes]


def largest_first(names: Sequence[str], means: Floats) -> dict[str, float]:
    return {names[at]: float(means[at]) for at in np.argsort(-means, stable=True)}
