"""A model's predictions for labelled rows: where each measure and plot of its quality starts."""

from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Floats, Integers
from ensemblekit.errors import SpecError, suggest
from ensemblekit.features import Features
from ensemblekit.model import Model
from ensemblekit.tables.dataset import Dataset
from ensemblekit.targets import Labels

_ROLES = ("sample_weight", "offset", "exposure", "group")


@attrs.frozen(eq=False)
class Scored:
    """Only the rows that have some weight."""

    model: Model
    data: Dataset
    features: Features
    labels: Labels
    predictions: Floats

    @classmethod
    def of(cls, model: Model, X: Any, y: Any, roles: Mapping[str, Any]) -> Scored:
        if isinstance(X, Scored):
            return X
        for role in roles.keys() - _ROLES:
            raise SpecError(f"unknown argument; {suggest(role, _ROLES)}", role)
        schema, context = model.schema, model._context()
        given: Any = {"y": y, **roles}
        data = schema.dataset(X, given, ("y", "sample_weight", "group"))
        features = schema.features(data, context)
        labels = schema.labels(data, features.offset)
        whole = cls(model, data, features, labels, model.predictor.predict_all(features, context))
        counted = np.flatnonzero(labels.row_weights())
        return whole if len(counted) == labels.n_rows else whole._take(counted)

    def sample(self, n_rows: int, seed: int = 0) -> Scored:
        """About `n_rows` at most, drawn at random. Groups that a loss compares stay whole."""
        total, groups, rng = self.labels.n_rows, self.labels.groups, np.random.default_rng(seed)
        if total <= n_rows:
            return self
        loss = self.model.learner.implied_loss()
        units = groups if groups is not None and loss and loss.uses("groups") else np.arange(total)
        turn = rng.permutation(units.max() + 1)[units]
        return self._take(np.flatnonzero(turn <= np.partition(turn, n_rows - 1)[n_rows - 1]))

    def _take(self, rows: Integers) -> Scored:
        data, features = self.data.take(rows), self.features.take(rows)
        return Scored(self.model, data, features, self.labels.take(rows), self.predictions[rows])

    def roles(self, *wanted: str) -> dict[str, Any]:
        """These rows' roles, as arguments for one of the model's methods."""
        given = {role: it for role, it in self.data.given.items() if role in wanted}
        return {role: it.names if it.by_name else it.table for role, it in given.items()}

    def scores(self, predictions: Floats | None = None) -> dict[str, float]:
        loss = self.model.learner.implied_loss()
        report = loss.report if loss else metrics.score
        return report(self.labels, self.predictions if predictions is None else predictions)

    @property
    def picks_one_class(self) -> bool:
        return self.model.classes is not None and self.labels.y.ndim == 1

    @property
    def output_names(self) -> list[str]:
        """A name for each column of the predictions."""
        schema, width = self.model.schema, self.predictions.shape[1]
        names = schema.classes if self.picks_one_class else self.model.outputs or schema.roles["y"]
        if names and len(names) == width:
            return [*map(str, names)]
        return ["y"] if width == 1 else [*map(str, range(width))]

    def main_outputs(self, most: int) -> list[int]:
        """The columns worth a plot: the second of two classes, or else the commonest."""
        width = self.predictions.shape[1]
        if not self.picks_one_class:
            return [*range(min(width, most))]
        totals = np.bincount(self.labels.y, self.labels.weights, width)
        return [1] if width == 2 else sorted(np.argsort(-totals, stable=True)[:most].tolist())

    def truth(self, output: int) -> Floats:
        """What that column of the predictions should have been."""
        y = self.labels.y
        if self.picks_one_class:
            return np.asarray(y == output, np.float64)
        return y if y.ndim == 1 else y[:, output]

    def confusion(self) -> Floats:
        """The weight of each (actual, predicted) pair of classes."""
        width = self.predictions.shape[1]
        pairs = self.labels.y.astype(np.intp) * width + self.predictions.argmax(axis=1)
        totals = np.bincount(pairs, self.labels.row_weights(), width**2)
        return totals.astype(np.float64).reshape(width, width)
