"""Learning to order the rows of each group."""

import threading
import weakref

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.losses.lambdas import Queries, scratch_for, write_lambdas
from ensemblekit_plugins.losses.shared import NewtonLoss, refuse_targets

_HIGHEST_GRADE = 31
_QUERIES_PER_TASK = 256


class _Layouts(threading.local):
    """A fit's queries, kept from round to round. Sorting changes them, so threads share none."""

    def __init__(self) -> None:
        self.of = weakref.WeakKeyDictionary[ek.Labels, Queries]()


_LAYOUTS = _Layouts()


@ek.part("lambdarank")
class LambdaRank(NewtonLoss):
    """LambdaMART. y grades each row's relevance, and scores order the rows of each group."""

    truncation: int = ek.setting(
        default=30, at_least=1, doc="Only pairs with a row ranked this high are learned from."
    )
    ndcg_at: int = ek.setting(
        default=10, at_least=1, doc="The ranks that count in evaluation and early stopping."
    )

    def uses(self, extra: ek.Extra) -> bool:
        return extra == "groups"

    def outputs(self) -> tuple[str, ...]:
        return ("ranking score",)

    def check(self, labels: ek.Labels) -> None:
        super().check(labels)
        if labels.groups is None:
            raise ek.DataError("group: lambdarank needs each row's query; give group (--group)")
        is_wrong = (labels.y < 0) | (labels.y > _HIGHEST_GRADE)
        refuse_targets(self, is_wrong, f"outside 0 to {_HIGHEST_GRADE}", "bin them into grades")

    def value(self, y: ek.Array, scores: ek.Floats) -> ek.Floats:
        """For the rows of one query, which all share its loss."""
        return np.full(len(y), self.mean(_one_query(y), scores))

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        """For the rows of one query."""
        gradients, hessians = np.empty(len(y)), np.empty(len(y))
        return gradients, self.differentiate(
            _one_query(y), scores, gradients, hessians, ek.Context()
        )

    def mean(self, labels: ek.Labels, scores: ek.Floats) -> float:
        return 1 - ek.metrics.ndcg(labels, scores[:, None], self.ndcg_at)

    def report(self, labels: ek.Labels, predictions: ek.Floats) -> dict[str, float]:
        self.check(labels)
        return {f"ndcg@{self.ndcg_at}": ek.metrics.ndcg(labels, predictions, self.ndcg_at)}

    def start(self, labels: ek.Labels) -> ek.Floats:
        return np.zeros(1)

    def max_step(self) -> float:
        return 5.0

    def differentiate(
        self,
        labels: ek.Labels,
        scores: ek.Floats,
        gradients: ek.Floats,
        hessians: ek.Floats,
        context: ek.Context,
    ) -> ek.Floats:
        queries = _LAYOUTS.of.get(labels)
        if queries is None or queries.depth != self.truncation:
            queries = _LAYOUTS.of[labels] = _queries(labels, self.truncation)
        if len(queries.rows) < labels.n_rows:
            gradients[:] = hessians[:] = 0.0

        def fill(block: slice) -> None:
            scratch = scratch_for(queries)
            write_lambdas(queries, block.start, block.stop, scores, gradients, hessians, scratch)

        context.map_rows(fill, len(queries.bounds) - 1, _QUERIES_PER_TASK)
        return hessians

    def step_length(
        self,
        y: ek.Array,
        scores: ek.Floats,
        member: ek.Leaves,
        direction: ek.Floats,
        objective: ek.Objective,
    ) -> float:
        """Newton's, since NDCG itself is flat almost everywhere."""
        assert objective.hessians is not None
        weighted = objective.row_weights() * direction
        curvature = (weighted * direction * objective.hessians).sum()
        return max(0.0, -(weighted * objective.gradients).sum() / curvature) if curvature else 0.0


def _one_query(y: ek.Array) -> ek.Labels:
    return ek.Labels(y=y, groups=np.zeros(len(y), np.int32))


def _queries(labels: ek.Labels, depth: int) -> Queries:
    """Rows of weight zero are left out, so that they form no pairs."""
    assert labels.groups is not None
    present = np.flatnonzero(labels.row_weights())
    _, query, sizes = np.unique(labels.groups[present], return_inverse=True, return_counts=True)
    bounds = np.append(0, sizes.cumsum())
    order = np.lexsort((-labels.y[present], query))
    rows, query = present[order], query[order]
    discounts = 1 / np.log2(np.arange(sizes.max()) + 2)
    ranks = np.arange(len(rows)) - bounds[query]
    gains = np.exp2(labels.y) - 1
    best = np.bincount(query, gains[rows] * discounts[ranks] * (ranks < depth))
    gains[rows] /= np.where(best > 0, best, 1.0)[query]
    return Queries(rows, bounds, gains, discounts, depth)
