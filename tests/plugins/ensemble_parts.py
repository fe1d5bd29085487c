"""Small tables, and parts as a user would write them, for the tests of the ensembles."""

import attrs
import numpy as np

import ensemblekit as ek

HOUSES = np.array([[80.0], [120.0], [140.0]]), np.array([200.0, 280.0, 320.0])
JOBS = ["regression", "binary", "multiclass"]


def few_valued(job, n_rows=600, seed=0):
    """Features with so few distinct values that binning is exact, and the target's task."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 8, (n_rows, 4)).astype(float)
    signal = X[:, 0] - 0.7 * X[:, 1] + 0.2 * X[:, 0] * X[:, 2] + rng.normal(0, 1.5, n_rows)
    if job == "regression":
        return X, signal, "regression"
    return X, np.digitize(signal, [3.0] if job == "binary" else [1.0, 5.5]), "classification"


def some_weights(n_rows=600):
    return np.random.default_rng(1).uniform(0.5, 3.0, n_rows)


def answers(model, X, **options):
    predict = model.predict if model.classes is None else model.predict_proba
    return predict(X, **options)


@ek.register
@ek.fitted("test_plane_model")
class Plane(ek.Predictor):
    coefficients: ek.Floats

    def predict(self, features):
        return features.matrix @ self.coefficients[1:] + self.coefficients[0]


@ek.register
@ek.part("test_least_squares")
class LeastSquares(ek.Learner):
    """Knows only labels, and has no leaves."""

    def fit(self, features, target, context):
        labels = target.as_labels()
        root = np.sqrt(labels.row_weights())[:, None]
        design = np.column_stack([np.ones(features.n_rows), features.matrix])
        return Plane(coefficients=np.linalg.lstsq(design * root, labels.as_matrix() * root)[0])


@ek.fitted("test_halves_model")
class HalvesModel(ek.LeafPredictor):
    leaf_values: ek.Floats

    def predict(self, features):
        return self.leaf_values[(features.matrix[:, 0] > 100).astype(int)]

    def with_leaf_values(self, values):
        return attrs.evolve(self, leaf_values=values)


@ek.part("test_halves")
class Halves(ek.LeafLearner):
    """Splits the first feature at 100, and knows no penalty."""

    def fit(self, features, target, context):
        return self.grow(features, target, context)[0]

    def grow(self, features, target, context):
        labels, leaves = target.as_labels(), (features.matrix[:, 0] > 100).astype(np.int32)
        weights = labels.row_weights()
        means = np.bincount(leaves, weights * labels.y) / np.bincount(leaves, weights)
        return HalvesModel(leaf_values=means[:, None]), leaves


@ek.part("test_squared")
class OwnSquared(ek.Loss):
    def value(self, y, scores):
        return (scores - y) ** 2 / 2

    def derivatives(self, y, scores):
        return scores - y, np.ones_like(scores)


@ek.part("test_absolute")
class Absolute(ek.Loss):
    def value(self, y, scores):
        return np.abs(scores - y)

    def derivatives(self, y, scores):
        return np.sign(scores - y), 0.0


@ek.part("test_poisson")
class Poisson(ek.Loss):
    def value(self, y, scores):
        return np.exp(scores) - y * scores

    def derivatives(self, y, scores):
        return np.exp(scores) - y, np.exp(scores)

    def inverse_link(self, scores):
        return np.exp(scores)


@ek.part("test_log_loss")
class OwnLogLoss(ek.Loss):
    task = "classification"

    def value(self, y, scores):
        return np.logaddexp(0, scores) - y * scores

    def derivatives(self, y, scores):
        probabilities = 1 / (1 + np.exp(-scores))
        return probabilities - y, probabilities * (1 - probabilities)
