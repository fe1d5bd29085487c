import multiprocessing
import subprocess
import sys

import polars as pl
import pytest

import ensemblekit as ek
from tests.nearest import fit

pytestmark = [
    pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="no fork"),
    pytest.mark.filterwarnings("ignore:.*fork"),
]


def succeeds_in_a_fork(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join(60)
    child.kill()
    return child.exitcode == 0


@pytest.mark.parametrize(
    "convert", [pl.DataFrame.clone, pl.DataFrame.to_pandas, pl.DataFrame.to_arrow]
)
def test_a_dataframe_fits_before_and_after_a_fork(convert):
    text = [None, *(f"level {at // 2}" for at in range(30_000))]
    frame = pl.DataFrame({"text": text}).with_row_index()
    frame = frame.with_columns(flag=pl.col("text") > "level 5", day=pl.col("index").cast(pl.Date))
    table = convert(pl.concat([frame, frame], rechunk=False))
    fit(table, threads=2)
    assert succeeds_in_a_fork(lambda: fit(table, threads=2))


def test_reading_a_file_after_a_fork_is_refused_rather_than_hung(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("a,b\n1,x\n")
    ek.read_table(path)

    def read_again():
        with pytest.raises(ek.EnsembleKitError, match="spawn"):
            ek.read_table(path)

    assert succeeds_in_a_fork(read_again)


def test_a_child_reads_files_until_the_parents_own_code_has_used_polars(tmp_path):
    script = """
import multiprocessing, sys, polars
def read():
    import ensemblekit as ek, ensemblekit.tables.forks
    ek.tables.forks._PATIENCE_SECONDS = patience
    ek.read_table(sys.argv[1])
for patience in (60, 0.2):
    child = multiprocessing.get_context("fork").Process(target=read, daemon=True)
    child.start()
    child.join(60)
    print(child.exitcode)
    polars.read_csv(sys.argv[1])
"""
    (path := tmp_path / "data.csv").write_text("a,b\n1,x\n")
    done = subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)
    assert done.stdout.split() == ["0", "1"] and "spawn" in done.stderr
