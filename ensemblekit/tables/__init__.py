"""From a user's table to features and labels.

`sources` sees any input as a `Table` of `Values`; `cells` reads those that are text; `dataset`
sets the columns' roles; `inference` learns a `Schema`, which encodes that table and later ones.
"""
