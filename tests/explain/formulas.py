"""Models that are a known formula, so that the right explanation can be worked out."""

import attrs
import numpy as np

import ensemblekit as ek


@attrs.frozen
class FormulaModel(ek.Predictor):
    formula: object

    def predict(self, features):
        return np.asarray(self.formula(*features.matrix.T), float).reshape(features.n_rows, -1)


def model_of(formula, X, y=None, **arguments):
    """A model with the schema that a fit on `X` has."""
    if y is None:
        y = np.linspace(0, 1.5, len(next(iter(X.values())) if isinstance(X, dict) else X))
    fitted = ek.fit({"type": "tree", "max_depth": 1}, X, y, **arguments)
    return ek.Model(learner=fitted.learner, schema=fitted.schema, predictor=FormulaModel(formula))
