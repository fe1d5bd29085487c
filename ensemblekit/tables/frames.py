"""The columns of pandas and polars, each read with its own library's vectorized calls.

Only polars' direct methods are used here. Unlike its expressions, they work after a fork.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from ensemblekit.arrays import Integers
from ensemblekit.tables.values import Values, from_array, from_cells, from_codes, unusable

if TYPE_CHECKING:
    import polars as pl

_EXACT_IN_FLOAT = 2**53
_SAMPLE_ROWS = 4096


def from_pandas(series: Any) -> Values:
    dtype = series.dtype
    if dtype.name == "category":
        return Values("category", series.cat.codes.to_numpy(np.intp), dtype.categories.tolist())
    if dtype.name.startswith("period"):
        return from_pandas(series.dt.to_timestamp())
    if dtype.name.startswith("Sparse"):
        return from_array(series.to_numpy())
    if dtype.kind != "O" and isinstance(dtype, np.dtype):
        return from_array(series.to_numpy())
    if dtype.kind == "M":
        in_arrow = getattr(series.array, "__arrow_array__", None)
        return from_array(
            in_arrow().to_numpy() if in_arrow else series.dt.tz_convert(None).to_numpy()
        )
    if dtype.kind in "iufb" and not series.hasnans:
        return from_array(series.to_numpy(dtype.numpy_dtype))
    if dtype.kind in "iuf":
        numbers = series.to_numpy(np.float64, na_value=np.nan)
        if dtype.kind == "f" or not (np.abs(numbers) >= _EXACT_IN_FLOAT).any():
            return Values("number", numbers)
    try:
        codes, distinct = series.factorize()
    except TypeError, NotImplementedError:
        raise unusable("lists or other containers") from None
    return from_codes(codes, distinct.tolist())


def from_polars(series: "pl.Series") -> Values:
    import polars as pl

    dtype = series.dtype
    if dtype in (pl.String, pl.Categorical, pl.Enum):
        codes, distinct = factorize(series.cast(pl.String))
        return Values("text" if dtype == pl.String else "category", codes, distinct.to_list())
    if dtype.is_nested():
        raise unusable(f"values of type {dtype}")
    if dtype == pl.Boolean:
        numbers = series.cast(pl.Float32) if series.has_nulls() else series
        return Values("boolean", numbers.to_numpy())
    if dtype in (pl.Decimal, pl.Null, pl.Int128, pl.UInt128):
        return Values("number", series.cast(pl.Float64).to_numpy())
    if dtype == pl.Time:
        return Values("number", series.to_physical().to_numpy() / 1e9)
    if dtype.is_numeric() or dtype.is_temporal():
        array = series.to_numpy()
        rounded = dtype.is_integer() and series.has_nulls()
        if not (rounded and (np.abs(array) >= _EXACT_IN_FLOAT).any()):
            return from_array(array)
    return from_cells(series.to_list())


def factorize(text: "pl.Series") -> "tuple[Integers, pl.Series]":
    """Each cell's code, -1 for null, and the distinct cells."""
    import polars as pl

    # Looking cells up is cheaper than collecting them, and the first rows often hold every level.
    distinct = text.head(_SAMPLE_ROWS).drop_nulls().unique(maintain_order=True)
    coded = text.cast(pl.Enum(distinct), strict=False)
    if coded.null_count() > text.null_count():
        later = text.filter(coded.is_null()).drop_nulls().unique(maintain_order=True)
        distinct = distinct.append(later)
        coded = text.cast(pl.Enum(distinct))
    codes = coded.to_physical().to_numpy()  # floats with NaN if there are nulls
    return (np.where(np.isnan(codes), -1, codes) if coded.has_nulls() else codes).astype(
        np.intp
    ), distinct
