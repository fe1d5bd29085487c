"""Data with all that makes importing hard, and a way to bring a peer's model over."""

import numpy as np
import pandas as pd

import ensemblekit as ek

N_ROWS = 600


def matrix(seed=0):
    """Numbers with gaps, numbers with zeros, numbers with neither, and a category's codes."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, 4))
    X[:, 1] *= rng.random(N_ROWS) < 0.6
    X[:, 3] = rng.integers(0, 40, N_ROWS)
    X[rng.random(N_ROWS) < 0.15, 0] = np.nan
    X[rng.random(N_ROWS) < 0.15, 3] = np.nan
    filled = np.nan_to_num(X, nan=1)
    y = filled[:, 0] + X[:, 1] * X[:, 2] + 2 * (X[:, 1] == 0) + filled[:, 3] % 3
    return X, y


def odd_rows():
    """New rows, with gaps in every column and codes that training did not have."""
    X, _ = matrix(seed=1)
    X[np.random.default_rng(2).random(X.shape) < 0.1] = np.nan
    X[:5, 3] = [40, 300, 1e6, -1, 2.7]
    return X


def frame():
    X, y = matrix()
    codes = np.nan_to_num(X[:, 3], nan=-1).astype(int)
    towns = ["Zürich", "北京", "True", " padded", *(f"town {at}" for at in range(36))]
    columns = {
        "floor area": X[:, 0],
        "town": pd.Categorical.from_codes(codes, towns),
        "x": X[:, 1],
        "zone": pd.Categorical(np.where(X[:, 2] > 0, 30, 10)),
    }
    return pd.DataFrame(columns), y


def target(y, kind):
    """`kind` is a number of classes, or a range of numbers."""
    ranks = np.argsort(np.argsort(y)) / len(y)
    if isinstance(kind, int):
        return (ranks * kind).astype(int)
    return {"any": y, "positive": 1 + 4 * ranks, "share": ranks}[kind]


def imported(peer, path):
    """The peer's model, after an import and a trip through a model file."""
    peer.save_model(path)
    ek.import_model(path).save(path.with_suffix(".ek"))
    return ek.load(path.with_suffix(".ek"))


def answers(model, X):
    """In the peers' shape: one probability for two classes."""
    raw = model.raw_predict(X)
    is_binary = model.task == "classification" and model.schema.n_targets == 1 and raw.shape[1] == 2
    return raw[:, -1] if is_binary or raw.shape[1] == 1 else raw


def contributions(model, X):
    """In the peers' shape: (rows, outputs, columns + 1), with the base value last."""
    found = model.explain(X)
    assert found.method == "exact"
    values = np.concatenate([found.values, found.base_values[:, None]], axis=1)
    return np.atleast_3d(values).swapaxes(1, 2)
