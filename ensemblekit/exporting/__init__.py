"""A model as an ONNX file. The core writes the graph's two ends, and plugins all in between."""

import os
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from ensemblekit.errors import EnsembleKitError
from ensemblekit.exporting.graph import Converters, Graph
from ensemblekit.parts import Part
from ensemblekit.registry import registry
from ensemblekit.support import extras
from ensemblekit.support.atomic import atomic_write

if TYPE_CHECKING:
    from ensemblekit.model import Model


class Exporter(Part, ABC):
    """Says how some methods are written in ONNX. Every registered exporter is asked."""

    kind: ClassVar[str] = "exporter"

    @abstractmethod
    def converters(self) -> Converters:
        """For a method such as `MyLoss.inverse_link`, a function that does the same to tensors.

        It takes the graph, the instance and then the method's arguments. It also serves every
        subclass that does not override the method.
        """


def export_onnx(model: "Model", path: str | os.PathLike[str]) -> None:
    """Write a graph that predicts from raw columns, or from one matrix if the fit was on one."""
    extras.require("onnx", "onnx")
    from ensemblekit.exporting.ends import answers_of, features_of

    if _is_model_file(Path(path)):
        raise EnsembleKitError(
            f"{path} is a model file or another archive, and would be overwritten; "
            "choose a name that ends in .onnx"
        )
    graph = Graph(_registered_converters())
    raw = graph.call(model.predictor.predict, features_of(graph, model.schema))
    contents = graph.serialized(*answers_of(graph, model, raw))
    with atomic_write(path) as file:
        file.write(contents)


def _registered_converters() -> Converters:
    exporters = (registry().find(name).cls() for name in registry().names(Exporter))
    return {method: it for exporter in exporters for method, it in exporter.converters().items()}


def _is_model_file(path: Path) -> bool:
    from ensemblekit.model_file.archive import ZIP_START

    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(ZIP_START)) == ZIP_START
