"""Every kind of table gives the learner the same features."""

import datetime as dt
import subprocess
import sys
from decimal import Decimal
from types import MappingProxyType

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import ensemblekit as ek
from tests.nearest import SEEN, fit

NAN = np.nan
MIXED = {
    "text": ["b", "a", None, "b"],
    "flag": [True, None, False, True],
    "count": [1, None, 3, 20240115],
    "day": [dt.date(1970, 1, 2), dt.date(1969, 12, 31), None, dt.date(2024, 1, 15)],
    "moment": [dt.datetime(1970, 1, 1, 6), None, dt.datetime(1970, 1, 3), dt.datetime(1970, 1, 1)],
    "wait": [dt.timedelta(minutes=1), dt.timedelta(0), None, dt.timedelta(days=1)],
    "clock": [dt.time(0, 1), None, dt.time(1), dt.time(0)],
    "price": [Decimal("1.5"), Decimal("2.0"), Decimal("0.1"), None],
}
ENCODED = np.array(
    [
        [0, 1, 1, 1, 0.25, 60, 60, 1.5],
        [1, NAN, NAN, -1, NAN, 0, NAN, 2],
        [NAN, 0, 3, NAN, 2, NAN, 3600, 0.1],
        [0, 1, 20240115, 19737, 0, 86400, 0, NAN],
    ]
)
ROWS = [dict(zip(MIXED, row, strict=True)) for row in zip(*MIXED.values(), strict=True)]
TABLES = {
    "columns": lambda: MIXED,
    "rows": lambda: ROWS,
    "pandas": lambda: pd.DataFrame(MIXED),
    "pandas objects": lambda: pd.DataFrame(MIXED, dtype=object),
    "pandas nullable": lambda: pd.DataFrame(MIXED).convert_dtypes(),
    "pandas arrow": lambda: pa.table(MIXED).to_pandas(types_mapper=pd.ArrowDtype),
    "pandas category": lambda: pd.DataFrame(MIXED).astype({"text": "category"}),
    "polars": lambda: pl.DataFrame(MIXED),
    "polars category": lambda: pl.DataFrame(MIXED).cast({"text": pl.Categorical}),
    "polars lazy": lambda: pl.LazyFrame(MIXED),
    "arrow": lambda: pa.table(MIXED),
    "arrow dictionary": lambda: pa.table(
        MIXED | {"text": pa.array(MIXED["text"]).dictionary_encode()}
    ),
    "lists": lambda: [list(row.values()) for row in ROWS],
}
Y = [0.5, 1.5, 2.5, 3.5]


@pytest.mark.parametrize("make", TABLES.values(), ids=TABLES)
def test_raw_columns_need_no_preprocessing(make):
    model = fit(make(), Y)
    assert_array_equal(SEEN["features"].values, ENCODED)
    assert SEEN["features"].values.flags.f_contiguous
    assert model.schema.columns[0].levels == ("b", "a")
    assert_array_equal(fit(MIXED, Y).encode(make()).values, ENCODED)


def test_one_row_is_encoded_as_in_a_table():
    model = fit(MIXED, Y)
    for at, row in enumerate(ROWS):
        assert_array_equal(model.encode(row).values, ENCODED[[at]])
        assert_array_equal(model.encode(pd.DataFrame(MIXED).iloc[at]).values, ENCODED[[at]])
        assert model.predict(row).tolist() == [Y[at]]


@pytest.mark.parametrize(
    "row",
    [
        {"n": 1, "c": "a", "d": dt.date(2024, 1, 2)},
        {"n": "2.5", "c": " a", "d": "2024-01-02"},
        {"n": np.float32(2.5), "c": "new", "d": "2024-01-02T10:00:00+02:00"},
        {"n": None, "c": NAN, "d": pd.NaT},
        {"n": True, "c": pd.NA, "d": pd.Timestamp("2024-01-02 01:02:03.456", tz="Asia/Tokyo")},
    ],
)
def test_the_quick_path_for_a_dict_agrees_with_the_general_one(row):
    model = fit({"n": [1.0, 2.0], "c": ["a", "b"], "d": [dt.date(2024, 1, 1)] * 2})
    assert_array_equal(model.encode(row).values, model.encode(MappingProxyType(row)).values)


