"""explain, importance, dependence and import, against the Python calls that they stand for."""

import io
import json
from pathlib import Path

import lightgbm as lgb
import numpy as np
import polars as pl
import pytest

import ensemblekit as ek
from ensemblekit import cli

PENGUINS = Path(__file__).parents[2] / "docs" / "penguins.csv"
BOOSTER = {"type": "xgb", "n_estimators": 5}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, fails=False):
        with pytest.raises(SystemExit) as stop:
            cli.main([*map(str, arguments)])
        printed = capsys.readouterr()
        assert bool(stop.value.code) == fails, printed.err
        return printed.err if fails else printed.out

    return run


def saved(learner, X, y, **arguments):
    model = ek.fit(learner, X, y, **arguments)
    model.save("model.ek")
    return model


def reasons(run, *arguments):
    return pl.read_csv(
        io.StringIO(run("explain", "model.ek", *arguments)), infer_schema_length=None
    )


def test_the_top_reasons_are_for_the_predicted_class(run):
    model = saved(BOOSTER, PENGUINS, "species")
    table = reasons(run, PENGUINS, "--top", 1, "--keep", "island")
    assert table["class"].to_list() == model.predict(PENGUINS).tolist()
    line = table.row(200, named=True)
    row = model.explain(PENGUINS)[200, :, line["class"]]
    best = row[int(np.abs(row.values).argmax())]
    assert (line["reason_1"], line["contribution_1"]) == (best.feature_names, best.values)
    assert line["contribution_1"] + line["others"] == pytest.approx(row.values.sum())
    assert (line["island"], line["scale"], line["method"]) == ("Biscoe", "score", "exact")
    assert set(reasons(run, PENGUINS, "--class", "Gentoo")["class"]) == {"Gentoo"}
    assert "did you mean Gentoo" in run(
        "explain", "model.ek", PENGUINS, "--class", "Gento", fails=True
    )


def test_either_of_two_classes_adds_up_and_text_stays_text(run):
    Path("a.csv").write_text("=kind,ok\n" + "=1+1,yes\nb,no\nb,no\n" * 10)
    saved("random_forest", "a.csv", "ok")
    table = reasons(run, "a.csv", "--samples", 30)
    assert table.row(0)[3:5] == ("'=kind", "'=1+1")
    assert table["class"].to_list()[:2] == ["yes", "no"]
    np.testing.assert_allclose(table["base_value"] + table["contribution_1"], table["probability"])
    assert set(table["method"]) == {"sampling"}


def test_several_targets_get_a_line_each(run):
    Path("a.csv").write_text("x,u,v\n" + "".join(f"{at},{at / 2},{-at / 4}\n" for at in range(40)))
    saved({"type": "tree"}, "a.csv", ("u", "v"))
    run("explain", "model.ek", "a.csv", "--keep", "x", "-o", "out.parquet")
    lines = pl.read_parquet("out.parquet").select("x", "output", "prediction")[2:4].rows()
    assert lines == [("1", "u", pytest.approx(0.5)), ("1", "v", pytest.approx(-0.25))]


def test_importance_and_dependence(run):
    model = saved(BOOSTER, PENGUINS, "species")
    found = json.loads(run("importance", "model.ek", PENGUINS, "--json"))["features"]
    expected = model.permutation_importance(PENGUINS).importances()
    assert {name: it["mean"] for name, it in found.items()} == expected
    assert run("importance", "model.ek", PENGUINS).split("\n")[1].startswith(next(iter(expected)))
    pair = ["island", "bill_length_mm"]
    found = json.loads(run("dependence", "model.ek", PENGUINS, *pair, "--json"))
    assert found["average"] == model.partial_dependence(PENGUINS, pair).average.tolist()
    assert len(run("dependence", "model.ek", PENGUINS, *pair, "--grid", 4).splitlines()) == 13


def test_an_imported_model_works_with_the_other_commands(run):
    X = np.random.default_rng(0).random((200, 2))
    data = lgb.Dataset(X, X[:, 0] > 0.5, feature_name=["a b", "c"])
    booster = lgb.train({"objective": "binary", "verbose": -1, "num_threads": 1}, data, 3)
    booster.save_model("model.txt")
    pl.DataFrame({"c": X[:, 1], "a b": X[:, 0], "y": (X[:, 0] > 0.5) * 1}).write_csv("a.csv")
    run("import", "model.txt", "-o", "model.ek")
    predicted = pl.read_csv(io.StringIO(run("predict", "model.ek", "a.csv")))
    np.testing.assert_allclose(predicted["probability_1"], booster.predict(X))
    assert set(reasons(run, "a.csv")["reason_1"]) == {"a_b"}
    assert json.loads(run("evaluate", "model.ek", "a.csv", "--target", "y", "--json"))["auc"] > 0.99
    assert 'library = "LightGBM"' in run("inspect", "model.ek")
    assert "no known format" in run("import", "a.csv", "-o", "other.ek", fails=True)


@pytest.mark.parametrize("command", [["explain"], ["importance"], ["dependence", "island"]])
def test_a_folder_of_parquet_files_gives_what_one_file_does(run, command):
    penguins = ek.read_table(PENGUINS)
    saved(BOOSTER, penguins, "species")
    Path("parts").mkdir()
    for name, rows in {"all": penguins, "parts/a": penguins[:99], "parts/b": penguins[99:]}.items():
        rows.write_parquet(f"{name}.parquet")
    name, *rest = command
    assert run(name, "model.ek", "parts", *rest) == run(name, "model.ek", "all.parquet", *rest)


@pytest.mark.parametrize(("options", "is_suspect"), [([], True), (["--ignore", "refund"], False)])
def test_fit_names_a_feature_that_gives_the_target_away(options, is_suspect, tmp_path, capsys):
    noise = pl.DataFrame(np.random.default_rng(0).random((200, 6)), list("abcdey"))
    noise.with_columns(refund=pl.col("y") * 2).write_csv(path := tmp_path / "rows.csv")
    with pytest.raises(SystemExit):
        cli.main(["fit", str(path), "--target", "y", "--spec", "gbdt", *options])
    message = capsys.readouterr().err
    assert "fitted gbdt" in message
    assert ("'refund' holds" in message) == ("importance" in message) == is_suspect
