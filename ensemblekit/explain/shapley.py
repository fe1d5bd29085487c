"""`Model.explain`: by the predictor's exact method if it has one, or else by sampling."""

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ensemblekit.arrays import Floats
from ensemblekit.context import Context
from ensemblekit.errors import DataError, PluginError, SpecError
from ensemblekit.explain.explanation import Explanation
from ensemblekit.explain.sampling import draw_background, sampling_explainer
from ensemblekit.explain.terms import by_output, own_cells, scale_of
from ensemblekit.features import Features
from ensemblekit.predictors import Explainer, Predictor
from ensemblekit.support.annotations import whole_number
from ensemblekit.tables.dataset import Dataset

if TYPE_CHECKING:
    from ensemblekit.model import Model

DEFAULT_SAMPLES = 32
MOST_SAMPLES = 2**16
MOST_VALUES = 2**31

_BLOCK_ROWS = 128
_BLOCK_CELLS = 2**21


def explain(
    model: "Model",
    X: Any,
    *,
    method: Literal["exact", "sampling"] | None = None,
    background: Any = None,
    samples: int | None = None,
    seed: int = 0,
    offset: Any = None,
    exposure: Any = None,
) -> Explanation:
    """Each column's Shapley value for each row: exact where the model allows, or else sampled.

    Sampling compares a row with `samples` others, drawn from `background` or made up from the
    training columns' quantiles. To give either of those is to ask for sampling.
    """
    schema, context = model.schema, model._context()
    features, given = _read(model, X, offset, exposure)
    explainer = _exact_explainer(model, method, background is not None or samples is not None)
    method, copies = "exact", 1
    if explainer is None:
        count = DEFAULT_SAMPLES if samples is None else samples
        count = whole_number("samples", count, 1, MOST_SAMPLES)
        rng = np.random.default_rng(whole_number("seed", seed, 0))
        others = draw_background(_background(model, background, features), count, rng)
        explainer = sampling_explainer(model.predictor, others, rng)
        method, copies = "sampling", 2 * count
    parts = _contributions(model, explainer, features, copies, context)
    parts, output_names = by_output(model, parts, explainer.of_scores)
    return Explanation(
        values=parts[:, :-1],
        base_values=parts[:, -1],
        data=own_cells(schema, given, features),
        feature_names=[*schema.names],
        output_names=output_names,
        scale="score" if explainer.of_scores else scale_of(schema),
        method=method,
        axes=("rows", "columns", "outputs")[: parts.ndim],
    )


def _read(model: "Model", X: Any, offset: Any, exposure: Any) -> tuple[Features, Any]:
    """The features, and the few rows or the table that they were made from."""
    schema = model.schema
    rows = model._rows.encode(X) if offset is None and exposure is None else None
    cells = None if rows is None or schema.is_numeric else model._rows.cells(X)
    if rows is not None and (cells or schema.is_numeric):
        return Features(rows, schema.columns), cells
    data = model._dataset(X, offset, exposure)
    return schema.features(data, model._context()), schema.matched(data)


def _exact_explainer(model: "Model", method: str | None, tunes_sampling: bool) -> Explainer | None:
    if method not in (None, "exact", "sampling"):
        raise SpecError(f'must be "exact", "sampling" or left out, but is {method!r}', "method")
    if method == "exact" and tunes_sampling:
        raise SpecError('"exact" takes no background or samples; leave them out', "method")
    if method == "sampling" or tunes_sampling:
        return None
    if method == "exact" and model._explainer is None:
        raise SpecError('this model has no exact one; leave it out, or use "sampling"', "method")
    return model._explainer


def _background(model: "Model", given: Any, features: Features) -> Features:
    schema = model.schema
    if given is not None:
        data = Dataset.of(given, {}, source="background")  # only its cells count, not its offset
        if not data.table.n_rows:
            raise DataError("background has 0 rows; give at least one")
        return schema.features(data, model._context())
    if schema.quantiles is not None:
        return Features(np.random.default_rng(0).permuted(schema.quantiles, axis=0), schema.columns)
    if features.n_rows < 2:
        raise DataError("this model has nothing to compare one row with; give background= rows")
    return features


def _contributions(
    model: "Model", explainer: Explainer, features: Features, copies: int, context: Context
) -> Floats:
    """Block by block. The explainer holds `copies` of each row at once."""
    n_rows, n_columns = features.values.shape
    if n_rows * n_columns > MOST_VALUES:
        raise DataError(
            f"X has {n_rows:,} rows of {n_columns:,} columns, which is more than {MOST_VALUES:,} "
            "values; explain fewer rows at a time"
        )
    if not n_rows:
        return _contributions(model, explainer, model._blank_row(), copies, context)[:0]

    def explain_block(rows: slice) -> Floats:
        parts = explainer.contributions(block := features.take(rows))
        _check(model.predictor, block, parts, explainer.of_scores)
        return parts

    size = min(_BLOCK_ROWS, max(1, _BLOCK_CELLS // (n_columns * copies)))
    return np.concatenate(context.map_rows(explain_block, n_rows, size))


def _check(predictor: Predictor, block: Features, parts: Floats, of_scores: bool) -> None:
    """A class that changes `predict` may have inherited an explainer that no longer fits it."""
    name, shape = type(predictor).__name__, (block.n_rows, len(block.columns) + 1)
    if parts.ndim != 3 or parts.shape[:2] != shape:
        raise PluginError(
            f"{name}.explainer gave shape {parts.shape}; return (rows, owners + 1, width)"
        )
    if not of_scores:
        error = np.abs(parts[:1].sum(axis=1) - predictor.predict(block.take(slice(1))))
        if error.max() > 1e-6 * np.abs(parts[0]).max():
            raise PluginError(
                f"{name}.explainer gave values that do not add up to its prediction; "
                'correct it, or use method="sampling"'
            )
