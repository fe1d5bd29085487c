"""`ek.load`: from a model file's contents to a `Model` that is safe to predict with."""

import os
from typing import Any

from ensemblekit.errors import ModelFileError
from ensemblekit.model import Model
from ensemblekit.predictors import Predictor
from ensemblekit.protocols import Learner
from ensemblekit.tables.schema import Schema


def load(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Read a model file. It runs no code, and is checked before any of it reaches a kernel."""
    from ensemblekit.model_file import load_file

    contents = load_file(path)
    if "fingerprint" in contents:
        raise ModelFileError(f"{path} is a checkpoint; run its fit again to get the model")
    try:
        return checked_model(contents, threads)
    except Exception as error:  # each plugin's checks fail in their own way
        raise ModelFileError(
            f"cannot load {path}: it is damaged ({type(error).__name__}: {str(error)[:200]}); "
            "restore it from a copy or fit it again"
        ) from error


def checked_model(contents: dict[str, Any], threads: int | None) -> Model:
    from ensemblekit.model_file import validate

    for name, cls in {"learner": Learner, "schema": Schema, "predictor": Predictor}.items():
        if not isinstance(contents.get(name), cls):
            raise ValueError(f"it holds no {name}")
    schema, width = contents["schema"], contents.pop("width")
    validate(contents, schema.columns)
    model = Model(**contents, threads=threads)
    if schema.classes is not None and width != (
        schema.n_targets if schema.n_targets > 1 else len(schema.classes)
    ):
        raise ValueError(f"its {width} outputs do not match its classes")
    if model._predict_blank_row().shape != (1, width):
        raise ValueError(f"it does not predict {width} values a row")
    return model
