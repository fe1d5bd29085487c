"""Specs: TOML files, or tables like them, that stand for a learner."""

from ensemblekit.specs.loading import DataRoles, Source, Spec, load_spec, read_search, read_spec
from ensemblekit.specs.overrides import parse_overrides
from ensemblekit.specs.shipped import DEFAULT_SPEC, shipped_specs
from ensemblekit.specs.toml import to_toml

__all__ = [
    "DEFAULT_SPEC",
    "DataRoles",
    "Source",
    "Spec",
    "load_spec",
    "parse_overrides",
    "read_search",
    "read_spec",
    "shipped_specs",
    "to_toml",
]
