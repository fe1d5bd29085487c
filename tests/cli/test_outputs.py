"""How each kind of prediction comes out of the commands."""

import json

import numpy as np
import polars as pl
import pytest

from ensemblekit import cli


@pytest.mark.parametrize(
    ("options", "header", "metric"),
    [
        ("--target a --set loss=normal", "prediction_mean,prediction_std", "nll"),
        (
            "--target a --set loss=quantile --set loss.alpha=[0.1,0.9]",
            "prediction_q0.1,prediction_q0.9",
            "pinball",
        ),
        ("--target a --target b --set loss=gamma", "prediction_a,prediction_b", "deviance"),
        ("--target p --group query --set loss=lambdarank", "prediction", "ndcg@10"),
        (
            "--target p --target q --set loss=focal",
            "prediction_p,prediction_q,probability_p,probability_q",
            "log_loss",
        ),
        ("--target p --set class_weight.1=3", "prediction,probability_0,probability_1", "auc"),
    ],
)
def test_columns_and_metrics_follow_the_loss(options, header, metric, tmp_path, monkeypatch, capfd):
    def run(line):
        with pytest.raises(SystemExit) as stop:
            cli.main(line.split())
        output, messages = capfd.readouterr()
        assert not stop.value.code, messages
        return output

    monkeypatch.chdir(tmp_path)
    a, b = np.random.default_rng(0).uniform(1, 2, (2, 200))
    columns = {"x": a + b, "a": a, "b": b, "p": 1 * (a > 1.5), "q": 1 * (b > 1.5)}
    pl.DataFrame({**columns, "query": np.arange(200) // 10}).write_csv("rows.csv")
    run(f"fit rows.csv --spec xgb --set n_estimators=3 {options} -o model.ek")
    assert run("predict model.ek rows.csv").splitlines()[0] == header
    assert metric in json.loads(run("evaluate model.ek rows.csv --json"))
