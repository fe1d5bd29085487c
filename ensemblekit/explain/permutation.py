"""`Model.permutation_importance`: how much worse the model scores with one column shuffled."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ensemblekit import metrics
from ensemblekit.arrays import Floats
from ensemblekit.errors import DataError, SpecError, suggest
from ensemblekit.explain.altering import column_of, predict_altered
from ensemblekit.explain.terms import largest_first
from ensemblekit.support.annotations import whole_number
from ensemblekit.targets import Labels

if TYPE_CHECKING:
    from ensemblekit.model import Model


@attrs.frozen(kw_only=True, eq=False)
class PermutationImportance:
    """`values` is (columns, repeats): by how much `metric` got worse than its `baseline`."""

    feature_names: list[str]
    values: Floats
    metric: str
    baseline: float

    @property
    def mean(self) -> Floats:
        return np.asarray(self.values.mean(axis=1))

    @property
    def std(self) -> Floats:
        return np.asarray(self.values.std(axis=1))

    def importances(self) -> dict[str, float]:
        """Each column's mean, largest first."""
        return largest_first(self.feature_names, self.mean)


def permutation_importance(
    model: "Model",
    X: Any,
    y: Any = None,
    *,
    metric: str | None = None,
    n_repeats: int = 5,
    seed: int = 0,
    sample_weight: Any = None,
    offset: Any = None,
    exposure: Any = None,
    group: Any = None,
) -> PermutationImportance:
    """How much `metric` worsens when each column is shuffled. Use rows that the fit did not see.

    The metric defaults to the loss's own if it has one, else to `rmse` or, for classes, `brier`.
    Each role defaults to training's column.
    """
    schema, predictor, context = model.schema, model.predictor, model._context()
    n_repeats, seed = whole_number("n_repeats", n_repeats, 1), whole_number("seed", seed, 0)
    features, labels = model._labelled(
        X, y=y, sample_weight=sample_weight, offset=offset, exposure=exposure, group=group
    )
    if labels.weights is not None:  # a row of no weight must not lend its cells either
        counted = np.flatnonzero(labels.weights)
        features, labels = features.take(counted), labels.take(counted)
    if features.n_rows < 2:
        raise DataError("there is only one row, which cannot be shuffled; give more")
    predictions = predictor.predict_all(features, context)
    name, chosen = _metric(metric, model, labels, predictions)
    baseline = chosen.measure(labels, predictions)
    if np.isnan(baseline):
        raise SpecError(f"{name} is undefined for these labels; choose another", "metric")

    def shuffled_score(job: int) -> float:
        at, repeat = divmod(job, n_repeats)
        cells = np.random.default_rng([seed, at, repeat]).permutation(column_of(features, at))
        return chosen.measure(labels, predict_altered(predictor, features, {at: cells}))

    scores = np.array(context.map(shuffled_score, range(len(schema.names) * n_repeats)))
    worse = baseline - scores if chosen.higher_is_better else scores - baseline
    return PermutationImportance(
        feature_names=[*schema.names],
        values=worse.reshape(-1, n_repeats),
        metric=name,
        baseline=baseline,
    )


def _metric(
    name: str | None, model: "Model", labels: Labels, predictions: Floats
) -> tuple[str, metrics.AnyMetric]:
    loss = model.learner.implied_loss()
    reported = loss.report(labels, predictions) if loss else {}
    own = [it for it in reported if it not in metrics.METRICS]
    # Log loss would let the few rows that a vote gives no chance at all outweigh the rest.
    chosen = name or next(iter(own), "rmse" if model.task == "regression" else "brier")
    if loss and chosen in reported and (chosen in own or model.outputs):
        usual = metrics.METRICS.get(chosen.partition("@")[0])  # as in ndcg@10
        is_gain = bool(usual and usual.higher_is_better)
        return chosen, metrics.Standard(lambda *it: loss.report(*it)[chosen], model.task, is_gain)
    metric = (
        metrics.Standard(_brier, "classification") if chosen == "brier" else metrics.named(chosen)
    )
    if metric.task not in (None, model.task):
        raise SpecError(f"{chosen} is for {metric.task}, but the task is {model.task}", "metric")
    if model.outputs and isinstance(metric, metrics.Standard):
        raise SpecError(f"{chosen} cannot judge this model; {suggest(chosen, reported)}", "metric")
    return chosen, metric


def _brier(labels: Labels, predictions: Floats) -> float:
    """The mean squared error of the probabilities."""
    return metrics.rmse(labels, predictions) ** 2
