"""Annotations are evaluated by inspect.signature, by cloudpickle and by the checks of settings."""

import importlib
import inspect
import pkgutil
from typing import Literal

import pytest

import ensemblekit as ek
import ensemblekit_plugins

type Side = Literal["left", "right"]
type Some[T] = T | tuple[T, ...]


def own_functions_and_classes(module):
    own = [it for it in vars(module).values() if inspect.getmodule(it) is module]
    members = [it for cls in own if inspect.isclass(cls) for it in vars(cls).values()]
    unwrapped = [getattr(it, "__func__", getattr(it, "fget", it)) for it in own + members]
    return [it for it in unwrapped if inspect.isfunction(it) or inspect.isclass(it)]


@pytest.mark.parametrize("package", [ek, ensemblekit_plugins], ids=["core", "plugins"])
def test_every_annotation_can_be_evaluated(package):
    names = [it.name for it in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    modules = [importlib.import_module(name) for name in names if not name.endswith("__main__")]
    found = [inspect.get_annotations(it) for at in modules for it in own_functions_and_classes(at)]
    assert len(found) > 500


def test_settings_may_be_annotated_with_aliases():
    @ek.part()
    class Aliased(ek.Part):
        sides: Some[Side] | None = None

    assert Aliased(sides=["left", "right"]).sides == ("left", "right")
    assert Aliased(sides="none").sides is None
    with pytest.raises(ek.SpecError, match='sides: expected "left" or "right" or a list, each'):
        Aliased(sides="up")
