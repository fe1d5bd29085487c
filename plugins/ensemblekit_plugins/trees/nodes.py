"""A fitted tree's nodes, as model files hold them.

Node 0 is the root, and children come after their parent. On a numeric column a row goes left if
its value is at most `threshold`. On a category it goes the same way as a missing value unless its
level is in the node's set.
"""

import numpy as np

# Compiled into kernels.
LEAF = -1
NO_SET = -1

NODE = np.dtype(
    [
        ("threshold", "<f8"),
        ("weight", "<f8"),  # of the training rows that reach the node
        ("gain", "<f8"),  # by how much the split lowered the objective
        ("column", "<i4"),  # or LEAF
        ("child", "<i4"),  # the left child, which the right one follows; for a leaf, its number
        ("category_set", "<i4"),  # a row of the tree's bit sets, or NO_SET
        ("missing_left", "<i4"),
    ]
)
