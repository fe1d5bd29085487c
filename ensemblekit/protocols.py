"""The four kinds of part. The core knows these and nothing that implements them."""

from abc import ABC, abstractmethod
from typing import ClassVar, Literal, TypeAlias

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.context import Context
from ensemblekit.features import TrainingFeatures
from ensemblekit.parts import Part
from ensemblekit.predictors import LeafPredictor, Predictor
from ensemblekit.targets import Labels, Objective, Target, Task

Extra: TypeAlias = Literal["validation", "offset", "groups", "penalty"]


class Learner(Part, ABC):
    """Given rows and a target, what model fits?"""

    kind: ClassVar[str] = "learner"

    @abstractmethod
    def fit(self, features: TrainingFeatures, target: Target, context: Context) -> Predictor:
        """Fit the rows of positive weight. Start with `target.as_labels()` to see only labels."""

    def implied_task(self) -> Task | None:
        """The task that the settings leave no doubt about, as a loss does."""
        return None

    def uses(self, extra: Extra) -> bool:
        """Whether this learner heeds an optional input. One that it would ignore is refused."""
        return False


class LeafLearner(Learner):
    """A learner that sorts rows into leaves. Boosters refit its leaves and skip predicting."""

    @abstractmethod
    def grow(
        self, features: TrainingFeatures, target: Target, context: Context
    ) -> tuple[LeafPredictor, Integers]:
        """The model, and the int32 leaf of every row, those of weight zero included."""


class Sampler(Part, ABC):
    """Which rows does this member see, at what weight?"""

    kind: ClassVar[str] = "sampler"

    @abstractmethod
    def sample(
        self, labels: Labels, objective: Objective | None, rng: np.random.Generator
    ) -> Array:
        """How many times each row counts: (n,) booleans or numbers, zero to leave a row out.

        `objective` holds this round's gradients under a booster, and is None elsewhere.
        """


class Combiner(Part, ABC):
    """How do the members' answers become one?"""

    kind: ClassVar[str] = "combiner"

    @abstractmethod
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        """(members, rows, width) predictions and (members,) weights to (rows, width)."""


class Loss(Part, ABC):
    """How wrong is a score, and which way is better?

    Scores are (n,), or (n, k) for a loss with k scores per row.
    """

    kind: ClassVar[str] = "loss"
    task: ClassVar[Task] = "regression"

    @abstractmethod
    def value(self, y: Array, scores: Floats) -> Floats:
        """Each row's loss."""

    @abstractmethod
    def derivatives(self, y: Array, scores: Floats) -> tuple[Floats, Floats | float]:
        """The gradient and the hessian's diagonal with respect to the scores."""
