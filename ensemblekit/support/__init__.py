"""Plumbing that knows nothing of ensembles."""