def test_time_zones_are_instants():
    utc = pd.to_datetime(["2024-01-01 00:00", "2024-06-01 12:00"], utc=True)
    model = fit(pd.DataFrame({"at": utc}))
    tokyo = pd.DataFrame({"at": utc.tz_convert("Asia/Tokyo")})
    for table in (tokyo, pl.from_pandas(tokyo), tokyo.astype(str)):
        assert model.encode(table).values.ravel().tolist() == [19723, 19875.5]


def test_float32_is_used_only_if_it_loses_nothing():
    fit({"a": [0.5, NAN], "b": ["x", "y"]})
    assert SEEN["features"].values.dtype == np.float32
    for table in ({"a": [20240115, 20240116]}, np.array([[20240115], [20240116]])):
        fit(table)
        assert SEEN["features"].values.ravel().tolist() == [20240115, 20240116]


def test_columns_are_matched_by_name():
    names = ["dist, km", "age<30 [y]", "面积", "", "^a.*$", "*"]
    frame = pd.DataFrame(np.arange(18.0).reshape(3, 6), columns=names)
    model = fit(frame)
    shuffled = frame[names[::-1]].assign(extra=[[1], [2], [3]])
    for table in (
        shuffled,
        pl.DataFrame(shuffled.to_dict("list")),
        pa.table(shuffled),
        frame.to_numpy(),
    ):
        assert_array_equal(model.encode(table).values, frame)
    assert list(model.feature_importances) == names


def test_a_missing_or_repeated_column_is_named():
    model = fit({"age": [1, 2], "size": [3, 4]})
    with pytest.raises(ek.DataError, match="no column 'age'; did you mean AGE"):
        model.predict({"AGE": 1, "size": 2})
    names = ["age", "age", "size"]
    for table in (pd.DataFrame([[1, 2, 3]], columns=names), pa.table([[1], [2], [3]], names)):
        for action in (model.predict, fit):
            with pytest.raises(ek.DataError, match="2 columns named 'age'"):
                action(table)
    with pytest.raises(ek.DataError, match="3 columns, but the model has 2"):
        model.predict(np.zeros((4, 3)))


def test_categories_are_matched_by_value():
    model = fit(pd.DataFrame({"c": pd.Categorical(list("abbc"), categories=list("zcba"))}))
    assert model.schema.columns[0].levels == ("b", "a", "c")
    later = pd.DataFrame({"c": pd.Categorical(["c", "new", None, "a"])})
    assert_array_equal(model.encode(later).values.ravel(), [2, NAN, NAN, 1])


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_5000_levels(frame):
    cells = [f"level {at % 5000:04}" for at in range(10_000)]
    fit(frame({"c": cells}))
    assert SEEN["features"].values.ravel().tolist() == [*range(5000)] * 2


@pytest.mark.parametrize("trained", [[7, 8], [7.0, 8.0], ["7", "8"], ["7.0", "8.0"]])
@pytest.mark.parametrize("later", [8, 8.0, "8", "8.0", np.float32(8)])
def test_a_level_is_the_same_in_any_type(trained, later):
    model = fit({"c": trained}, categorical=["c"])
    assert model.encode({"c": [later]}).values.item() == 1
    assert model.predict({"c": later}).item() == 1.5


def test_zeros_in_front_and_long_ids_keep_levels_apart():
    model = fit({"zip": ["01234", "05678"]})
    assert_array_equal(model.encode({"zip": ["1234", "05678"]}).values.ravel(), [NAN, 1])
    assert model.encode({"zip": [5678]}).values.item() == 1
    ids = [2**60, 2**60 + 1, None]
    for table in (pl.DataFrame({"id": ids}), pd.DataFrame({"id": pd.array(ids)})):
        assert len(fit(table, categorical="id").schema.columns[0].levels) == 2


def test_an_id_is_left_out_and_the_user_is_told():
    table = {"id": [f"row{at}" for at in range(12)], "x": range(12)}
    with pytest.warns(ek.EnsembleKitWarning, match="'id' is left out"):
        model = fit(table)
    assert model.schema.names == ("x",)
    assert model.predict({"x": 3}) == model.predict([["any", 3]]) == 3.5
    assert fit(table, categorical="id").schema.names == ("id", "x")


