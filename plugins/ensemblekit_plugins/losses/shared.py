"""What several families of losses have in common."""

from abc import abstractmethod
from collections.abc import Callable

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.machinery.leaves import leaf_sums

_LEAST_CURVATURE = 1e-150
_SCORES_PER_TASK = 2**17


class NewtonLoss(ek.Loss):
    """Gives each leaf a single Newton step, as the exact minimum of a pure leaf is at infinity."""

    def is_smooth(self, first_hessians: ek.Floats) -> bool:
        return True

    @ek.heeds_share
    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        gradients, hessians = leaf_sums(leaves, objective)
        return -gradients / np.maximum(hessians, _LEAST_CURVATURE)


class CompiledLoss(NewtonLoss):
    """A loss whose derivatives come from one pass of a kernel."""

    @abstractmethod
    def derivative_kernel(self) -> Callable[..., None]:
        """It takes y, scores, gradients and hessians by column, and the rows' start and stop."""

    def derivatives(self, y: ek.Array, scores: ek.Floats) -> tuple[ek.Floats, ek.Floats]:
        scores = np.array(scores, np.float64, order="F")
        gradients, hessians = np.empty_like(scores), np.empty_like(scores)
        self.derivative_kernel()(*map(_by_column, (y, scores, gradients, hessians)), 0, len(y))
        return gradients, hessians

    @ek.heeds_share
    def differentiate(
        self,
        labels: ek.Labels,
        scores: ek.Floats,
        gradients: ek.Floats,
        hessians: ek.Floats,
        context: ek.Context,
    ) -> ek.Floats | None:
        """Straight into the booster's arrays, unless a subclass has its own `derivatives`."""
        if type(self).derivatives is not CompiledLoss.derivatives:
            return super().differentiate(labels, scores, gradients, hessians, context)
        write, n_rows = self.derivative_kernel(), len(scores)
        arrays = [_by_column(array) for array in (labels.y, scores, gradients, hessians)]
        block = max(256, _SCORES_PER_TASK * n_rows // scores.size)
        context.map_rows(lambda rows: write(*arrays, rows.start, rows.stop), n_rows, block)
        return hessians


def _by_column(array: ek.Array) -> ek.Array:
    """(columns, rows), contiguous. For the booster's Fortran-ordered arrays this is a view."""
    by_column = np.ascontiguousarray(array.T)
    return by_column[None] if array.ndim == 1 else by_column


def refuse_targets(loss: ek.Loss, is_wrong: ek.Array, problem: str, remedy: str) -> None:
    if count := np.count_nonzero(is_wrong.reshape(len(is_wrong), -1).any(axis=1)):
        raise ek.DataError(
            f"y is {problem} in {count} of {len(is_wrong)} rows, which the loss "
            f"{loss.type_name} cannot score; correct those rows, or {remedy}"
        )


def less_offset(labels: ek.Labels) -> ek.Floats:
    """What the scores have to explain under the identity link, as a matrix."""
    y = labels.as_matrix()
    return y if labels.offset is None else y - labels.offset.reshape(len(y), -1)
