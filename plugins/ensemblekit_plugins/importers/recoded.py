"""The two rules for reading a cell that other libraries have, and our trees do not."""

from collections.abc import Iterator, Sequence

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery import explainers

LARGEST_ZERO = float(np.float32(1e-35))  # LightGBM's


@ek.fitted("recoded_model")
class Recoded(ek.Predictor):
    """A model that sees some columns changed.

    In the columns `zero_is_missing`, zero is NaN. Each of the columns `coded` holds a category as
    a number, whose fraction is dropped; all that no split names become its entry in `other_codes`.
    """

    model: ek.Predictor
    zero_is_missing: ek.Integers
    coded: ek.Integers
    other_codes: ek.Integers

    def predict(self, features: ek.Features) -> ek.Floats:
        return self.model.predict(self._recoded(features))

    def stages(self, features: ek.Features, context: ek.Context) -> Iterator[ek.Floats]:
        return self.model.stages(self._recoded(features), context)

    def explainer(self, owners: ek.Integers) -> ek.Explainer | None:
        return explainers.seeing(self.model.explainer(owners), self._recoded)

    def inner(self) -> Sequence[ek.Predictor]:
        return (self.model,)

    def describe(self, columns: Sequence[ek.Column]) -> str:
        return self.model.describe(columns)

    def _recoded(self, features: ek.Features) -> ek.Features:
        matrix = features.matrix.copy()
        numbers, codes = matrix[:, self.zero_is_missing], matrix[:, self.coded]
        matrix[:, self.zero_is_missing] = np.where(abs(numbers) <= LARGEST_ZERO, np.nan, numbers)
        named = np.minimum(np.trunc(codes), self.other_codes)
        matrix[:, self.coded] = np.where(codes < 0, self.other_codes, named)
        return ek.Features(matrix, features.columns)
