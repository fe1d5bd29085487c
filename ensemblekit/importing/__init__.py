"""Models of other libraries. Each format is read by a plugin's `Importer`."""

import json
import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

import attrs

from ensemblekit.errors import ModelFileError
from ensemblekit.features import Column
from ensemblekit.importing.schema import ImportedSchema, column_by_value
from ensemblekit.loading import checked_model
from ensemblekit.model import Model, thread_count
from ensemblekit.parts import Part
from ensemblekit.predictors import Predictor
from ensemblekit.protocols import Learner
from ensemblekit.registry import registry

MAX_BYTES = 2**31

_HEAD_BYTES = 4096


@attrs.frozen(kw_only=True)
class Imported:
    """What a file held. `named` is false if the library knew its columns only by position.

    Classes are numbered from zero. With several targets, each is a label of two classes.
    """

    learner: Learner
    predictor: Predictor
    columns: tuple[Column, ...]
    named: bool
    n_classes: int | None
    n_targets: int
    sparse_gaps_are_missing: bool = False


class Importer(Part, ABC):
    """Reads one format. Its name is not needed: every registered importer is asked in turn."""

    kind: ClassVar[str] = "importer"
    reads: ClassVar[str]
    """The format, and how to get a file in it, for a user whose file is in none."""

    @abstractmethod
    def recognizes(self, head: str) -> bool:
        """Whether a file that starts so is in this format. It may refuse a near miss by name."""

    @abstractmethod
    def read(self, text: str) -> Imported:
        """Raise `ModelFileError` for what is not supported. Any other error means damage."""


def import_model(path: str | os.PathLike[str], *, threads: int | None = None) -> Model:
    """Read an XGBoost JSON or LightGBM text file, or any that a plugin has an importer for."""
    thread_count(threads)
    try:
        content = _content(Path(path))
        encoding = json.detect_encoding(content)
        importer = _importer_for(content[:_HEAD_BYTES].decode(encoding, "replace"))
        return _model_of(importer.read(content.decode(encoding)), threads)
    except OSError as error:
        raise ModelFileError(f"cannot import {path}: {error.strerror}") from None
    except ModelFileError as error:
        raise ModelFileError(f"cannot import {path}: {error}") from None
    except Exception as error:  # parsers, NumPy and the predictor's checks each fail their own way
        cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)
        raise ModelFileError(
            f"cannot import {path}: it is damaged ({cause[:200]}); save it again from its library"
        ) from error


def _content(path: Path) -> bytes:
    if path.stat().st_size > MAX_BYTES:
        raise ModelFileError(f"it is larger than the limit of {MAX_BYTES >> 30} GiB")
    return path.read_bytes()


def _importer_for(head: str) -> Importer:
    importers = [Importer.from_spec(name) for name in registry().names(Importer)]
    for importer in importers:
        if importer.recognizes(head):
            return importer
    formats = ", or ".join(importer.reads for importer in importers)
    raise ModelFileError(f"it is in no known format; give {formats}{registry().failures_note()}")


def _model_of(found: Imported, threads: int | None) -> Model:
    schema = ImportedSchema(
        columns=tuple(map(column_by_value, found.columns)),
        named=found.named,
        kinds={},
        spellings={},
        left_out={},
        left_out_at=(),
        roles={"y": ()},
        classes=None if found.n_classes is None else tuple(range(found.n_classes)),
        n_targets=found.n_targets,
        sparse_gaps_are_missing=found.sparse_gaps_are_missing,
    )
    width = found.n_targets if found.n_targets > 1 else found.n_classes or 1
    parts = {"learner": found.learner, "schema": schema, "predictor": found.predictor}
    return checked_model({**parts, "width": width}, threads)
