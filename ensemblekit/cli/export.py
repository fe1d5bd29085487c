"""The `export` command."""

from pathlib import Path
from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import tell
from ensemblekit.loading import load


def export(
    model_path: options.ModelPath,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")
    ],
) -> None:
    """Write a model as an ONNX graph that predicts from raw columns."""
    options.check_output(output, model_path)
    load(model_path).export_onnx(output)
    tell(f"saved {output}")
