"""Arrays are checked as scikit-learn checks them. Dataframes reach ensemblekit as they are."""

import contextlib
from collections.abc import Iterator
from typing import Any

import joblib
import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import check_array, check_random_state, column_or_1d, get_tags
from sklearn.utils.multiclass import check_classification_targets, is_multilabel
from sklearn.utils.validation import validate_data

from ensemblekit.arrays import Array, Floats
from ensemblekit.errors import DataError
from ensemblekit.tables.sources import as_table, is_pandas
from ensemblekit.tables.table import Table


@contextlib.contextmanager
def as_our_errors() -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise DataError(str(error)) from None


def _is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def _matrix(X: Any) -> Any:
    cells = np.asarray(X, dtype=object) if isinstance(X, list) else X  # or text would take over
    return check_array(cells, accept_sparse=True, dtype=None, ensure_all_finite=False)


def training_table(estimator: Any, X: Any) -> Table:
    """Also sets `n_features_in_` and `feature_names_in_`."""
    with as_our_errors():
        X = X if _is_frame(X) else _matrix(X)
        validate_data(estimator, X, skip_check_array=True)
    return as_table(X)


def rows(estimator: Any, X: Any) -> Any:
    """What to predict from. A dataframe's columns are matched by name, in any order."""
    if _is_frame(X) or isinstance(X, dict):
        return X
    with as_our_errors():
        return validate_data(estimator, _matrix(X), skip_check_array=True, reset=False)


def target(estimator: Any, y: Any) -> Array:
    if y is None:
        name = type(estimator).__name__
        raise DataError(f"{name} requires y to be passed, but the target y is None")
    if is_pandas(y, "Series") and not y.hasnans:
        y = y.to_numpy()  # or nullable integers and booleans would be predicted as floats
    with as_our_errors():
        y = check_array(y, ensure_2d=False, dtype=None, input_name="y")
        if is_classifier(estimator):
            if not (get_tags(estimator).classifier_tags.multi_label and is_multilabel(y)):
                y = column_or_1d(y, warn=True)
            check_classification_targets(y)
    return np.asarray(y)


def weights(sample_weight: Any, y: Array) -> Floats | None:
    if sample_weight is None:
        return None
    with as_our_errors():
        values = np.asarray(sample_weight, dtype=np.float64)
    if values.ndim and values.shape != (len(y),):
        raise DataError(
            f"sample_weight has shape {values.shape}; give one for each of {len(y)} rows"
        )
    return np.broadcast_to(values, len(y)).copy()


def seed(random_state: Any) -> int:
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    with as_our_errors():
        return int(check_random_state(random_state).randint(2**31 - 1))


def threads(n_jobs: int | None) -> int | None:
    if n_jobs is None:
        return None
    with as_our_errors():
        return int(joblib.effective_n_jobs(n_jobs))
