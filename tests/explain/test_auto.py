"""The default spec is explained on the user's columns, whichever columns it derives."""

import numpy as np

import ensemblekit as ek

RNG = np.random.default_rng(0)


def explained(table, y, **settings):
    model = ek.fit({"type": "auto", "n_estimators": 60, **settings}, table, y, task="regression")
    assert model.facts["derived_columns"]
    rows = {name: cells[:40] for name, cells in table.items()}
    found = model.explain(rows)
    np.testing.assert_allclose(found.base_values + found.values.sum(axis=1), model.predict(rows))
    assert found.feature_names == [*table]
    return found


def test_the_fields_of_a_date_count_toward_it_exactly():
    days = RNG.integers(19_000, 21_000, 600)
    weekend = np.isin(days % 7, [2, 3])
    found = explained({"noise": RNG.random(600), "day": days.astype("M8[D]")}, 10.5 * weekend)
    assert found.method == "exact"
    assert np.array_equal(found[:, "day"].values > 0, weekend[:40])
    assert found.importances()["day"] > 10 * found.importances()["noise"]


def test_a_column_made_of_two_is_sampled():
    a, b = RNG.random((2, 600))
    crosses = {"type": "crosses", "min_rows": 1}
    found = explained({"a": a, "b": b}, np.sign(a - b) + a / 10, derivers=[crosses])
    assert found.method == "sampling"
    assert np.corrcoef(found[:, "b"].values, b[:40])[0, 1] < -0.8
