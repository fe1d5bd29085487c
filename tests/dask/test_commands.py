"""With --cluster, a command prints what it does without."""

import json
import re
import shlex
import socket
from pathlib import Path

import polars as pl
import pytest

import ensemblekit as ek
from ensemblekit import cli
from ensemblekit.dask import workers
from tests.dask.clusters import table

SMALL = ["--target", "kind", "--set", "n_estimators=4", "--folds", "3"]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X = table()
    X.to_parquet("rows.parquet")
    X.to_csv("rows.csv", sep=";", index=False)
    (tmp_path / "parts").mkdir()
    for number, rows in {1: slice(120), 2: slice(0), 10: slice(120, None)}.items():
        X[rows].to_parquet(f"parts/part.{number}.parquet", index=False)
    ek.fit({"type": "xgb", "n_estimators": 4}, X, "kind").save("model.ek")


@pytest.fixture
def run(capsys):
    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            cli.main(arguments)
        printed = capsys.readouterr()
        assert (stop.value.code or 0) == code, printed.err
        return printed

    return run


@pytest.fixture
def cluster(cluster_client):
    return "--cluster", cluster_client.scheduler.address


@pytest.mark.parametrize("data", ["rows.parquet", "parts", "parts/*.parquet", "rows.csv"])
def test_predict(run, cluster, data):
    expected = run("predict", "model.ek", "rows.parquet", "--keep", "colour")
    command = "predict", "model.ek", data, "--keep", "colour"
    assert run(*command, *cluster) == run(*command) == expected


def test_a_large_file_is_divided_and_may_exist_only_on_the_workers(
    run, cluster, cluster_client, tmp_path, monkeypatch
):
    def set_up(folder, cells):
        import os

        from ensemblekit.tables import parquet

        before = os.getcwd(), parquet.BATCH_CELLS  # noqa: PTH109
        os.chdir(folder)
        parquet.BATCH_CELLS = cells
        return before

    expected = run("predict", "model.ek", "rows.parquet")
    monkeypatch.chdir("parts")
    before = cluster_client.run(set_up, tmp_path, 100)
    try:
        assert run("predict", "../model.ek", "rows.parquet", *cluster) == expected
    finally:
        cluster_client.run(set_up, *before.popitem()[1])


@pytest.mark.parametrize("data", ["parts", "rows.csv"])
def test_compare(run, cluster, data):
    def outcome(*where):
        options = "--json", "--predictions", "held.parquet", "--keep", "a"
        found = json.loads(run("compare", data, "xgb", "bagging", *SMALL, *options, *where).out)
        scores = {name: it["metrics"] for name, it in found["specs"].items()}
        return scores, pl.read_parquet("held.parquet").rows()

    assert outcome(*cluster) == outcome()


def test_tune(run, cluster):
    command = "tune", "rows.parquet", *SMALL, "--trials", "4"
    assert run(*command, *cluster) == run(*command)


def test_the_documented_commands_run(run, cluster):
    page = (Path(__file__).parents[2] / "docs" / "cluster.md").read_text()
    commands = re.findall(r"^\$ ensemblekit (.*) --cluster", page, re.M)
    for command in commands:
        fewer = () if command.startswith("predict") else ("--set", "n_estimators=3")
        run(*shlex.split(command), *fewer, *cluster)
    assert len(commands) == 3 and pl.read_parquet("scored.parquet").height == 300


def test_mistakes_are_told_plainly(run, cluster):
    assert "finds no such file" in run("predict", "model.ek", "absent", *cluster, code=1).err
    command = "predict", "model.ek", "rows.parquet", "--keep", "color"
    assert "did you mean colour?" in run(*command, *cluster, code=1).err


def test_a_file_of_the_input_folder_is_not_overwritten(run):
    command = "predict", "model.ek", "parts", "-o", "parts/part.1.parquet"
    assert "is an input" in run(*command, code=1).err


def test_an_address_that_does_not_answer(run, monkeypatch):
    monkeypatch.setattr(workers, "CONNECTING_SECONDS", 0.2)
    with socket.socket() as closed:  # bound, so that nothing else can take it, but not listening
        closed.bind(("127.0.0.1", 0))
        for address in (f"tcp://127.0.0.1:{closed.getsockname()[1]}", "127.0.0.1:port"):
            told = run("predict", "model.ek", "rows.parquet", "--cluster", address, code=1).err
            assert told.startswith(f"error: cannot reach a Dask scheduler at '{address}'")
