"""Finding what each column holds, and whether it is a feature at all."""

import re
from typing import NamedTuple

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.features import Column
from ensemblekit.tables import ids
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.forms import Form
from ensemblekit.tables.levels import by_frequency
from ensemblekit.tables.matrices import map_columns
from ensemblekit.tables.table import Table, pieces_of
from ensemblekit.tables.values import Values, cell_totals, is_missing

_UNNAMED = re.compile(r"Unnamed: \d+")
_DATE = re.compile(r"\d+[-/.]\w+[-/.]\d+|(\d\d? [A-Za-z]+|[A-Za-z]+ \d\d?),? \d{4}")
_FRACTION = re.compile(r"[-+]?\d*\.\d*[1-9]\d*$")
_FEW_LEVELS = 20
_CELLS_SAMPLED = 50


class Feature(NamedTuple):
    """`values` are there if the column had to be read whole."""

    column: Column
    kind: str = "number"
    values: Values | None = None


class LeftOut(NamedTuple):
    """Why a column is no feature and, unless the user chose that, how to make it one."""

    why: str
    remedy: str = ""


_IGNORED = LeftOut("it is ignored")
_ROW_INDEX = LeftOut("it has no name, like a saved row index", "name it")
_TEXT_ID = LeftOut("its text differs in every row, like an id", "list it as categorical")
_NUMBER_ID = LeftOut("it is named like an id, and its numbers all differ", "rename it")

_Finding = tuple[Feature | LeftOut, Array]
"""With the rows that count and their weight: for each cell of a category, else for any value."""
_FILLED, _UNFILLED = np.ones((2, 1)), np.zeros((2, 1))


def unwanted(data: Dataset) -> dict[str, LeftOut]:
    """The columns that are left out unread."""
    names = data.table.names if data.table.named else ()
    unnamed = [name for name in names if _UNNAMED.fullmatch(name) and name not in data.categorical]
    return dict.fromkeys(unnamed, _ROW_INDEX) | dict.fromkeys(data.ignore, _IGNORED)


def examine(
    data: Dataset, names: list[str], weights: Floats | None, context: Context
) -> dict[str, Feature | LeftOut]:
    """Nothing is said of a plain matrix, whose very many columns are all numbers."""
    table, listed = data.table, set(data.categorical)
    if listed and not isinstance(table.matrix, np.ndarray | None):
        raise DataError("categorical: a sparse matrix holds only numbers; one-hot encode it first")
    if not names or (table.is_matrix and not listed):
        return {}
    weights = None if weights is None else table.share.summable(weights)
    findings = map_columns(
        lambda name: _look_at(name, table, name in listed, weights), names, table.n_rows, context
    )
    totals = table.share.combine(np.hstack([tally for _, tally in findings]), np.add)
    found, stop = {}, 0
    for name, (feature, tally) in zip(names, findings, strict=True):
        start, stop = stop, stop + tally.shape[1]
        found[name] = _settled(feature, totals[:, start:stop], name in listed)
    numbers = [
        name for name, it in found.items() if isinstance(it, Feature) and it.kind == "number"
    ]
    return found | dict.fromkeys(ids.running_numbers(table, numbers, weights), _NUMBER_ID)


def _look_at(name: str, table: Table, is_listed: bool, weights: Floats | None) -> _Finding:
    """What this process's rows of a column show. A category has no levels yet."""
    form, values = None if is_listed else table.plain_form(name), None
    if form is None:
        if not is_listed and _is_id_in_batches(name, table, weights):
            return _TEXT_ID, _UNFILLED
        values = table.column(name, "category" if is_listed else None)
        if not is_listed and _is_disguised(values):
            values = table.column(name, "text")
        if values.is_text or is_listed:
            coded = Values("category", *values.coded())
            return Feature(Column(name), "category", coded), _tally(coded, weights)
        form = Form.of(values)
    feature = Feature(Column(name, is_date=form.kind == "date"), form.kind, values)
    return feature, _FILLED if form.is_filled or not table.named else _UNFILLED


def _is_id_in_batches(name: str, table: Table, weights: Floats | None) -> bool:
    """Spares a table that is larger than memory from holding a text for each row."""
    if not table.batches or not table.share.is_whole:
        return False
    at = table.position(name)
    with table.blaming(name):
        first = next(pieces_of(table.batches, at))
        is_telling = len(first.distinct or ()) >= _CELLS_SAMPLED and not _is_disguised(first)
        return is_telling and ids.all_differ(pieces_of(table.batches, at), weights)


def _is_disguised(values: Values) -> bool:
    """A dataframe often holds dates or measurements as text. Those are typed as a file's are."""
    if values.kind != "text":
        return False
    distinct = values.distinct or []
    sample = [str(cell).strip() for cell in distinct[:_CELLS_SAMPLED] if not is_missing(cell)]
    patterns = [_DATE, _FRACTION] if len(distinct) > _FEW_LEVELS else [_DATE]
    alike = sum(any(pattern.match(cell) for pattern in patterns) for cell in sample)
    return alike * 2 > len(sample)


def _tally(values: Values, weights: Floats | None) -> Array:
    codes, distinct = values.coded()
    counts = cell_totals(codes if weights is None else codes[weights > 0], len(distinct))
    totals = counts if weights is None else cell_totals(codes, len(distinct), weights)
    return np.array([counts, totals], np.float64)


def _settled(found: Feature | LeftOut, tally: Array, is_listed: bool) -> Feature | LeftOut:
    """Given all processes' tally."""
    if isinstance(found, LeftOut):
        return found
    if found.kind == "category" and found.values:
        distinct, (counts, totals) = found.values.coded()[1], tally
        if not is_listed and ids.is_text_id(distinct, counts):
            return _TEXT_ID
        if levels := by_frequency(distinct, totals):
            return found._replace(column=Column(found.column.name, levels))
    elif tally[0, 0]:
        return found
    return Feature(Column(found.column.name), "empty")
