import cloudpickle
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import ensemblekit as ek
from ensemblekit.dask import predict, predict_proba
from tests.dask.clusters import table

BOOSTER = {"type": "xgb", "n_estimators": 5}
COUNTS = BOOSTER | {"loss": "poisson"}
X = table().set_axis(range(1000, 1300))
MATRIX = X[["a", "b", "weight"]].to_numpy()


@pytest.fixture
def computed(cluster_client):
    return lambda lazy: cluster_client.compute(lazy).result()


@pytest.mark.parametrize("target", ["kind", "amount", ["amount", "a"]])
def test_arrays_in_any_chunks(cluster_client, computed, target):
    model = ek.fit(BOOSTER, MATRIX, X[target].to_numpy())
    chunked, expected = da.from_array(MATRIX, ((100, 0, 200), (1, 2))), model.predict(MATRIX)
    lazy = predict(cluster_client, model, chunked)
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert np.array_equal(computed(lazy), expected)
    unknown = predict(cluster_client, model, chunked[chunked[:, 0] > 0])
    assert np.array_equal(computed(unknown), expected[MATRIX[:, 0] > 0])
    if target == "kind":
        lazy = predict_proba(cluster_client, model, chunked)
        assert np.array_equal(computed(lazy), model.predict_proba(MATRIX))


def test_dataframes_keep_their_index(cluster_client, computed):
    model, frame = ek.fit(BOOSTER, X, "kind"), dd.from_pandas(X, npartitions=4)
    frame, rows = (
        frame.map_partitions(lambda it: it.loc[1100:]),
        X.loc[1100:],
    )  # the first partition is empty
    labels = predict(cluster_client, model, frame)
    expected = pd.Series(model.predict(rows), rows.index, name="prediction")
    pd.testing.assert_series_equal(computed(labels), expected)
    assert labels.dtype == expected.dtype
    expected = pd.DataFrame(model.predict_proba(rows), rows.index, ["high", "low", "middle"])
    pd.testing.assert_frame_equal(computed(predict_proba(cluster_client, model, frame)), expected)


def test_exposures_as_columns_or_collections(cluster_client, computed):
    frame, y = dd.from_pandas(X, npartitions=3), X["amount"].abs().to_numpy()
    model = ek.fit(COUNTS, X, y, exposure="weight")
    assert np.array_equal(computed(predict(cluster_client, model, frame)), model.predict(X))
    doubled = model.predict(X, exposure=X["weight"] * 2)
    for exposure in ("years", frame["weight"] * 2):
        wider = frame.assign(years=frame["weight"] * 2)
        lazy = predict(cluster_client, model, wider, exposure=exposure)
        assert np.array_equal(computed(lazy), doubled)
    years, chunked = X["weight"].to_numpy(), da.from_array(MATRIX, (80, 2))
    model = ek.fit(COUNTS, MATRIX, y, exposure=years)
    for exposure in (years, da.from_array(years, 33)):
        lazy = predict(cluster_client, model, chunked, exposure=exposure)
        assert np.array_equal(computed(lazy), model.predict(MATRIX, exposure=years))
    rows, exposure = frame[["a", "b", "weight"]].values, frame["weight"].values
    lazy = predict(cluster_client, model, rows, exposure=exposure)
    assert np.array_equal(computed(lazy), model.predict(MATRIX, exposure=years))
    with pytest.raises(ek.DataError, match=r"exposure has shape \(5,\)"):
        predict(cluster_client, model, chunked, exposure=years[:5])


def test_mistakes_are_refused_before_anything_is_computed(cluster_client):
    model, frame = ek.fit(BOOSTER, X, "amount"), dd.from_pandas(X, npartitions=2)
    with pytest.raises(ek.DataError, match="no column 'colour'"):
        predict(cluster_client, model, frame.drop(columns="colour"))
    with pytest.raises(ek.DataError, match="has 3 columns"):
        predict(cluster_client, model, da.from_array(MATRIX))
    with pytest.raises(ek.EnsembleKitError, match="no class probabilities"):
        predict_proba(cluster_client, model, frame)
    with pytest.raises(ek.DataError, match=r"call model\.predict"):
        predict(cluster_client, model, X)


def test_the_model_is_not_in_the_graph(cluster_client):
    model = ek.fit({"type": "bagging", "n_estimators": 50}, MATRIX, X["amount"])
    lazy = predict(cluster_client, model, da.zeros((1000, 3), chunks=(100, 3)))
    assert len(cloudpickle.dumps(lazy.dask)) < len(cloudpickle.dumps(model)) / 20
