"""Three of the four kinds of part; `loss` has the fourth. The core implements none of them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.context import Context
from ensemblekit.errors import DataError, PluginError, SpecError
from ensemblekit.features import TrainingFeatures
from ensemblekit.parts import Part
from ensemblekit.predictors import LeafPredictor, Predictor
from ensemblekit.targets import Labels, Objective, Target, Task

if TYPE_CHECKING:
    from ensemblekit.loss import Loss

type Extra = Literal["validation", "offset", "exposure", "groups", "penalty"]


class Learner(Part, ABC):
    """Given rows and a target, what model fits?"""

    kind: ClassVar[str] = "learner"
    reports_rounds: ClassVar[bool] = False
    """Whether `fit` calls the context's callbacks."""
    can_resume: ClassVar[bool] = False
    """Whether `fit` heeds the context's earlier model and checkpoint."""
    spreads_members: ClassVar[bool] = False
    """Whether `fit` hands independent members to the context's cluster."""

    @abstractmethod
    def fit(self, features: TrainingFeatures, target: Target, context: Context) -> Predictor:
        """Fit the rows of positive weight. Start with `target.as_labels()` to see only labels."""

    def implied_task(self) -> Task | None:
        """The task that the settings leave no doubt about, as a loss does."""
        return None

    def implied_loss(self) -> "Loss | None":
        """The loss that says what the predictions mean, if the settings name one."""
        return None

    def uses(self, extra: Extra) -> bool:
        """Whether this learner heeds an optional input. One that it would ignore is refused."""
        return False

    def check_shared(self) -> None:
        """Raise `SpecError` unless `fit` is right when it gets only a `Share` of the rows."""
        raise SpecError(
            f"{self.type_name} needs all rows in one place; to divide them among workers, use "
            "xgb, gradient_boosting or residual_boosting"
        )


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
    needs_gradients: ClassVar[bool] = False
    """If true, an ensemble that has no gradients refuses this sampler."""
    task: ClassVar[Task | None] = None
    """The only task that this sampler suits, if there is one."""

    @abstractmethod
    def sample(
        self, labels: Labels, objective: Objective | None, rng: np.random.Generator
    ) -> Array:
        """How many times each row counts: (n,) booleans or numbers, zero to leave a row out.

        Draw among the rows of positive weight. Under a booster `objective` holds this round's
        derivatives, shaped like the scores. Elsewhere it is None.
        """

    def uses(self, extra: Extra) -> bool:
        """Whether this sampler heeds an optional input, such as the groups."""
        return False


class Combiner(Part, ABC):
    """How do the members' answers become one?"""

    kind: ClassVar[str] = "combiner"
    task: ClassVar[Task | None] = None
    """The only task that this combiner suits, if there is one."""

    @abstractmethod
    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        """(members, rows, width) predictions and (members,) weights to (rows, width)."""

    def summand(self, predictions: Floats) -> Floats | None:
        """If `combine` is a weighted mean of one function of each (rows, width) answer, its value.

        An ensemble applies it to its members' leaves, and then predicts in one packed pass.
        """
        return None

    def check(self, labels: Labels) -> None:
        """Raise `DataError` if these labels do not suit this combiner."""
        require_task(self, self.task, labels)

    def uses(self, extra: Extra) -> bool:
        """Whether this combiner heeds an optional input, such as the groups."""
        return False


class LearnedCombiner(Combiner):
    """A combiner that has to be fitted. It may refit the members' learners to do so."""

    @abstractmethod
    def fit(
        self,
        learners: Sequence[Learner],
        members: Sequence[Predictor],
        features: TrainingFeatures,
        labels: Labels,
        context: Context,
    ) -> Predictor:
        """The whole ensemble. Each member is what its learner made of all of these rows."""

    def combine(self, predictions: Floats, weights: Floats) -> Floats:
        raise PluginError(f"{type(self).__name__} must be fitted; call its fit, not combine")


def require_task(part: Part, task: Task | None, labels: Labels) -> None:
    if task not in (None, labels.task):
        raise DataError(
            f"the {part.kind} {type(part).__name__} is for {task}, but the task is {labels.task}; "
            f"choose another {part.kind}, or leave it out"
        )
