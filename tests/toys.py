"""Parts that do nothing, for testing the machinery around parts without any plugin."""

from typing import Any, Literal

import pytest

import ensemblekit as ek
from ensemblekit import registry


class Idle(ek.Learner):
    def fit(self, features, target, context):
        raise NotImplementedError


@ek.part("leaf")
class Leaf(Idle):
    """The innermost toy."""

    max_depth: int | None = ek.setting(default=None, at_least=1, doc="How deep.")
    patience: int | None = 10
    share: float | int | Literal["sqrt"] = ek.setting(default=1.0, above=0)
    shuffle: bool = False
    signs: dict[str, int] | None = ek.setting(default=None, at_least=-1, at_most=1)
    span: tuple[float, float] = (0.0, 1.0)


@ek.part("half")
class Half(ek.Sampler):
    fraction: float = ek.setting(above=0, at_most=1)

    def sample(self, labels, objective, rng):
        raise NotImplementedError


@ek.part("crowd")
class Crowd(Idle):
    n_estimators: int = 100
    learner: ek.Learner = Leaf(max_depth=6)
    sampler: ek.Sampler | None = None
    others: tuple[ek.Learner, ...] = ()


@ek.fitted("box")
class Box(ek.Fitted):
    values: ek.Floats
    codes: ek.Integers | None = None
    rate: float = 0.5
    inside: tuple[Box, ...] = ()
    notes: dict[str, Any] | None = None


@pytest.fixture(autouse=True)
def toy_registry(monkeypatch):
    """A registry of the toys alone, for each test of a module that imports this."""
    toys = registry.Registry(pending=[])
    for cls in (Leaf, Half, Crowd, Box):
        toys.add(cls)
    monkeypatch.setattr(registry, "_process_registry", lambda: toys)
    return toys
