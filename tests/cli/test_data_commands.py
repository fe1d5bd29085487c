"""fit, predict, evaluate and inspect."""

import json
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal

import ensemblekit as ek
from ensemblekit.cli import main
from ensemblekit.files import reading, records
from ensemblekit.tables import parquet
from tests.nearest import SEEN, nearest_registry  # noqa: F401

TRAINING = "id,size,town,sold\n" + "".join(
    f"{at:03},{at}.5,{'AB'[at % 2]},{'yes' if at < 30 else 'no'}\n" for at in range(40)
)
FIT = "fit train.csv --spec nearest --target sold --ignore id"


@pytest.fixture
def run(capsys, tmp_path, monkeypatch):
    def run(line, fails=False):
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(line))
        out, err = capsys.readouterr()
        assert bool(stop.value.code) == fails, err
        return err if fails else out

    monkeypatch.chdir(tmp_path)
    Path("train.csv").write_text(TRAINING)
    assert run(f"{FIT} -o m.ek") == ""
    return run


def test_the_model_equals_the_python_one(run):
    saved = ek.load("m.ek")
    model = ek.fit("nearest", ek.read_table("train.csv"), "sold", ignore="id")
    assert saved.schema.columns == model.schema.columns
    assert_array_equal(saved.predictor.rows, model.predictor.rows)


def test_holdout_is_stratified_and_seeded(run):
    def training_rows(seed):
        out = run(f"{FIT} --holdout 0.2 --seed {seed}")
        assert out.startswith("held-out score on 8 rows\naccuracy")
        assert np.bincount(SEEN["labels"].y).tolist() == [8, 24]
        return SEEN["features"].values.tolist()

    assert training_rows(1) == training_rows(1) != training_rows(2)


def test_holdout_keeps_groups_whole(run):
    run(f"{FIT} --holdout 0.5 --group town")
    assert len(set(SEEN["features"].values.ravel() % 2)) == 1


def test_roles_and_a_validation_file_reach_the_learner(run):
    heeds = """--set 'heeds=["validation"]'"""
    run(f"{FIT} {heeds} --validation train.csv --weight size --threads 3 --separator ,")
    assert SEEN["labels"].validation[1].weights[:2].tolist() == [0.5, 1.5]
    assert SEEN["context"].threads == 3


def test_predict_writes_ids_classes_and_probabilities(run):
    lines = run("predict m.ek train.csv --keep id").splitlines()
    assert lines[:2] == ["id,prediction,probability_no,probability_yes", "000,yes,0.0,1.0"]
    assert lines[-1] == "039,no,1.0,0.0"


@pytest.mark.parametrize("labels", [("True", "False"), ("TRUE", "FALSE"), ("1", "2"), ("01", "02")])
def test_labels_are_written_as_they_were_read(run, labels):
    Path("labels.csv").write_text("x,y\n1,{}\n2,{}\n".format(*labels))
    run("fit labels.csv --spec nearest --target y -o m.ek")
    lines = run("predict m.ek labels.csv").splitlines()
    assert tuple(line.split(",")[0] for line in lines[1:]) == labels


def test_several_targets(run):
    Path("two.csv").write_text("x,a,b\n1,0.5,5\n2,1.5,6\n")
    run("fit two.csv --spec nearest --target a --target b -o m.ek")
    assert run("predict m.ek two.csv") == "prediction_a,prediction_b\n0.5,5.0\n1.5,6.0\n"


@pytest.mark.parametrize("source", ["train.csv", "train.parquet"])
def test_batches_give_the_same_output(run, source, monkeypatch):
    ek.read_table("train.csv").write_parquet("train.parquet")
    whole = run("predict m.ek train.csv --keep id")
    monkeypatch.setattr(records, "CHUNK_CHARACTERS", 100)
    monkeypatch.setattr(parquet, "BATCH_CELLS", 30)
    assert len(list(reading.DataFile(source).batches())) > 3
    assert run(f"predict m.ek {source} --keep id") == whole
    run(f"predict m.ek {source} --keep id -o out.parquet")
    assert pl.read_parquet("out.parquet").write_csv() == whole


def test_a_file_of_no_rows_gives_a_header(run):
    Path("none.csv").write_text("size,town\n")
    assert run("predict m.ek none.csv") == "prediction,probability_no,probability_yes\n"


def test_written_text_is_no_formula(run):
    Path("odd.csv").write_text("=id,x,y\n@cmd,1,=1+1\n-5,2,+A1\n")
    run("fit odd.csv --spec nearest --target y --ignore =id -o m.ek")
    lines = run("predict m.ek odd.csv --keep =id").splitlines()
    starts = [line.split(",")[:2] for line in lines]
    assert starts == [["'=id", "prediction"], ["'@cmd", "'=1+1"], ["-5", "'+A1"]]


def test_a_failure_leaves_the_earlier_output(run):
    Path("bad.csv").write_text("size,town\n1,A\noops,B\n2,A\n")
    Path("out.csv").write_text("earlier")
    assert "line 3, column 'size'" in run("predict m.ek bad.csv -o out.csv", fails=True)
    assert Path("out.csv").read_text() == "earlier"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict m.ek train.csv -o ./train.csv", "would be overwritten"),
        ("predict m.ek train.csv -o m.ek", "would be overwritten"),
        (f"{FIT} -o train.csv", "would be overwritten"),
        (f"{FIT} -o absent/m.ek", "folder that exists"),
        (f"{FIT} --holdout 20", "below 1"),
        (f"{FIT} --validation train.csv", "would ignore it"),
        (f"{FIT} --decimal x", "decimal: expected"),
        ("fit train.csv --spec nearest", "--target"),
        ("fit train.csv --spec nearest --target sodl", "did you mean sold?"),
        ("predict train.csv m.ek", "not a model file"),
    ],
)
def test_mistakes(run, line, message):
    assert message in run(line, fails=True)
    assert Path("train.csv").read_text() == TRAINING


def test_evaluate(run):
    Path("test.csv").write_text("size;town;sold\n0,5;A;yes\n39,5;B;yes\n")
    assert json.loads(run("evaluate m.ek test.csv --json"))["accuracy"] == 0.5
    assert run("evaluate m.ek test.csv").split()[:2] == ["accuracy", "0.5000"]


def test_inspect(run):
    lines = [" ".join(line.split()) for line in run("inspect m.ek").splitlines()]
    expected = ["target sold", "classes no, yes", "town category 100.0% A, B", 'type = "nearest"']
    assert set(expected) <= set(lines)
    assert run("inspect m.ek --member 0").startswith("Remembered")
