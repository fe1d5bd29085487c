"""Fitting, comparing, tuning and predicting on a Dask cluster, with the results of one machine."""

# ruff: noqa: E402
from ensemblekit.support.extras import require

require("dask", "dask", "distributed")

from ensemblekit.dask.fitting import fit
from ensemblekit.dask.predicting import predict, predict_proba
from ensemblekit.dask.selection import compare, tune
from ensemblekit.dask.workers import ClusterError, check_workers

__all__ = ["ClusterError", "check_workers", "compare", "fit", "predict", "predict_proba", "tune"]
