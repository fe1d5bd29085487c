"""Whatever the quick path for a few rows encodes, it encodes as the path for tables does."""

import datetime as dt

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import ensemblekit as ek
from ensemblekit.importing.schema import ImportedSchema
from ensemblekit.tables.rows import RowEncoder
from ensemblekit.tables.sources import as_table
from tests.nearest import fit, nearest_registry  # noqa: F401

TRAINING = {
    "size": [1.5, 2.0, 3.0, 4.0],
    "town": ["Oslo", "Bern", "Oslo", "7"],
    "code": [3, 0, 12, 3],
    "new": [True, False, True, True],
}
LATER = {
    "extra": ["a", "b", "c", "d"],
    "new": [False, True, None, True],
    "code": [12, 5, 0, None],
    "town": [" Bern", None, "Rome", "7.0"],
    "size": [None, -np.inf, 0.1, 2.0**60],
}
FORMS = {
    "polars": pl.DataFrame,
    "polars categories": lambda it: pl.DataFrame(it).cast({"town": pl.Categorical}),
    "pandas": pd.DataFrame,
    "pandas categories": lambda it: pd.DataFrame(it).astype({"town": "category"}),
    "dicts": lambda it: pl.DataFrame(it).to_dicts(),
    "tuples": lambda it: pl.DataFrame(it).select(*TRAINING).rows(),
}


def as_in_a_table(model, X):
    return model.encode(as_table(X)).values


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_few_rows_in_any_form(form):
    model, X = fit(TRAINING, [1.0, 2, 3, 4.5], categorical=["code"]), form(LATER)
    assert_array_equal(RowEncoder(model.schema).encode(X), as_in_a_table(model, X))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_rows", [1, 8, 9, 300])
@pytest.mark.parametrize("odd", [None, 1, -2, 2.5, 0.1, 1e9, np.inf])
def test_categories_in_an_array(n_rows, dtype, odd):
    levels = np.array([[0, 0.5, 2], [5, 1.5, 0.1], [5, 2.5, 70_000], [2, 0, 2]])
    model = fit(levels, [1.0, 2, 3, 4.5], categorical=[0, 2])
    X = np.random.default_rng(0).choice([2, np.nan], (n_rows, 3)).astype(dtype)
    X[::2, 0] = 5
    if odd is None:
        assert RowEncoder(model.schema).encode(X) is not None
    else:
        X[-1] = odd
    before = X.copy()
    assert_array_equal(model.encode(X).values, as_in_a_table(model, X))
    assert_array_equal(X, before)


@pytest.mark.parametrize(
    ("training", "later"),
    [
        ([0.5, 1.5], pd.Series([1, 2], dtype="m8[ns]")),
        ([0.5, 1.5], pd.Series([1, None], dtype="Int64")),
        ([0.5, 1.5], pd.Series(["1.5", "NA"])),
        (["0.1", "a"], pd.Series([0.1, 2], dtype="float32")),
        (["1", "true", "a"], pd.Series([True, False])),
        (
            [dt.date(2024, 1, 1), dt.date(2024, 1, 2)],
            pd.Series(["2024-03-01", None], dtype="M8[ns]"),
        ),
    ],
)
def test_cells_that_python_sees_otherwise(training, later):
    model, X = fit({"a": training}, np.arange(len(training)) / 3), pd.DataFrame({"a": later})
    assert_array_equal(model.encode(X).values, as_in_a_table(model, X))


def test_text_is_read_with_the_decimal_mark_of_training(tmp_path):
    (path := tmp_path / "a.csv").write_text("price;y\n1.200,5;1,5\n3,25;2,5\n")
    model, row = fit(path, "y"), {"price": "1.200"}
    assert_array_equal(model.encode(row).values, as_in_a_table(model, row))


def test_faults_are_worded_as_for_a_table():
    model, frame = fit(TRAINING, [1.0, 2, 3, 4.5]), pd.DataFrame(TRAINING)
    with pytest.raises(ek.DataError, match="2 columns named 'town'"):
        model.predict(frame[[*TRAINING, "town"]])
    with pytest.raises(ek.DataError, match="no column 'town'"):
        model.predict(pl.DataFrame(TRAINING).drop("town"))
    with pytest.raises(ek.DataError, match="unequal length"):
        model.predict([[1, "Oslo", 3, True], [1, "Oslo", 3]])


@pytest.mark.parametrize("form", [np.array, list, sparse.csr_array])
@pytest.mark.parametrize("levels", [None, ("b", "a"), ("1", "0")])
def test_matrices_for_an_imported_model(form, levels):
    fields = attrs.asdict(fit(np.eye(2)).schema, recurse=False)
    fields["columns"] = ek.Column("x0", levels), ek.Column("x1")
    schema = ImportedSchema(**fields, sparse_gaps_are_missing=True)
    model, X = ek.Model(learner=None, schema=schema, predictor=None), form([[1.0, 0.0]])
    assert_array_equal(model.encode(X).values, as_in_a_table(model, X))


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csr_matrix])
@pytest.mark.parametrize("columns", [[], [2, 0], [1, 1]])
def test_one_sparse_row(form, columns):
    X = form((np.arange(len(columns)) + 0.5, columns, [0, len(columns)]), (1, 3))
    assert_array_equal(RowEncoder(fit(np.eye(3)).schema).encode(X), X.toarray(), strict=True)
