import json

import numpy as np
import polars as pl
import pytest

import ensemblekit as ek
from ensemblekit.cli import main


def test_the_groups_may_come_from_another_column(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pl.DataFrame(
        {"x": rng.random(60), "y": rng.integers(0, 4, 60), "q": np.arange(60) // 6}
    )
    model = ek.fit({"type": "xgb", "loss": "lambdarank", "n_estimators": 2}, table, "y", group="q")
    model.save("rank.ek")
    table.rename({"q": "query"}).write_csv("test.csv")
    with pytest.raises(SystemExit):
        main(["evaluate", "rank.ek", "test.csv", "--group", "query", "--json"])
    assert json.loads(capsys.readouterr().out) == model.evaluate(table)
