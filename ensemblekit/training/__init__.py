"""What the core lends to a fit: held-out rows, line search, checkpoints, an earlier model."""
