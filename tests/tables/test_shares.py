"""A table in batches, or divided among processes, is prepared and binned as the whole one is."""

import gc
import itertools
import warnings
import weakref

import attrs
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit.share import WHOLE
from ensemblekit.tables import batches, parquet, pooling
from ensemblekit.tables.batches import joined, parquet_rows
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.inference import prepare
from ensemblekit.tables.parquet import parquet_files, parquet_row_count
from ensemblekit_plugins.trees import surveying
from ensemblekit_plugins.trees.binning import bins_of
from tests.shares import on_shares

N_ROWS, CUTS = 3000, [512, 2048]


@pytest.fixture(autouse=True)
def small_samples_and_batches(monkeypatch):
    monkeypatch.setattr(surveying, "_SAMPLE_ROWS", 700)
    monkeypatch.setattr(surveying, "_CELLS_AT_ONCE", 700 * 5)
    monkeypatch.setattr(batches, "_FEWEST_BATCH_ROWS", 400)
    monkeypatch.setattr(batches, "_BATCH_CELLS", 1)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    warnings.simplefilter("ignore", ek.EnsembleKitWarning)


def awkward_frame():
    rng, row = np.random.default_rng(0), np.arange(N_ROWS)
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.where(row < 2900, row % 12, 20), "D")
    return pd.DataFrame(
        {
            "single": rng.normal(size=N_ROWS).astype(np.float32),
            "double": np.where(row < 2048, row % 7, rng.normal(size=N_ROWS)),
            "rare": np.where(row % 997 == 5, row, 0),
            "tail": np.where(row % 5 == 0, rng.normal(size=N_ROWS), -0.0),
            "late": np.where(row > 2500, row, np.nan),
            "steps": row // 2048,
            "empty": np.nan,
            "flag": row % 3 == 0,
            "when": days.where(row > 600),
            "id": [f"u{it}" for it in row],
            "twice": [f"u{it % 1500}" for it in row],
            "town": np.where(row > 2990, "Oslo", rng.choice(["Rome", "Bern", None], N_ROWS)),
            "late_text": np.where(row > 2500, "a", None),
            "written": days.strftime("%d/%m/%Y"),
            "amount": [f"{it / 8 + 0.01}" for it in row % 200],
            "code": row // 700,
            "order_id": rng.permutation(N_ROWS),
            "shop_id": row % 2000,
            "weight": np.where(row < 512, 0, rng.random(N_ROWS)),
            "y": np.where(row < 2048, "no", rng.choice(["yes", "maybe"], N_ROWS)),
        }
    )


def prepared(X, roles, share=WHOLE, task=None, **options):
    context = ek.Context(threads=2)
    schema, features, labels = prepare(Dataset.of(X, roles, **options), task, context, share)
    return schema, features, labels, bins_of(features, 160, context)


def assert_same(parts, whole):
    schema, features, labels, bins = whole
    for other, _, _, other_bins in parts:
        for field in attrs.fields(type(schema)):
            ours, theirs = getattr(other, field.name), getattr(schema, field.name)
            assert repr(ours) == repr(theirs), field.name
        assert other.quantiles.tobytes() == schema.quantiles.tobytes()
        assert [it.tobytes() for it in other_bins[:3]] == [it.tobytes() for it in bins[:3]]
    assert_array_equal(np.vstack([it[1].matrix for it in parts]), features.matrix)
    assert_array_equal(np.hstack([it[2].y for it in parts]), labels.y)
    assert_array_equal(np.hstack([it[2].row_weights() for it in parts]), labels.row_weights())
    assert_array_equal(np.hstack([it[3].codes for it in parts]), bins.codes)


def in_pieces(data):
    ends = [0, 0, 100, 100, 450, len(data)]
    return joined([data[start:stop] for start, stop in itertools.pairwise(ends)])


def retyped(frame):
    """As a reader would type these rows if it saw no others."""
    frame = frame.astype({"town": "category"})
    if (frame["double"] % 1 == 0).all():
        frame = frame.astype({"double": np.float32})
    return frame.assign(**{it: np.nan for it in ("late_text", "when") if frame[it].isna().all()})


@pytest.mark.parametrize("weight", [None, "weight"])
@pytest.mark.parametrize("cuts", [[], CUTS])
@pytest.mark.parametrize("given", [lambda it: it, retyped, lambda it: in_pieces(retyped(it))])
def test_a_frame_is_prepared_as_the_whole(given, cuts, weight):
    frame, roles = awkward_frame(), {"y": "y", "sample_weight": weight}
    whole = prepared(frame, roles, categorical="code")
    assert whole[0].kinds == {
        "empty": "empty",
        "flag": "boolean",
        "when": "date",
        "written": "date",
    }
    assert list(whole[0].left_out) == ["id", "order_id"]

    def work(rows, share):
        return prepared(given(frame[rows]), roles, share, categorical="code")

    assert_same(on_shares(work, N_ROWS, cuts), whole)


