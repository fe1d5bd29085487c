"""The pooled search on a share of the rows: the exchanges between its stages."""

import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.kernels import aligned_zeros
from ensemblekit_plugins.kernels.primitives import Record
from ensemblekit_plugins.trees.binning import Bins
from ensemblekit_plugins.trees.growing.inputs import Inputs
from ensemblekit_plugins.trees.growing.pooled import stages
from ensemblekit_plugins.trees.growing.pooled.grower import new_histograms, new_team, pool_bytes
from ensemblekit_plugins.trees.growing.pooled.scouting import new_survey, scout_leaves
from ensemblekit_plugins.trees.growing.state import SETTINGS, Sapling, new_record, with_settings


def shared_pool_bytes(bins: Bins, settings: Record) -> int:
    """Of the scout's histograms: those of this process's rows, and those of all rows."""
    return 2 * pool_bytes(bins, _scouting(settings))


def _scouting(settings: Record) -> Record:
    scouting = new_record(SETTINGS)
    for name in SETTINGS.names or ():
        scouting[name] = settings[name]
    scouting["max_leaves"] = scout_leaves(settings["max_leaves"], settings["best_first"])
    scouting["best_first"] = True  # which gives each leaf a histogram
    return scouting


class SharingGrower:
    """Grows the tree that `PooledGrower` would grow from all processes' rows."""

    def __init__(
        self, tree: Sapling, bins: Bins, features: ek.TrainingFeatures, context: ek.Context
    ) -> None:
        scout = with_settings(tree, _scouting(tree.settings))
        own = new_histograms(scout, bins, features, context)
        self.tree, self._share, self._team = tree, features.share, new_team(scout, own)
        self._part = stages.Shared(
            tree=tree,
            scout=scout,
            survey=new_survey(scout),
            own=own,
            summed=own._replace(pool=aligned_zeros(own.pool.shape, np.int64)),
            tallied=np.zeros((len(scout.nodes), 3), np.int64),
            extremes=np.zeros((len(scout.nodes), 2, 2)),
        )

    def grow(self, inputs: Inputs, context: ek.Context) -> None:
        part, board = self._part, self._team.board

        def advance(stage: int, n_tallied: int = 0) -> int:
            self._team.summon(lambda it: stages.advance(part, Inputs(), board, it, 0, 0), context)
            return stages.advance(part, inputs, board, 0, stage, n_tallied)

        advance(stages.MEASURE)
        self._add_up(part.scout.totals)
        for stage in (stages.PACK, stages.REFINE):
            if advance(stage):
                self._add_up(part.own.shard_sums[0])
        n_tallied = advance(stages.PLANT)
        while n_tallied:
            self._add_up_histograms(part.tallied[:n_tallied])
            n_tallied = advance(stages.DEEPEN, n_tallied)
        advance(stages.LABEL)
        leaf_sums = self.tree.leaf_sums
        leaf_sums[0] = part.scout.leaf_sums[..., : leaf_sums.shape[2]].sum(axis=0)
        self._add_up(leaf_sums[0, :, : self.tree.progress["n_nodes"] // 2 + 1])
        advance(stages.SETTLE)
        origins = part.survey.origins[: self.tree.progress["n_nodes"]]
        self.tree.sets[: len(origins)] = part.scout.sets[origins]

    def _add_up(self, sums: ek.Array) -> None:
        sums[:] = self._share.combine(sums, np.add)

    def _add_up_histograms(self, tallied: ek.Array) -> None:
        """Only the left children's travel. A right child's is its parent's less that."""
        part, nodes, parents = self._part, tallied[:, :2], tallied[:, 2]
        lefts, rights = part.scout.drafts["histogram"][nodes.T]
        words, pool = slice(1 + part.own.job["wide"]), part.summed.pool
        own = part.own.pool[lefts, words], part.extremes[nodes]
        sums, part.extremes[nodes] = self._share.combine(own, _sums_and_extremes)
        pool[rights, words] = pool[parents, words] - sums
        pool[lefts, words] = sums  # last, as the root is its own sibling


def _sums_and_extremes(
    one: tuple[ek.Array, ek.Floats], other: tuple[ek.Array, ek.Floats]
) -> tuple[ek.Array, ek.Floats]:
    return one[0] + other[0], np.maximum(one[1], other[1])
