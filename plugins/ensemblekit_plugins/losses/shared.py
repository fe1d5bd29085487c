"""What several families of losses have in common."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.leaves import leaf_sums

_LEAST_CURVATURE = 1e-150


class NewtonLoss(ek.Loss):
    """Gives each leaf a single Newton step, as the exact minimum of a pure leaf is at infinity."""

    def is_smooth(self, first_hessians: ek.Floats) -> bool:
        return True

    def line_search(
        self, y: ek.Array, scores: ek.Floats, leaves: ek.Leaves, objective: ek.Objective
    ) -> ek.Floats:
        gradients, hessians = leaf_sums(leaves, objective)
        return -gradients / np.maximum(hessians, _LEAST_CURVATURE)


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
