"""Decision trees: `binning`, then `growing`, give a `TreeModel`, which `predicting` packs."""

from collections.abc import Iterable

import ensemblekit as ek
from ensemblekit_plugins.trees.learner import Tree
from ensemblekit_plugins.trees.model import TreeModel
from ensemblekit_plugins.trees.nodes import NODE

__all__ = ["NODE", "Tree", "TreeModel"]


@ek.hookimpl
def ensemblekit_parts() -> Iterable[type]:
    return [Tree, TreeModel]
