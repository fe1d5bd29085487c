"""What the built-in ensembles share. It holds no part that a spec can name."""
