"""Split search that tallies one column of one node at a time.

Its cost follows the node's rows and the columns drawn, not the number of bins. `searching` has
three short cuts: `histograms` for large nodes that search most of the columns, `previewing` for
small nodes, and `sparse` for tables that are mostly zeros.
"""

from ensemblekit_plugins.trees.growing.direct.grower import DirectGrower

__all__ = ["DirectGrower"]
