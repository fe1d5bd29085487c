"""compare and tune."""

import json
import shlex
from pathlib import Path

import polars as pl
import pytest

import ensemblekit as ek
from ensemblekit.cli import main

ROWS = "".join(f"{at:03};{at},5;s{at % 8};{'=yes' if at < 20 else 'no'}\n" for at in range(40))
SPEC = '[model]\ntype = "tree"\n[search]\nmin_samples_leaf = { low = 1, high = 9 }\n'


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def run(line, fails=False):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        said = capsys.readouterr()
        assert bool(stop.value.code) == fails, said.err
        return said

    monkeypatch.chdir(tmp_path)
    Path("d.csv").write_text("id;size;shop;sold\n" + ROWS)
    Path("s.toml").write_text(SPEC)
    return run


def test_compare_prints_what_python_finds(run):
    line = "compare d.csv --target sold xgb adaboost --set n_estimators=3 --ignore id --folds 2"
    found = ek.compare(
        ["xgb", "adaboost"], "d.csv", "sold", overrides={"n_estimators": 3}, ignore="id", folds=2
    )
    printed = json.loads(run(f"{line} --json").out)
    assert printed["specs"]["xgb"]["metrics"] == found.to_dict()["specs"]["xgb"]["metrics"]
    table = run(f"{line} --predictions p.csv --keep id").out.splitlines()
    assert f"{found['xgb'].mean('log_loss'):.4f} ± " in table[1]
    written = pl.read_csv("p.csv", infer_schema=False)
    assert written.row(1)[:3] == ("001", str(found.fold[1]), "'=yes")


def test_tune_resumes_and_writes_a_spec_that_fits_alone(run):
    line = "tune d.csv --target sold --spec s.toml --ignore id --group shop --folds 2 -o won.toml"
    run(f"{line} --trials 2")
    said = run(f"{line} --trials 3").err
    assert "trial 3:" in said and "trial 2:" not in said
    assert "search" not in Path("won.toml").read_text()
    assert ek.fit("won.toml", "d.csv").schema.names == ("size",)


def test_inputs_are_never_overwritten(run):
    assert "is an input" in run("tune d.csv --spec s.toml -o s.toml", fails=True).err
    assert "name two files" in run("tune d.csv -o a --history a", fails=True).err
    assert "is an input" in run("compare d.csv xgb --predictions d.csv", fails=True).err
