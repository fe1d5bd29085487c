"""What fitting returns. A learner holds settings; a predictor holds what was learned."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, Self, dataclass_transform

import attrs
import numpy as np

from ensemblekit.arrays import Floats, Integers
from ensemblekit.branches import Branch
from ensemblekit.context import Context
from ensemblekit.errors import EnsembleKitError
from ensemblekit.features import Column, Features

_BLOCK_ROWS = 2**14
_BLOCK_CELLS = 2**21


class Fitted:
    """Learned state that a model file can hold, so that its author writes no I/O.

    Fields may be numbers, text, arrays, parts, other fitted objects, and tuples or dicts of those.
    """

    kind: ClassVar[str] = "predictor"
    type_name: ClassVar[str]

    def validate(self, columns: Sequence[Column]) -> None:
        """Raise `ValueError` if fields read from a file could crash or hang a prediction."""

    def __getstate__(self) -> dict[str, Any]:
        # Cached layouts are rebuilt on demand, not pickled.
        return attrs.asdict(self, recurse=False) if attrs.has(type(self)) else vars(self)  # type: ignore[arg-type]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(attrs.field,))
def fitted[F: Fitted](name: str) -> Callable[[type[F]], type[F]]:
    """Turn a class's annotated attributes into frozen fields, saved under `name`."""

    def define(cls: type[F]) -> type[F]:
        cls.type_name = name
        return attrs.frozen(kw_only=True, slots=False, eq=False)(cls)

    return define


@attrs.frozen
class Explainer:
    """`contributions` gives a new (rows, owners + 1, width) array, and runs on one thread.

    It holds each owner's Shapley value and, last, the base value. These add up to the prediction
    or, if `of_scores`, to the scores that a link turns into it.
    """

    contributions: Callable[[Features], Floats]
    of_scores: bool = False


class Predictor(Fitted, ABC):
    """A fitted model on encoded features. Only `predict` is required."""

    @abstractmethod
    def predict(self, features: Features) -> Floats:
        """A new (rows, width) array: numbers, or a probability per class. Runs on one thread."""

    def predict_all(self, features: Features, context: Context) -> Floats:
        """`predict` for any number of rows, block by block on the context's threads."""
        return predict_in_blocks(self.predict, features, context)

    def stages(self, features: Features, context: Context) -> Iterator[Floats]:
        """The predictions after each round. A model without rounds has one stage."""
        yield self.predict_all(features, context)

    def interval(self, features: Features, coverage: float) -> Floats:
        """(rows, width, 2) bounds that hold the true value with probability `coverage`."""
        raise EnsembleKitError(
            'this model has no intervals; fit its learner inside type = "conformal"'
        )

    def inner(self) -> Sequence[Predictor]:
        """An ensemble's members."""
        return ()

    def inner_columns(self, columns: Sequence[Column]) -> Sequence[Column]:
        """The columns that the members see, given those that this predictor does."""
        return columns

    def importances(self, n_columns: int) -> Floats:
        """How much each column contributes, on any scale. An ensemble adds up its members'."""
        if not (members := self.inner()):
            raise EnsembleKitError(
                f"{type(self).__name__} does not rate its columns; define its `importances`"
            )
        return sum((member.importances(n_columns) for member in members), np.zeros(n_columns))

    def explainer(self, owners: Integers) -> Explainer | None:
        """The exact way to explain this model, if there is one. Without it, it is sampled.

        Column `i` is credited to owner `owners[i]`. Columns that were derived from the same one
        share an owner, and are known or withheld together. Otherwise each is its own.
        """
        return None

    def facts(self) -> dict[str, Any]:
        """What the fit found out, as plain values: an out-of-bag score, the best round."""
        return {}

    def describe(self, columns: Sequence[Column]) -> str:
        """The model as text for a person."""
        return (
            f"{type(self).__name__} of {len(self.inner())} members" if self.inner() else repr(self)
        )

    def branches(self, columns: Sequence[Column]) -> Iterator[Branch]:
        """If the model is a tree, its nodes for a drawing, each followed by all those below it."""
        return iter(())

    @classmethod
    def summed(
        cls, members: Sequence[Predictor], first_columns: Sequence[int], start: Floats
    ) -> Callable[[Features], Floats]:
        """A function that adds each member's prediction to `start`, from its first column on.

        A class overrides this to pack many members of its own kind into one fast predictor.
        """

        def predict(features: Features) -> Floats:
            total = np.tile(start, (features.n_rows, 1))
            for member, first in zip(members, first_columns, strict=True):
                prediction = member.predict(features)
                total[:, first : first + prediction.shape[1]] += prediction
            return total

        return predict


@fitted("nested")
class Nested(Fitted):
    """A predictor whose features are not the table's, and the columns that it is checked by."""

    predictor: Predictor
    columns: tuple[Column, ...]


def predict_in_blocks(
    predict: Callable[[Features], Floats], features: Features, context: Context
) -> Floats:
    """`predict` on each block of rows, on the context's threads, with the answers joined."""
    block = min(_BLOCK_ROWS, max(256, _BLOCK_CELLS // max(1, len(features.columns))))
    blocks = features.map_blocks(lambda _, some: predict(some), block, context)
    return blocks[0] if len(blocks) == 1 else np.concatenate(blocks)


class LeafPredictor(Predictor):
    """A predictor that is constant on each of its leaves, which an ensemble may then refit."""

    leaf_values: Floats
    """(leaves, width)."""

    @abstractmethod
    def with_leaf_values(self, values: Floats) -> Self:
        """The same leaves with other values, of any width, held to the learner's constraints."""
