"""LightGBM lists the levels of each pandas category in order, but not which column has them."""

from collections.abc import Iterable

import ensemblekit as ek


def place_levels(
    lists: list[list[str]], infos: list[str], declared: set[int]
) -> dict[int, list[str]]:
    """The column of each list, if only one choice agrees with the values seen in training.

    An ordered category is trained on as a number, and a column of numbers can be declared one.
    `infos` has, for each column, "[least:most]", its codes between colons, or "none".
    """
    n_codes = [*map(_n_codes, infos)]
    categories = [at for at, it in enumerate(infos) if at in declared or it[0] not in "[n"]
    for candidates in (categories, [*range(len(infos))]):
        earliest = _match(lists, candidates, n_codes)
        if len(earliest) == len(lists):
            if earliest == _match(lists[::-1], candidates[::-1], n_codes)[::-1]:
                return dict(zip(earliest, lists, strict=True))
            break
    raise ek.ModelFileError(
        "it does not say which columns its pandas categories belong to; remove its line "
        "pandas_categorical, and give those columns as their cat.codes"
    )


def _n_codes(info: str) -> float:
    """The fewest levels that a column with these values could have."""
    if info == "none":
        return 0
    values = [*map(float, info.strip("[]").split(":"))]
    are_codes = all(value.is_integer() for value in values) and min(values) >= -(info[0] != "[")
    return max(values) + 1 if are_codes else float("inf")


def _match(lists: list[list[str]], candidates: Iterable[int], n_codes: list[float]) -> list[int]:
    """Give each list in turn the next column that it fits."""
    chosen: list[int] = []
    for at in candidates:
        if len(chosen) < len(lists) and n_codes[at] <= len(lists[len(chosen)]):
            chosen.append(at)
    return chosen