def test_pieces_that_were_typed_alone_make_one_table():
    frame = awkward_frame()
    pieces = [retyped(frame[start : start + 500]) for start in range(0, N_ROWS, 500)]
    assert_same([prepared(joined(pieces), {"y": "y"})], prepared(frame, {"y": "y"}))


@pytest.mark.parametrize("categorical", [(), (2,)])
@pytest.mark.parametrize("target", ["steps", "single"])
def test_arrays_are_prepared_as_the_whole(categorical, target):
    frame = awkward_frame()
    X = frame[["single", "double", "rare", "tail", "empty", "steps"]].to_numpy()
    roles = {"y": frame[target], "sample_weight": frame["weight"], "offset": frame["double"]}
    roles = {role: column.to_numpy() for role, column in roles.items()}

    def work(rows, share):
        own = {role: in_pieces(column[rows]) for role, column in roles.items()}
        piece = X[rows].astype(np.float32) if rows.stop == 512 else X[rows]
        return prepared(in_pieces(piece), own, share, categorical=categorical)

    X[:512] = X[:512].astype(np.float32)
    assert_same(on_shares(work, N_ROWS, CUTS), prepared(X, roles, categorical=categorical))


def test_parquet_files_are_prepared_as_the_whole(tmp_path):
    frame = awkward_frame()
    for number, start in enumerate(range(0, N_ROWS, 250)):
        piece = retyped(frame[start : start + 250])
        piece[piece.columns[:: -1 if number % 2 else 1]].to_parquet(
            tmp_path / f"part.{number}.parquet", index=False
        )
    (tmp_path / "_SUCCESS").touch()
    paths = parquet_files(tmp_path)
    assert paths == parquet_files(tmp_path / "part.*") and paths[2].name == "part.2.parquet"
    assert parquet_row_count(paths) == N_ROWS

    def work(rows, share):
        return prepared(parquet_rows(paths, rows.start, rows.stop), {"y": "y"}, share)

    assert_same(on_shares(work, N_ROWS, CUTS), prepared(frame, {"y": "y"}))


def test_files_with_other_columns_are_refused(tmp_path):
    pl.DataFrame({"a": [1], "b": [2]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"a": [1]}).write_parquet(tmp_path / "2.parquet")
    with pytest.raises(ek.DataError, match=r"2\.parquet has the column 'b'"):
        parquet_rows(tmp_path)


@pytest.mark.parametrize(
    ("column", "cell"), [("y", None), ("weight", -1.0), ("written", "soon"), ("amount", "1.x")]
)
def test_every_process_reports_a_fault_as_the_whole_table_does(column, cell):
    frame, roles = awkward_frame(), {"y": "y", "sample_weight": "weight"}
    frame.loc[[600, 2999], column] = cell

    def message(rows, share):
        with pytest.raises(ek.DataError, match="row 600") as caught:
            prepared(in_pieces(frame[rows]), roles, share)
        return str(caught.value)

    assert set(on_shares(message, N_ROWS, CUTS)) == {message(slice(None), WHOLE)}


@pytest.mark.parametrize(
    ("roles", "problem"),
    [
        ({"y": "y", "group": "code"}, "fit on one machine"),
        ({"y": "code"}, "5 different whole numbers"),
        ({"y": "y"}, "'id' has more than 2,000 different values"),
    ],
)
def test_what_shares_cannot_settle_is_refused(roles, problem, monkeypatch):
    frame = awkward_frame()
    monkeypatch.setattr(pooling, "MAX_POOLED_CELLS", 2000 if roles == {"y": "y"} else 9000)
    with pytest.raises(ek.DataError, match=problem):
        on_shares(lambda rows, share: prepared(frame[rows], roles, share), N_ROWS, CUTS)


def test_rows_are_taken_from_batches_in_any_order():
    X = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    features = prepared(in_pieces(X), {"y": X[:, 0]})[1]
    for rows in (slice(90, 1000), slice(5, 5), slice(None, None, -7), np.array([2999, 3, 3, 450])):
        assert_array_equal(features.take(rows).values, X[rows])
    assert_array_equal(features.values[:, [2, 0]], X[:, [2, 0]])


def test_forgetting_the_values_frees_the_pieces():
    piece = np.random.default_rng(0).normal(size=(N_ROWS, 3))
    table, alive = joined([piece]), weakref.ref(piece)
    features = prepared(table, {"y": piece[:, 0].copy()})[1]
    del piece
    features.forget_values()
    gc.collect()
    assert alive() is None
    assert features.n_rows == table.n_rows
