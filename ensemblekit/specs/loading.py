"""From whatever names a spec to its learner and the roles of the data's columns."""

import os
import re
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ensemblekit.errors import EnsembleKitWarning, SpecError, suggest
from ensemblekit.parts import Part, part, refuse_deep_nesting, setting
from ensemblekit.protocols import Learner
from ensemblekit.registry import registry
from ensemblekit.specs.overrides import overridden
from ensemblekit.specs.shipped import shipped_specs
from ensemblekit.specs.toml import read_toml
from ensemblekit.support.annotations import conform
from ensemblekit.targets import Task

type Source = Learner | str | os.PathLike[str] | Mapping[str, Any]


@part()
class DataRoles(Part):
    """A spec's [data] table: what each column of the training data is for."""

    target: str | tuple[str, ...] | None = setting(default=None, doc="The column(s) to predict.")
    task: Task | None = setting(default=None, doc="Omitted: follows from the loss or the target.")
    weight: str | None = setting(default=None, doc="How much each row counts.")
    offset: str | None = setting(default=None, doc="Added to a booster's scores.")
    exposure: str | None = setting(default=None, doc="Its logarithm is the offset.")
    group: str | None = setting(default=None, doc="Rows that belong together.")
    ignore: tuple[str, ...] = setting(default=(), doc="Columns to leave out.")
    categorical: tuple[str, ...] = setting(default=(), doc="Columns to treat as categories.")


class Spec(NamedTuple):
    learner: Learner
    data: DataRoles


def load_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Learner:
    """The learner of a shipped spec's name, a spec file, or a mapping shaped like [model].

    `overrides` changes settings by dotted name, as in `{"learner.max_depth": 4}`. None removes one.
    """
    return read_spec(source, overrides).learner


def read_spec(source: Source, overrides: Mapping[str, Any] | None = None) -> Spec:
    """As `load_spec`, with the [data] table too."""
    spec, search = read_search(source, overrides)
    if search is not None:
        message = "the spec's [search] is only for tune; its [model] is used as it stands, untuned"
        warnings.warn(message, EnsembleKitWarning, stacklevel=3)
    return spec


def read_search(source: Source, overrides: Mapping[str, Any] | None = None) -> tuple[Spec, Any]:
    """A spec, and its [search] table as it was written, or None."""
    document = _document(source)
    return _built(document, _by_table(overrides or {})), document.get("search")


def _built(document: Mapping[str, Any], changes: Mapping[str, Mapping[str, Any]]) -> Spec:
    try:
        refuse_deep_nesting(document["model"])
        learner = conform(overridden(document["model"], Learner, changes["model"]), Learner)
    except SpecError as error:
        raise error.under("model") from None
    try:
        roles = conform(document.get("data", {}), dict[str, Any])
        return Spec(learner, DataRoles(**overridden(roles, DataRoles, changes["data"])))
    except SpecError as error:
        raise error.under("data") from None


def _by_table(overrides: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """A name is within [model], unless it starts with a table's name."""
    changes: dict[str, dict[str, Any]] = {"model": {}, "data": {}}
    for name, value in conform(overrides, dict[str, Any]).items():
        table, _, rest = name.partition(".")
        if rest and table in changes:
            changes[table][rest] = value
        else:
            changes["model"][name] = value
    return changes


def _document(source: Source) -> Mapping[str, Any]:
    if isinstance(source, Mapping) and "model" in source and "type" not in source:
        return _checked(source)
    if not isinstance(source, str | os.PathLike):
        return {"model": source}
    shipped = shipped_specs()
    if isinstance(source, str) and source in shipped:
        return read_toml(shipped[source])
    if source in (learners := registry().names(Learner)):
        return {"model": source}
    if (
        isinstance(source, str)
        and re.fullmatch(r"[\w -]{,99}", source)
        and not Path(source).is_file()
    ):
        known = sorted({*shipped, *learners})
        raise SpecError(f"{source!r} is neither a known spec nor a file; {suggest(source, known)}")
    return _checked(read_toml(Path(source)))


def _checked(document: Mapping[str, Any]) -> Mapping[str, Any]:
    for key, value in document.items():
        if key in ("model", "data", "search"):
            continue
        if not isinstance(value, Mapping):
            table = "data" if key in DataRoles.settings() else "model"
            raise SpecError(f"is outside any table; put it below a [{table}] line", key)
        remedy = f"a spec has [model], [data] and [search], and a part goes in [model.{key}]"
        raise SpecError(f"unknown table; {remedy}", key)
    if "model" not in document:
        raise SpecError('is missing; a spec needs a [model] table with a type, like "xgb"', "model")
    return document
