"""A Parquet file that is read in batches gives the model that its dataframe does."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from typer.testing import CliRunner

import ensemblekit as ek
from ensemblekit.cli import app
from ensemblekit.tables import batches, parquet
from ensemblekit.tables.parquet import ParquetFile

N_ROWS, BATCH_ROWS = 3000, 700


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    a, b, level = rng.normal(size=N_ROWS), rng.normal(size=N_ROWS), rng.integers(80, size=N_ROWS)
    day = np.datetime64("2020-01-01") + rng.integers(2000, size=N_ROWS)
    y = 3 * a * b + np.sin(level * 9) + (day.astype(int) % 7 < 2) + rng.normal(size=N_ROWS) / 9
    return pl.DataFrame(
        {"a": a.astype("f4"), "^b$": b, "*": [f"k{it}" for it in level], "day": day, "y": y}
    )


@pytest.fixture
def path(frame, tmp_path):
    frame.write_parquet(tmp_path / "rows.parquet", row_group_size=500)
    return tmp_path / "rows.parquet"


@pytest.fixture
def reads(monkeypatch):
    """Makes batches small, and records the rows of each read."""
    monkeypatch.setattr(batches, "_FEWEST_BATCH_ROWS", BATCH_ROWS)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 1)
    sizes, read = [], ParquetFile.read

    def recorded(self, first_row, n_rows, columns=None):
        if columns is None or 0 in columns:
            sizes.append(n_rows)
        return read(self, first_row, n_rows, columns)

    monkeypatch.setattr(ParquetFile, "read", recorded)
    return sizes


@pytest.mark.parametrize("spec", ["xgb", "gbdt", "random_forest", "extra_trees", "adaboost"])
def test_trees_read_the_file_three_times_and_learn_the_same(spec, frame, path, reads):
    learner = ek.load_spec(spec, {"n_estimators": 5})
    model = ek.fit(learner, path, "y")
    assert max(reads) == BATCH_ROWS and sum(reads) < 4 * N_ROWS
    assert_array_equal(model.predict(frame), ek.fit(learner, frame, "y").predict(frame))


@pytest.mark.parametrize("is_validated", [False, True])
def test_auto_derives_the_same_columns(is_validated, frame, path, reads):
    learner = ek.load_spec("auto", {"n_estimators": 30})
    options = {"eval_set": frame[:400] if is_validated else None}
    model = ek.fit(learner, path, "y", **options)
    assert "^b$ * a" in model.describe() and max(reads) == BATCH_ROWS
    assert_array_equal(model.predict(frame), ek.fit(learner, frame, "y", **options).predict(frame))


def test_a_learner_that_needs_the_matrix_gets_it(frame, path, reads):
    ours, theirs = (ek.fit({"type": "linear"}, X, "y").predict(frame) for X in (path, frame))
    assert_allclose(ours, theirs, atol=1e-9)


def test_the_command_holds_out_and_scores_the_same_rows(frame, path, tmp_path, request):
    def run(data):
        fit = ["fit", data, "--target", "y", "--spec", "xgb", "--set", "n_estimators=5"]
        fitted = CliRunner().invoke(app, [*fit, "--holdout", "0.3", "-o", f"{tmp_path}/m.ek"])
        scored = CliRunner().invoke(app, ["evaluate", f"{tmp_path}/m.ek", data, "--json"])
        assert fitted.exit_code == scored.exit_code == 0
        return fitted.stdout, scored.stdout

    (folder := tmp_path / "parts").mkdir()
    for number in range(12):
        frame[number * 250 : number * 250 + 250].write_parquet(folder / f"{number}.parquet")
    whole = run(str(path))
    reads = request.getfixturevalue("reads")
    assert run(str(path)) == run(str(folder)) == run(f"{folder}/*.parquet") == whole
    assert max(reads) == BATCH_ROWS


def test_a_checkpoint_tells_batched_tables_apart(frame, path, tmp_path, reads):
    learner, kept = ek.load_spec("xgb", {"n_estimators": 3}), tmp_path / "kept"
    first, again = (ek.fit(learner, path, "y", checkpoint=kept).predict(frame) for _ in range(2))
    assert_array_equal(first, again)
    frame.with_columns(pl.col("a") * 2).write_parquet(path)
    with pytest.raises(ek.ModelFileError, match="no checkpoint of this fit"):
        ek.fit(learner, path, "y", checkpoint=kept)


def test_a_column_in_the_names_of_folders_is_not_lost(frame, tmp_path):
    (tmp_path / "year=2020").mkdir()
    frame.write_parquet(tmp_path / "year=2020" / "0.parquet")
    with pytest.raises(ek.DataError, match="holds a column"):
        ek.fit("xgb", tmp_path, "y")


def test_several_text_files_are_refused_by_name(tmp_path):
    (tmp_path / "a.csv").write_text("x,y\n1,2\n")
    with pytest.raises(ek.DataError, match="only Parquet files can be read as one table"):
        ek.fit("tree", tmp_path / "*.csv", "y")
    with pytest.raises(ek.DataError, match="read_table takes one file"):
        ek.read_table(tmp_path)


def test_a_kept_column_may_differ_in_type_between_files(tmp_path):
    (folder := tmp_path / "rows").mkdir()
    rows = pl.DataFrame({"key": [1, 2], "x": [0.0, 1.0], "y": [0.5, 1.5]})
    rows.write_parquet(folder / "1.parquet")
    rows.with_columns(pl.col("key") + 0.5).write_parquet(folder / "2.parquet")
    ek.fit("tree", rows, "y", ignore="key", task="regression").save(model := tmp_path / "m.ek")
    arguments = f"predict {model} {folder} --keep key -o {tmp_path / 'out.parquet'}"
    assert CliRunner().invoke(app, arguments.split()).exit_code == 0
    assert pl.read_parquet(tmp_path / "out.parquet")["key"].to_list() == [1, 2, 1.5, 2.5]
