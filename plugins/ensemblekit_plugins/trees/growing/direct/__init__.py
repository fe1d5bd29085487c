"""Split search that tallies one column of one node at a time, on one thread.

Its cost follows the node's rows and the columns drawn, not the number of bins.
"""

from ensemblekit_plugins.trees.growing.direct.grower import DirectGrower

__all__ = ["DirectGrower"]
