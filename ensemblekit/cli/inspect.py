"""The `inspect` command."""

from typing import Annotated

import typer

from ensemblekit.cli import options
from ensemblekit.cli.console import show, show_table
from ensemblekit.errors import EnsembleKitError
from ensemblekit.loading import load
from ensemblekit.model import Model
from ensemblekit.specs import DataRoles, to_toml
from ensemblekit.support.layout import listed
from ensemblekit.tables.dataset import ROLE_NOUNS


def inspect(
    model_path: options.ModelPath,
    member: Annotated[
        int | None, typer.Option(metavar="N", help="Print this tree instead, counting from 0.")
    ] = None,
) -> None:
    """Show a model's target, features, importances and spec, or one of its trees."""
    model = load(model_path)
    if member is not None:
        show(model.describe(member))
        return
    show_table((), _summary(model))
    show()
    show_table(["feature", "type", "importance", "levels"], _features(model))
    show()
    show(to_toml(model.learner, DataRoles()).rstrip())


def _summary(model: Model) -> list[tuple[str, object]]:
    schema = model.schema
    rows: list[tuple[str, object]] = [("task", model.task)]
    for role, names in schema.roles.items():
        rows.append((ROLE_NOUNS[role], ", ".join(names) or "(given as values)"))
    if schema.classes is not None:
        rows.append(("classes", ", ".join(map(str, schema.classes))))
    rows += [("left out", f"{name}: {why}") for name, why in schema.left_out.items()]
    return rows + [fact for fact in model.facts.items() if isinstance(fact[1], int | float | str)]


def _features(model: Model) -> list[tuple[str, ...]]:
    try:
        shares = {name: f"{share:.1%}" for name, share in model.feature_importances.items()}
    except EnsembleKitError:  # a learner need not rate its columns
        shares = {}
    return [
        (it.name, model.schema.kind_of(it), shares.get(it.name, ""), listed(it.levels or ()))
        for it in model.schema.columns
    ]
