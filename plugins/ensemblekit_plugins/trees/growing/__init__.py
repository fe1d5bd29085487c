"""Growing one tree on binned features.

The modules here hold what every tree needs: its state, fixed-point sums, the gain, the queue of
nodes, and partitioning. Two subpackages search for splits in different ways:

- `pooled` keeps a histogram of all columns per open node. It suits boosting's small trees.
- `direct` tallies one column of one node at a time. It suits deep trees and many classes.
"""
