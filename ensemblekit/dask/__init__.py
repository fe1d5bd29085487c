"""Fitting, comparing, tuning and predicting on a Dask cluster, with the results of one machine.

`fitting` chooses between two ways. In one, every worker gets all the rows: `members` and
`selection` have a worker do the `leading`, and it hands out members and folds by `spreading`. In
the other, `dividing` gives each worker a run of the rows, `sharing` watches the fit from this
process, and on each worker a `sharer` exchanges sums with the others through a `relay`.

`predicting` and `batches` apply a model. The remaining modules serve all of these.
"""

# ruff: noqa: E402
from ensemblekit.support.extras import require

require("dask", "dask", "distributed")

from ensemblekit.dask.fitting import fit
from ensemblekit.dask.predicting import predict, predict_proba
from ensemblekit.dask.selection import compare, tune
from ensemblekit.dask.workers import ClusterError, check_workers

__all__ = ["ClusterError", "check_workers", "compare", "fit", "predict", "predict_proba", "tune"]
