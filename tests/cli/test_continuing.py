"""Adding rounds, resuming and intervals, from the command line."""

import io
from pathlib import Path

import polars as pl
import pytest
from numpy.testing import assert_allclose

import ensemblekit as ek
from ensemblekit import cli

DATA = Path(__file__).parents[2] / "docs" / "penguins.csv"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pl.read_csv(DATA).drop_nulls("body_mass_g").write_csv("data.csv")

    def run(line):
        with pytest.raises(SystemExit) as stop:
            cli.main(line.split())
        printed = capsys.readouterr()
        return printed.err if stop.value.code else printed.out

    return run


def test_a_model_supplies_the_spec_and_target_for_more_rounds(run):
    run("fit data.csv --target species --spec xgb --set n_estimators=3 -o model.ek")
    run("fit data.csv --init-model model.ek --set n_estimators=4 --holdout 0.2 -o model.ek")
    assert len(list(ek.load("model.ek").staged_predict("data.csv"))) == 7


def test_a_checkpoint_belongs_to_one_fit(run):
    line = "fit data.csv --target species --spec xgb --set n_estimators=3 --checkpoint progress"
    assert run(line) == run(line) == ""
    assert "no checkpoint of this fit" in run(line + " --seed 1")
    assert "is an input" in run(line.replace("progress", "data.csv"))


def test_intervals_are_written_beside_the_predictions(run):
    run("fit data.csv --target body_mass_g --spec conformal -o model.ek")
    written = pl.read_csv(io.StringIO(run("predict model.ek data.csv --coverage 0.8")))
    assert written.columns == ["prediction", "lower", "upper"]
    assert_allclose(
        written[:, 1:].to_numpy().T, ek.load("model.ek").predict_interval("data.csv", 0.8)
    )
