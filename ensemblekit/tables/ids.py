"""Telling the columns that only name their rows. A model would learn nothing true from them."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from ensemblekit.arrays import Array, Floats
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Values

FEWEST_ROWS = 10

_LAST_WORD = re.compile(r"([A-Z]?[a-z]+|[A-Z]+)\W*$")
# The least that the largest number must be: a week number is no id, and an account number is.
_ID_WORDS = dict.fromkeys(("id", "key"), 0) | dict.fromkeys(("no", "nr", "num", "number"), 1000)
_SAMPLE_ROWS = 2**16


def is_text_id(distinct: list[Any], counts: Array) -> bool:
    if len(distinct) < FEWEST_ROWS or not isinstance(distinct[0], str | bytes):
        return False
    blanks = [code for code in np.flatnonzero(counts > 1)[:3] if distinct[code] in ("", None)]
    counts = np.delete(counts, blanks)
    return bool(counts.sum() >= FEWEST_ROWS and counts.max() == 1)


def all_differ(pieces: Iterable[Values], weights: Floats | None) -> bool:
    """Whether `is_text_id` is sure to hold for these pieces together. It keeps only hashes."""
    hashes, stop = [], 0
    for piece in pieces:
        codes, distinct = piece.coded()
        start, stop = stop, stop + len(codes)
        counted = codes if weights is None else codes[weights[start:stop] > 0]
        if set(map(type, distinct)) != {str} or np.bincount(counted + 1)[1:].max(initial=0) > 1:
            return False
        hashes.append(np.fromiter(map(hash, distinct), np.int64)[counted[counted >= 0]])
    ordered = np.concatenate(hashes)
    ordered.sort()
    return len(ordered) >= FEWEST_ROWS and bool((ordered[:-1] != ordered[1:]).all())


def running_numbers(table: Table, names: list[str], weights: Floats | None) -> list[str]:
    """Those of these columns that are named like ids, and repeat no number in a sample."""
    least = {
        name: _ID_WORDS[word[1].lower()]
        for name in names
        if (word := _LAST_WORD.search(name[-16:])) and word[1].lower() in _ID_WORDS
    }
    if not least:
        return []
    n_rows = table.share.count(table.n_rows)
    # At random: even steps would never meet the neighbours that repeat a number.
    rows = np.random.default_rng(0).choice(n_rows, min(n_rows, _SAMPLE_ROWS), replace=False)
    rows -= table.share.first_row
    rows = rows[(rows >= 0) & (rows < table.n_rows)]
    rows = rows if weights is None else rows[weights[rows] > 0]
    own = [table.column(name, "number").numbers()[rows] for name in least]
    sample = table.share.concatenate(np.array(own, np.float64).T)
    columns = zip(least, sample.T, strict=True)
    return [name for name, it in columns if _is_running(it[np.isfinite(it)], least[name])]


def _is_running(numbers: Floats, least: int) -> bool:
    are_all_different = len(np.unique(numbers)) == len(numbers) >= FEWEST_ROWS
    return are_all_different and bool((numbers % 1 == 0).all() and numbers.max() >= least)
