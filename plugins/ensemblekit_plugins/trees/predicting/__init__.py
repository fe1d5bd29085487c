"""Many trees packed into one predictor. The layouts are rebuilt on load and never saved."""

from ensemblekit_plugins.trees.predicting.packed import PackedTrees

__all__ = ["PackedTrees"]
