"""Running an exported model as a service would, with nothing of ensemblekit's."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd


def session_of(model, folder):
    path = folder / "model.onnx"
    model.export_onnx(path)
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(path, options)


def cells_of(column, onnx_type):
    if onnx_type == "tensor(string)":
        return np.array(["" if pd.isna(it) else str(it) for it in column], object)
    if column.dtype.kind == "M":
        return ((column - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    return column.to_numpy(float, na_value=np.nan)


def feed_of(session, X, roles):
    if isinstance(X, np.ndarray):
        return {"X": X.astype(float)} | roles
    wanted = [it for it in session.get_inputs() if it.name not in roles]
    return {it.name: cells_of(X[it.name], it.type)[:, None] for it in wanted} | roles


def assert_exports(model, X, folder, **roles):
    session = session_of(model, folder)
    columns = {role: np.reshape(it, (len(X), -1)) for role, it in roles.items()}
    feed = feed_of(session, X, columns)
    expected = [model.predict(X, **roles)]
    if model.classes is not None:
        expected.append(model.predict_proba(X, **roles))
    for rows in (slice(None), slice(1), slice(0)):
        outputs = session.run(None, {name: it[rows] for name, it in feed.items()})
        np.testing.assert_allclose(outputs[-1], expected[-1][rows], 1e-8, 1e-9, strict=True)
        if model.classes is not None:
            assert outputs[0].tolist() == expected[0][rows].tolist()
    return session


def trips(n_rows=300, seed=0):
    """A table with every kind of column and some gaps, and a number that depends on them all."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "dist, km": rng.normal(size=n_rows),
            "面积": rng.integers(1, 5, n_rows) + 20240113.0,
            "city": rng.choice(["Oslo", "São Paulo", "北京", "a b", "NA"], n_rows),
            "shop": [f"s{it}" for it in rng.integers(70, size=n_rows)],
            "paid": pd.array(rng.random(n_rows) < 0.5, "boolean"),
            "when": pd.Timestamp("2023-12-01")
            + pd.to_timedelta(rng.integers(4000, size=n_rows), "h"),
        }
    )
    y = X["dist, km"] + X["面积"] % 2 + X.city.str.len() / 3 + X.paid.astype(float)
    y += 2 * (X.when.dt.day_of_week > 4) + X.shop.str[1:].astype(int) % 3
    return X.mask(rng.random(X.shape) < 0.08), y.to_numpy()


def later_trips():
    X, _ = trips(200, seed=1)
    X.loc[:9, "city"] = "unseen"
    X.loc[10:13, "dist, km"] = [np.inf, -np.inf, 0.0, 50.0]
    X.iloc[14] = None
    return X


def targets_of(y):
    thirds = np.digitize(y, np.quantile(y, [0.33, 0.67]))
    return {
        "number": y,
        "positive": np.exp(y / 4),
        "numbers": np.column_stack([y, np.sin(y)]),
        "binary": y > np.median(y),
        "classes": np.array(["low", "mid", "höch"])[thirds],
        "labels": np.column_stack([thirds == 0, thirds != 1]).astype(int),
    }
