"""Model files: a zip of a JSON manifest and .npy arrays. Loading one runs no code from it."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import ModelFileError, PluginError, SpecError
from ensemblekit.features import Column
from ensemblekit.model_file.archive import read_archive, write_archive
from ensemblekit.model_file.fields import stored_fields
from ensemblekit.model_file.values import Decoder, Encoder
from ensemblekit.predictors import Fitted, Nested
from ensemblekit.registry import PROJECT, own_version
from ensemblekit.support.atomic import atomic_write

__all__ = ["fitted_objects", "load_file", "save_file", "validate"]


def save_file(path: str | os.PathLike[str], contents: Mapping[str, Any]) -> None:
    """Store plain values, arrays, parts, columns and fitted objects, in lists, tuples and dicts."""
    encoder = Encoder()
    try:
        encoded = encoder.encode(dict(contents))
        manifest = {
            "plugins": {PROJECT: own_version(), **encoder.versions},
            "providers": encoder.providers,
            "contents": encoded,
        }
        with atomic_write(path) as file:
            write_archive(file, manifest, encoder.pools)
    except (ModelFileError, PluginError) as error:
        raise ModelFileError(f"cannot save {path}: {error}") from None


def load_file(path: str | os.PathLike[str]) -> dict[str, Any]:
    """What `save_file` stored. The caller must still `validate` it."""
    try:
        with Path(path).open("rb") as file:
            manifest, pools = read_archive(file)
        return _decoded(manifest, pools)
    except (ModelFileError, PluginError) as error:
        raise ModelFileError(f"cannot load {path}: {error}") from None
    except Exception as error:  # zipfile, json, numpy and plugins each fail in their own ways
        if isinstance(error, OSError) and error.filename:
            raise ModelFileError(f"cannot load {path}: {error.strerror}") from None
        raise ModelFileError(
            f"cannot load {path}: it is damaged, or is not a model file "
            f"({type(error).__name__}: {str(error)[:200]}); restore it from a copy or fit it again"
        ) from error


def _decoded(manifest: dict[str, Any], pools: list[Array]) -> dict[str, Any]:
    try:
        return {**Decoder(pools, manifest["providers"]).decode(manifest["contents"])}
    except (ModelFileError, SpecError) as error:  # such as a field or setting of a later release
        versions = " and ".join(f"{name} {it}" for name, it in manifest["plugins"].items())
        raise ModelFileError(
            f"{error} (it was saved with {versions[:200]}; upgrade any that is older here)"
        ) from None


def validate(value: Any, columns: Sequence[Column]) -> None:
    """Have every fitted object in `value` check itself against the columns that it reads."""
    for held in fitted_objects(value):
        if isinstance(held, Nested):
            validate(held.predictor, held.columns)
        else:
            held.validate(columns)


def fitted_objects(value: Any) -> Iterator[Fitted]:
    """Every fitted object in `value`. Members come before the object that holds them."""
    inner: Iterable[Any] = ()
    if isinstance(value, dict | list | tuple):
        inner = value.values() if isinstance(value, dict) else value
    elif isinstance(value, Fitted) and not isinstance(value, Nested):
        inner = [getattr(value, name) for name in stored_fields(type(value))]
    for item in inner:
        if not isinstance(item, np.ndarray):  # most are, and a generator for each is slow
            yield from fitted_objects(item)
    if isinstance(value, Fitted):
        yield value
