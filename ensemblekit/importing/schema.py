"""Reading a user's table the way that the model's own library would."""

from collections.abc import Mapping
from typing import ClassVar

import numpy as np

from ensemblekit.context import Context
from ensemblekit.errors import DataError
from ensemblekit.features import Column, Features
from ensemblekit.predictors import fitted
from ensemblekit.tables.dataset import Dataset
from ensemblekit.tables.matrices import as_floats
from ensemblekit.tables.schema import Schema
from ensemblekit.tables.table import Table
from ensemblekit.tables.values import Values, level_of

MOST_DENSE_CELLS = 2**29


@fitted("imported_schema")
class ImportedSchema(Schema):
    """A matrix of numbers holds a category's codes, and a name may have lost its spaces."""

    sparse_gaps_are_missing: bool
    matrices_are_encoded: ClassVar[bool] = True

    def matched(self, data: Dataset) -> Table:
        table = super().matched(data)
        if lacking := {name for name in self.names if name not in table}:
            joined = [name.replace(" ", "_") for name in table.names]
            pairs = zip(joined, table.names, strict=True)
            return table.renamed([new if new in lacking else old for new, old in pairs])
        return table

    def features(
        self, data: Dataset, context: Context, read: Mapping[str, Values | None] | None = None
    ) -> Features:
        table = self.matched(data)
        if table.matrix is not None and table.names == self.names:
            features = Features(as_floats(table.matrix), self.columns)
        else:
            features = super().features(data, context, read)
        if features.is_sparse and self.sparse_gaps_are_missing:
            return _with_gaps_missing(features, table.source)
        return features


def _with_gaps_missing(features: Features, source: str) -> Features:
    if features.n_rows * len(features.columns) > MOST_DENSE_CELLS:
        raise DataError(
            f"{source} must be made dense, as this model takes a sparse matrix's gaps for missing "
            f"values, and has more than {MOST_DENSE_CELLS:,} cells; give fewer rows at a time"
        )
    stored = features.values.tocoo()
    dense = np.full(stored.shape, np.nan, stored.dtype)
    dense[stored.row, stored.col] = stored.data
    return Features(dense, features.columns)


def column_by_value(column: Column) -> Column:
    """With its levels spelt as a fit would spell them, unless two would then be the same."""
    if column.levels is None:
        return column
    levels = tuple(level_of(level) or level for level in column.levels)
    return Column(column.name, levels) if len(set(levels)) == len(levels) else column
