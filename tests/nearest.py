"""A learner that remembers its rows, so that tests can see exactly what a learner is given."""

import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit import registry


@ek.fitted("remembered")
class Remembered(ek.Predictor):
    rows: ek.Floats
    answers: ek.Floats

    def predict(self, features):
        known, asked = (
            np.nan_to_num(it, nan=-9, posinf=1e9) for it in (self.rows, features.matrix)
        )
        nearest = np.abs(asked[:, None] - known).sum(axis=2).argmin(axis=1)
        offset = 0 if features.offset is None else features.offset[:, None]
        return self.answers[nearest] + offset

    def importances(self, n_columns):
        return np.arange(n_columns, dtype=float)

    def validate(self, columns):
        if self.rows.shape != (len(self.answers), len(columns)):
            raise ValueError("rows do not match the columns")


@ek.part("nearest")
class Nearest(ek.Learner):
    """Answers as the nearest training row did."""

    heeds: tuple[str, ...] = ()

    def uses(self, extra):
        return extra in self.heeds

    def fit(self, features, target, context):
        kept = target.row_weights() > 0
        answers = target.as_matrix() - (0 if target.offset is None else target.offset[:, None])
        predictor = Remembered(rows=features.matrix[kept].astype(float), answers=answers[kept])
        SEEN.update(features=features, labels=target, context=context)
        return predictor


SEEN = {}
"""What the latest fit was given."""


@pytest.fixture(autouse=True)
def nearest_registry(monkeypatch):
    """A registry of this learner alone, for each test of a module that imports this."""
    parts = registry.Registry(pending=[])
    for cls in (Nearest, Remembered):
        parts.add(cls)
    monkeypatch.setattr(registry, "_process_registry", lambda: parts)


def fit(X, y=None, **options):
    """A model of `X`. Without `y`, each row's answer is its own number plus a half."""
    if y is None:
        n_rows = len(next(iter(X.values()))) if type(X) is dict else X.shape[0]
        y, options = np.arange(n_rows) + 0.5, {"task": "regression", **options}
    return ek.fit(Nearest(), X, y, **options)
