"""Training features with derived columns beside them, worked out only as rows are read."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.derived.deriver import DerivedColumn, Proposal, column_of
from ensemblekit_plugins.derived.model import with_derived


def widened(
    given: ek.TrainingFeatures,
    proposals: Sequence[Proposal],
    start: ek.Objective,
    rng: np.random.Generator,
) -> tuple[ek.TrainingFeatures, tuple[DerivedColumn, ...]]:
    """Only the values of columns that learn are kept, as they cannot be worked out again."""
    source = functools.cache(lambda at: column_of(given, at))

    def learn(it: Proposal) -> tuple[DerivedColumn, ek.Floats | None]:
        is_fixed = type(it).learn is DerivedColumn.learn
        if is_fixed and isinstance(it, DerivedColumn) and not given.is_sparse:
            return it, None
        return it.learn([*map(source, it.sources)], start, rng)

    columns, kept = zip(*map(learn, proposals), strict=True)
    if given.is_sparse:
        from scipy import sparse

        values = sparse.hstack([given.values, sparse.csr_array(np.array(kept).T)], format="csr")
    else:
        values = _beside(ek.BatchedMatrix.of(given.values), columns, kept)
    names = with_derived(given.columns, columns)
    return ek.TrainingFeatures(values, names, given.offset, given.repeats), columns


def _beside(
    given: ek.BatchedMatrix, columns: Sequence[DerivedColumn], kept: Sequence[ek.Floats | None]
) -> ek.BatchedMatrix:
    first = given.n_columns
    sources: list[tuple[int, ...]] = [(place,) for place in range(first)]
    sources += [it.sources if held is None else () for it, held in zip(columns, kept, strict=True)]

    def read(rows: Any, places: Sequence[int]) -> ek.Array:
        needed = sorted({source for place in places for source in sources[place]})
        block = given.read(rows, needed).astype(np.float64, "F", copy=False).T if needed else ()
        source: dict[int, ek.Array] = dict(zip(needed, block, strict=True))

        def column(place: int) -> ek.Array:
            if place < first:
                return source[place]
            if (held := kept[place - first]) is not None:
                return held[rows]  # type: ignore[no-any-return]
            return columns[place - first].compute(*(source[at] for at in sources[place]))

        return np.array([column(place) for place in places]).T

    return ek.BatchedMatrix(given.bounds, len(sources), read)


def one_above_other(upper: Any, lower: Any) -> Any:
    """Two tables' values as one's. Only `upper` may be in batches, and then stays so."""
    if isinstance(upper, ek.BatchedMatrix):
        return upper.above(ek.Features(lower, ()).matrix)
    if isinstance(upper, np.ndarray) and isinstance(lower, np.ndarray):
        return np.concatenate([upper, lower])
    from scipy import sparse

    return sparse.vstack([*map(sparse.csr_array, (upper, lower))], format="csr")
