"""From a user's table to features and labels.

`sources` sees any input as a `Table` of `Values`, and `batches` one that comes in pieces. `cells`
reads text, and `dataset` sets the columns' roles. `inference` learns a `Schema` by `examining` the
columns, after `pooling` what several processes hold. The schema encodes that table and later ones:
at once, or by `streaming` its batches.
"""
