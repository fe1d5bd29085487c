"""The `import` command."""

from pathlib import Path
from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import tell
from ensemblekit.importing import import_model


def import_(
    source: Annotated[Path, typer.Argument(metavar="FILE", help="XGBoost JSON or LightGBM text.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")
    ],
) -> None:
    """Turn an XGBoost or LightGBM model into a model file."""
    options.check_output(output, source)
    model = import_model(source)
    model.save(output)
    tell(f"imported {model.task} on {len(model.schema.columns)} features; saved {output}")
