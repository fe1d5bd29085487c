"""Split search with a pool of histograms, on a team of threads.

Only a split's smaller child is tallied; the larger one's histogram is its parent's less that.
"""

from ensemblekit_plugins.trees.growing.pooled.grower import PooledGrower, pool_bytes
from ensemblekit_plugins.trees.growing.pooled.sharing import SharingGrower, shared_pool_bytes

__all__ = ["PooledGrower", "SharingGrower", "pool_bytes", "shared_pool_bytes"]
