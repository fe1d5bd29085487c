"""Split conformal intervals: as wide as the errors on rows that the model never saw."""

import math
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses import Gamma, Poisson, Tweedie
from ensemblekit_plugins.machinery.compatibility import require_estimates, task_of
from ensemblekit_plugins.machinery.members import width_of
from ensemblekit_plugins.uncertainty.wrapper import Wrapped, Wrapper

_LEAST_SPREAD = 0.1  # of the mean error, so that no interval shrinks to nothing
_LEAST_CENTER = 1e-150


@ek.part("conformal")
class Conformal(Wrapper):
    """Holds rows out of a regressor's fit, and turns its errors there into prediction intervals."""

    task: ClassVar[ek.Task] = "regression"

    calibration_fraction: float = ek.setting(
        default=0.2, above=0, below=1, doc="The share of rows, or of groups, to hold out."
    )
    by_time: str | bool = ek.setting(
        default=False, doc="Hold out the latest rows: by this column, or by row order if true."
    )
    spread: ek.Learner | None = ek.setting(
        default=None, doc="Learns where errors are large. Omitted: the loss's own variance decides."
    )

    def __attrs_post_init__(self) -> None:
        super().__attrs_post_init__()
        if self.spread:
            self._require(task_of(self.spread))
            require_estimates(self.spread)

    def fit(
        self, features: ek.TrainingFeatures, target: ek.Target, context: ek.Context
    ) -> ek.Predictor:
        labels, times = self.labels_of(target), ek.times_of(features, self.by_time)
        train, held = ek.hold_out(labels, self.calibration_fraction, context.rng(), times)
        if not held.any():
            raise ek.DataError("conformal has no row to hold out; give more rows")
        training = labels.sampled(train)
        place = attrs.evolve(context.child(0), progress=context.progress)
        model = self.learner.fit(features, training, place)
        centers, loss = model.predict_all(features, context), self.implied_loss()
        power = 0.0
        if isinstance(loss, Poisson | Gamma | Tweedie) and not self.spread:
            power = loss.variance_power() / 2
        errors = np.abs(centers - labels.as_matrix()) / _sizes(centers, power)
        spread = self._fit_spread(features, training, errors, context.child(1))
        if spread:
            errors /= spread.predict_all(features, context)
        order, weights = errors[held].argsort(axis=0), labels.row_weights()[held]
        return ConformalModel(
            model=model,
            spread=spread,
            errors=np.take_along_axis(errors[held], order, axis=0),
            # The row to be predicted counts as one more, whose error may be the largest of all.
            coverages=weights[order].cumsum(axis=0) / (weights.sum() + weights.mean()),
            limits=_limits(loss, labels),
            power=power,
        )

    def _fit_spread(
        self,
        features: ek.TrainingFeatures,
        labels: ek.Labels,
        errors: ek.Floats,
        context: ek.Context,
    ) -> Spread | None:
        if not self.spread:
            return None
        y = errors.reshape(labels.y.shape)
        sizes = attrs.evolve(labels, y=y, offset=None, validation=None)
        typical = np.average(errors, axis=0, weights=labels.weights)
        least = np.where(typical > 0, _LEAST_SPREAD * typical, 1.0)
        return Spread(model=self.spread.fit(features, sizes, context), least=least)


def _sizes(centers: ek.Floats, power: float) -> ek.Floats:
    """In proportion to the errors that the loss expects around these predictions."""
    return np.maximum(centers, _LEAST_CENTER) ** power


@np.errstate(all="ignore")
def _limits(loss: ek.Loss | None, labels: ek.Labels) -> ek.Floats | None:
    """The ends of the link's range, such as zero for counts, unless a target lies beyond them."""
    if not loss:
        return None
    extremes = np.array([[-np.inf], [np.inf]])
    lowest, highest = loss.settled(labels).inverse_link(extremes.repeat(labels.width, axis=1))
    y = labels.as_matrix()[labels.row_weights() > 0]
    lowest = np.where(lowest <= y.min(axis=0), lowest, -np.inf)
    return np.array([lowest, np.where(highest >= y.max(axis=0), highest, np.inf)])


@ek.fitted("spread_model")
class Spread(Wrapped):
    """The size of error to expect of each row."""

    least: ek.Floats

    def predict(self, features: ek.Features) -> ek.Floats:
        return np.maximum(self.model.predict(features), self.least)

    def validate(self, columns: Sequence[ek.Column]) -> None:
        if self.least.shape != (width_of(self.model, columns),) or not (self.least > 0).all():
            raise ValueError("the spread needs a positive floor for each output")


@ek.fitted("conformal_model")
class ConformalModel(Wrapped):
    """Each output's held-out errors in rising order, and the coverage that each would give."""

    spread: Spread | None
    errors: ek.Floats
    coverages: ek.Floats
    limits: ek.Floats | None = None
    """(2, outputs): the least and the most that a target can be."""
    power: float = 0.0
    """The errors are in units of the prediction to this power."""

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.model.predict(features)

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        return self.model.stages(features, context)

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        return self.model.explainer(owners)

    def interval(self, features: ek.Features, coverage: float) -> ek.Floats:
        places = [np.searchsorted(column, coverage - 1e-12) for column in self.coverages.T]
        if max(places) == len(self.errors):
            needed = math.ceil(coverage / (1 - coverage) - 1e-9)
            raise ek.DataError(
                f"coverage: {coverage} needs {needed} held-out rows, but the fit had "
                f"{len(self.errors)}; ask for less, or raise calibration_fraction"
            )
        centers = self.predict(features)
        margins = self.errors[places, np.arange(len(places))] * _sizes(centers, self.power)
        if self.spread:
            margins = margins * self.spread.predict(features)
        bounds = np.stack([centers - margins, centers + margins], axis=-1)
        return bounds if self.limits is None else bounds.clip(*self.limits[..., None])

    def facts(self) -> dict[str, Any]:
        return super().facts() | {"calibration_rows": len(self.errors)}

    def validate(self, columns: Sequence[ek.Column]) -> None:
        widths = {(width_of(it, columns),) for it in (self.model, self.spread) if it}
        if widths != {self.errors.shape[1:]} or self.errors.shape != self.coverages.shape:
            raise ValueError("the intervals need a column of errors for each output")
        if self.limits is not None and (
            self.limits.shape != (2, *self.errors.shape[1:]) or np.isnan(self.limits).any()
        ):
            raise ValueError("the intervals need two limits for each output")
        if not 0 <= self.power <= 1:
            raise ValueError("the power of the prediction is not between 0 and 1")
        if not all(
            (np.diff(it, axis=0, prepend=0) >= 0).all() for it in (self.errors, self.coverages)
        ):
            raise ValueError("the held-out errors are not in rising order")
