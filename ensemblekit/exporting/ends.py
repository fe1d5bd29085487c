"""The graph's two ends: raw columns to features, and the predictor's answer to predictions."""

import json
import math
import unicodedata
from collections.abc import Sequence

import numpy as np

from ensemblekit.exporting.graph import Graph, Tensor
from ensemblekit.features import Column
from ensemblekit.importing.schema import ImportedSchema
from ensemblekit.model import Model
from ensemblekit.tables.levels import LevelIndex, level_number
from ensemblekit.tables.schema import Schema

_MEANINGS = {
    "number": "a number; NaN if missing",
    "empty": "never read",
    "boolean": "1 for true and 0 for false; NaN if missing",
    "date": "days since 1970-01-01 UTC; NaN if missing",
    "category": "a category; empty if missing",
}


def features_of(graph: Graph, schema: Schema) -> Tensor:
    """Declare the inputs, and give the (rows, columns) matrix that the predictor sees."""
    levels = (level for column in schema.columns for level in column.levels or ())
    if schema.named or any(level_number(level) is None for level in levels):
        return _from_columns(graph, schema)
    return _from_matrix(graph, schema)


def _from_columns(graph: Graph, schema: Schema) -> Tensor:
    read = [it for it in schema.columns if schema.kind_of(it) != "empty"] or schema.columns[:1]
    # Inputs come before any node, and a nameless one last, so that no column loses its name.
    inputs = {
        it.name: graph.input(
            it.name, float if it.levels is None else object, 1, _MEANINGS[schema.kind_of(it)]
        )
        for it in sorted(read, key=lambda it: not it.name)
    }
    _declare_offset(graph, schema)

    def feature(column: Column) -> Tensor:
        if schema.kind_of(column) == "empty":
            return graph.repeated(np.array([np.nan]), inputs[read[0].name])
        given = inputs[column.name]
        return given if column.levels is None else _codes_of_text(graph, given, column.levels)

    return graph.op("Concat", *map(feature, schema.columns), axis=1)


def _from_matrix(graph: Graph, schema: Schema) -> Tensor:
    width = len(schema.columns) + len(schema.left_out_at)
    matrix = graph.input("X", float, width, "the columns of the fit, in order; NaN if missing")
    _declare_offset(graph, schema)
    places = np.delete(np.arange(width), schema.left_out_at)
    recoded = []
    for at, column in enumerate(schema.columns):
        if column.levels and not isinstance(schema, ImportedSchema):  # whose matrix holds codes
            recoded.append(_codes_of_numbers(graph, matrix.columns([places[at]]), column.levels))
            places[at] = width + len(recoded) - 1
    if np.array_equal(places, np.arange(width)):
        return matrix
    return graph.op("Concat", matrix, *recoded, axis=1).columns(places)


def _declare_offset(graph: Graph, schema: Schema) -> None:
    for role in ("offset", "exposure"):
        if (names := schema.roles.get(role)) is not None:
            name = names[0] if schema.named and len(names) == 1 else role
            # Of an offset that was an argument, the schema does not know the width.
            width = len(names) or (1 if role == "exposure" else None)
            given = graph.input(name, float, width, f"the {role}")
            graph.offset = graph.op("Log", given) if role == "exposure" else given


def _codes_of_text(graph: Graph, cells: Tensor, levels: Sequence[str]) -> Tensor:
    index = LevelIndex(levels)
    spellings = sorted({it for level in levels for it in _spellings(level)} | {""})
    codes = np.array([index.code(it) for it in spellings])
    # A split into at most one piece trims the spaces. It has no column if every cell is blank.
    pieces, _ = graph.outputs_of("StringSplit", 2, graph.op("Squeeze", cells, [1]), maxsplit=0)
    trimmed = graph.op("Concat", pieces, cells, axis=1).columns([0])
    known = np.array(spellings, object)
    return graph.looked_up(trimmed, known, np.where(codes < 0, np.nan, codes), math.nan)


def _spellings(level: str) -> set[str]:
    """How a level may be written. A graph cannot normalize text, so it holds each form."""
    forms = {level, unicodedata.normalize("NFD", level), level.replace(" ", "\N{NO-BREAK SPACE}")}
    if level in ("true", "false"):
        forms |= {level.title(), level.upper()}
    if (number := level_number(level)) is not None:
        forms |= {str(number), str(number).removesuffix(".0"), f"{number:.2f}"}
    return forms


@np.errstate(over="ignore")
def _codes_of_numbers(graph: Graph, cells: Tensor, levels: Sequence[str]) -> Tensor:
    index, numbers = LevelIndex(levels), [level_number(level) or 0.0 for level in levels]
    # A float32 0.1 is the level 0.1, but arrives as 0.10000000149.
    singles = {float(np.float32(it)): index.code(it) for it in numbers if not it.is_integer()}
    codes = singles | {it: index.code(it) for it in numbers}
    return graph.looked_up(cells, np.array([*codes]), np.array([*codes.values()]), math.nan)


def answers_of(graph: Graph, model: Model, raw: Tensor) -> tuple[dict[str, Tensor], dict[str, str]]:
    """The outputs, as `predict` and `predict_proba` give them, and the names of their columns."""
    if model.classes is None:
        prediction = graph.op("Squeeze", raw, [1]) if raw.width == 1 else raw
        names = model.outputs or model.schema.roles.get("y", ())
        return {"prediction": prediction}, {"outputs": json.dumps(names)}
    if model.schema.n_targets > 1:
        choices = (raw > 0.5).astype(np.int64)
    else:
        choices = graph.op("ArgMax", raw, axis=1, keepdims=0)
    outputs = {"label": graph.op("Gather", model.classes, choices), "probabilities": raw}
    return outputs, {"classes": json.dumps(model.classes.tolist())}