def test_dates_and_measurements_held_as_text_are_typed():
    days, sizes = [f"2024-01-{at:02}" for at in range(1, 31)], [f"{at}.5" for at in range(29)]
    fit(pd.DataFrame({"day": days, "size": [*sizes, "?"]}))
    assert_array_equal(SEEN["features"].values[-2:], [[19751, 28.5], [19752, NAN]])
    with pytest.raises(ek.DataError, match="row 29, column 'size': 'oops' is not a number"):
        fit(pd.DataFrame({"size": [*sizes, "oops"]}))


def test_a_few_levels_of_text_stay_a_category():
    assert fit({"v": ["1.5", "2.5", "beta"]}).schema.columns[0].levels == ("1.5", "2.5", "beta")


def test_a_column_that_was_empty_is_never_read():
    model = fit({"x": [1, 2], "notes": [None, None]})
    assert model.predict({"x": 2, "notes": "any"}) == model.predict({"x": 2}) == 1.5


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"x": "oops"}, "column 'x': 'oops' is not a number"),
        ({"x": dt.date(2024, 1, 1)}, "holds dates where numbers are needed"),
        ({"x": [[1], [2, 3]]}, "unequal length"),
        (pl.DataFrame({"x": [[1], [2]]}), "column 'x': holds values of type List"),
        (pd.DataFrame({"x": [[1], [2]]}), "column 'x': holds lists"),
        (np.array([[1j]]), "complex numbers"),
        (np.zeros((1, 1, 1)), "reshape"),
        (None, "X is None"),
    ],
)
def test_unusable_cells_are_named(table, message):
    with pytest.raises(ek.DataError, match=message):
        fit({"x": [1, 2]}).predict(table)


BASE = np.arange(12.0).reshape(4, 3)
ARRAYS = {
    "fortran": np.asfortranarray(BASE),
    "strided": np.repeat(BASE, 2, axis=1)[:, ::2],
    "read-only": np.broadcast_to(BASE, BASE.shape),
    "float16": BASE.astype(np.float16),
    "big-endian": BASE.astype(">f8"),
    "unaligned": np.frombuffer(b"\0" + BASE.tobytes(), offset=1).reshape(4, 3),
    "integers": BASE.astype(np.uint8),
    "objects": BASE.astype(object),
    "lists": BASE.tolist(),
}


@pytest.mark.parametrize("X", ARRAYS.values(), ids=ARRAYS)
def test_any_array_works_and_is_not_changed(X):
    assert fit(X, Y).predict(X).tolist() == Y
    values = SEEN["features"].values
    assert values.dtype in (np.float32, np.float64) and values.flags.aligned
    assert_array_equal(values, BASE)
    assert_array_equal(X, BASE)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_native_array_is_not_copied(dtype):
    X = BASE.astype(dtype)
    model = fit(X)
    assert SEEN["features"].values is X and model.encode(X).values is X


def test_masked_cells_are_missing():
    fit(np.ma.masked_equal([[1, 2], [3, 4]], 3))
    assert_array_equal(SEEN["features"].values, [[1, 2], [NAN, 4]])


def test_an_arrays_columns_take_roles_by_position():
    X = np.array([[5.0, 9, 1], [7, 9, 2], [7, 9, 3]])
    model = fit(X, categorical=[0], ignore=[1])
    assert SEEN["features"].values.tolist() == [[1, 1], [0, 2], [0, 3]]
    assert model.predict(X).tolist() == [0.5, 1.5, 2.5]


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil", "dok"])
def test_sparse_input_stays_sparse(form):
    model = fit(sparse.coo_matrix(BASE.astype(int)).asformat(form))
    values = SEEN["features"].values
    assert values.format == "csr" and values.has_canonical_format
    assert_array_equal(model.predict(BASE), model.predict(sparse.csr_array(BASE)))


def test_repeated_sparse_entries_are_summed_in_a_copy():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [1, 0, 1], [0, 3, 3]), shape=(2, 2))
    fit(X)
    assert SEEN["features"].values.data.tolist() == [2, 5]
    assert X.data.tolist() == [1, 2, 4]
    with pytest.raises(ek.DataError, match="sparse"):
        fit(X, categorical=[0])


def test_pandas_needs_neither_pyarrow_nor_polars():
    script = """
import sys
sys.modules["pyarrow"] = sys.modules["polars"] = None
import pandas as pd
from tests.nearest import fit
frame = pd.DataFrame({"c": ["a", "b", None], "n": pd.array([1, None, 3])})
assert fit(frame).predict(frame).tolist() == [0.5, 1.5, 2.5]
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
