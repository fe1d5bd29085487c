"""A file meets classes that have changed since it was saved."""

import attrs
import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.model_file import load_file, save_file, values
from ensemblekit.registry import Entry
from tests.toys import Box, Crowd, Leaf, toy_registry  # noqa: F401


@ek.part("leaf")
class LaterLeaf(Leaf):
    max_depth: int | None = 3
    patience: int | None = None
    shuffle: bool = True
    pruning: float | None = 0.1
    verbose: bool = False


@ek.fitted("box")
class LaterBox(Box):
    rate: float = 0.9
    label: str = "unknown"


@pytest.fixture
def install(toy_registry):  # noqa: F811
    return lambda cls: toy_registry.claims.update({cls.type_name: [Entry(cls)]})


def test_settings_stay_as_they_were_and_new_ones_are_off(tmp_path, install):
    save_file(tmp_path / "old.ek", {"part": Crowd(learner=Leaf(), others=(Leaf(), Crowd()))})
    install(LaterLeaf)
    as_before = LaterLeaf(max_depth=None, patience=10, shuffle=False, pruning=None)
    inner = Crowd(learner=attrs.evolve(as_before, max_depth=6))
    assert load_file(tmp_path / "old.ek")["part"] == Crowd(
        learner=as_before, others=(as_before, inner)
    )


def test_a_part_that_was_saved_as_a_bare_name_stays_as_it_was(tmp_path, install):
    def sampler(default):
        body = {"__annotations__": {"size": int | None}, "size": default, "sample": None}
        install(cls := ek.part("some")(type("Some", (ek.Sampler,), body)))
        return cls

    save_file(tmp_path / "old.ek", {"part": Crowd(sampler=sampler(None)())})
    later = sampler(5)
    assert load_file(tmp_path / "old.ek")["part"].sampler == later(size=None)


def test_fields_stay_as_they_were_and_new_ones_take_their_default(tmp_path, install, monkeypatch):
    save_file(tmp_path / "old.ek", {"box": Box(values=np.ones(1)), "column": ek.Column("a")})
    install(LaterBox)
    later_column = attrs.make_class("Column", {"unit": attrs.field(default="")}, (ek.Column,))
    monkeypatch.setattr(values, "Column", later_column)
    box, column = load_file(tmp_path / "old.ek").values()
    assert (box.rate, box.label, column.name, column.unit) == (0.5, "unknown", "a", "")


@pytest.mark.parametrize(
    ("later", "earlier", "problem"),
    [
        (LaterLeaf(), Leaf, "unknown setting"),
        (LaterBox(values=np.ones(1)), Box, "no field 'label'"),
    ],
)
def test_an_earlier_release_asks_for_an_upgrade(tmp_path, install, later, earlier, problem):
    install(type(later))
    save_file(tmp_path / "new.ek", {"value": later})
    install(earlier)
    with pytest.raises(ek.ModelFileError, match=rf"{problem}.*saved with ensemblekit \d.*upgrade"):
        load_file(tmp_path / "new.ek")
