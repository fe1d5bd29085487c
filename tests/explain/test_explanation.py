"""The result of `explain`: the user's own cells, indexing, and the shap package's plots."""

import datetime as dt
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import ensemblekit as ek

PENGUINS = Path(__file__).parents[2] / "docs" / "penguins.csv"
BOOSTER = {"type": "xgb", "n_estimators": 5}


@pytest.fixture(scope="module")
def species():
    return ek.fit(BOOSTER, PENGUINS, "species").explain(PENGUINS)


def test_data_holds_the_users_own_cells():
    days = pd.date_range("2024-01-01", periods=40)
    frame = pd.DataFrame({"day": days, "city": ["a", "b"] * 20, "new": [True, False] * 20})
    model = ek.fit(BOOSTER, frame.assign(size=1.5, y=np.arange(40.0)), "y")
    rows = {"size": [2, 3], "new": [False, None], "city": ["unseen", None], "day": days[:2]}
    found = model.explain(rows)
    assert found.feature_names == ["day", "city", "new", "size"]
    assert found.data.tolist() == [
        [dt.datetime(2024, 1, 1), "unseen", False, 2],
        [dt.datetime(2024, 1, 2), "", None, 3],
    ]


def test_indexing_follows_the_values(species):
    assert species.output_names == ["Adelie", "Chinstrap", "Gentoo"]
    row = species[5, :, "Gentoo"]
    assert np.array_equal(row.values, species.values[5, :, 2])
    assert (row.base_values, row.output_names) == (species.base_values[5, 2], "Gentoo")
    assert row.data.tolist() == species.data[5].tolist()
    column = species[..., 1][[1, 2], "island"]
    assert (column.feature_names, column.data.tolist()) == ("island", ["Torgersen"] * 2)
    assert species[:3, [1, 0]].values.shape == (3, 2, 3)
    with pytest.raises(ek.EnsembleKitError, match="did you mean island"):
        species[:, "iland"]


def test_importances_are_mean_sizes(species):
    importances = species.importances()
    assert importances["island"] == pytest.approx(np.abs(species[:, "island"].values).mean())
    assert [*importances.values()] == sorted(importances.values(), reverse=True)


@pytest.mark.filterwarnings("ignore")
def test_the_plots_of_shap_take_it_as_it_is(species):
    pytest.importorskip("matplotlib").use("agg")
    plots, gentoo = pytest.importorskip("shap").plots, species[:, :, "Gentoo"]
    for plot, shown in [
        (plots.beeswarm, gentoo),
        (plots.bar, gentoo),
        (plots.heatmap, gentoo[:50]),
        (plots.waterfall, gentoo[0]),
        (plots.force, gentoo[0]),
        (plots.scatter, gentoo[:, "flipper_length_mm"]),
        (plots.scatter, gentoo[:, "sex"]),
    ]:
        plot(shown, show=False)
    plots.scatter(gentoo[:, "bill_depth_mm"], color=gentoo, show=False)
    assert np.array_equal(gentoo.abs.mean(0).values, np.abs(gentoo.values).mean(axis=0))
    assert type(pickle.loads(pickle.dumps(gentoo))) is ek.Explanation
