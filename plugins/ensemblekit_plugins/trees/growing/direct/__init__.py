"""Split search that tallies one column of one node at a time.

Its cost follows the node's rows and the columns drawn, not the number of bins. Two short cuts
serve where that is still much: `histograms` for large nodes that search most of the columns, and
`sparse` for tables that are mostly zeros.
"""

from ensemblekit_plugins.trees.growing.direct.grower import DirectGrower

__all__ = ["DirectGrower"]
