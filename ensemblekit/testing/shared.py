"""What every kind of part promises: to survive a spec and a file, and to fit the same each time."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ensemblekit.errors import PluginError
from ensemblekit.fitting import fit
from ensemblekit.loading import load
from ensemblekit.model import Model
from ensemblekit.parts import Part
from ensemblekit.protocols import Learner
from ensemblekit.registry import registry
from ensemblekit.specs.toml import inline, parse_toml
from ensemblekit.targets import Labels
from ensemblekit.testing.examples import X


def breach(part: Part, promise: str) -> PluginError:
    return PluginError(f"{type(part).__name__} breaks its contract: {promise}")


def require(holds: object, part: Part, promise: str) -> None:
    if not holds:
        raise breach(part, promise)


@contextlib.contextmanager
def registered(part: Part) -> Iterator[None]:
    """Make the part known by name for the length of a check."""
    before = dict(registry().claims)
    try:
        for inner in part.parts():
            registry().add(type(inner))
        yield
    finally:
        registry().claims = before


def check_spec(part: object, protocol: type[Part]) -> None:
    if not isinstance(part, protocol):
        remedy = f"pass {part.__name__}()" if isinstance(part, type) else "use its own kind's check"
        raise PluginError(f"check_{protocol.kind} takes a {protocol.kind}, not {part!r}; {remedy}")
    with registered(part):
        rebuilt = Part.from_spec(parse_toml(f"part = {inline(part)}")["part"])
    require(rebuilt == part, part, "its settings must come back from a spec unchanged")


def fit_example(learner: Learner, labels: Labels, threads: int = 1) -> Model:
    roles = {"sample_weight": labels.weights, "group": labels.groups}
    return fit(learner, X, labels.y, task=labels.task, threads=threads, **roles)  # type: ignore[arg-type]


def check_model(part: Part, learner: Learner, labels: Labels) -> None:
    """`learner` is the part itself, or an ensemble that holds it."""
    model = fit_example(learner, labels)
    answers = model.raw_predict(X)
    require(np.isfinite(answers).all(), part, "a model's predictions must be finite")
    require(
        np.array_equal(answers, fit_example(learner, labels, threads=3).raw_predict(X)),
        part,
        "the same seed must give the same model on any threads; draw only from the given stream",
    )
    with registered(part), tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model.ek"))
        reloaded = load(path).raw_predict(X)
    require(np.array_equal(answers, reloaded), part, "a saved model must predict the same")
