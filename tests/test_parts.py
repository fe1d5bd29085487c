import pickle
import re

import attrs
import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.model_file import load_file, save_file
from ensemblekit.specs import to_toml
from tests.toys import Crowd, Half, Idle, Leaf, toy_registry  # noqa: F401


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_depth": 2.7}, "max_depth: expected a whole number, but got 2.7"),
        ({"max_depth": True}, "max_depth: expected a whole number"),
        ({"max_depth": "3"}, "max_depth: expected a whole number"),
        ({"max_depth": 16**5000}, "max_depth: expected a whole number"),
        ({"max_depth": 0}, "max_depth: must be at least 1, but is 0"),
        ({"shuffle": "false"}, "shuffle: expected true or false"),
        ({"shuffle": None}, "shuffle: expected true or false"),
        ({"share": float("nan")}, 'expected a finite number or a whole number or "sqrt"'),
        ({"signs": {"age": 0.5}}, "signs.age: expected a whole number"),
        ({"signs": {"age": 2}}, "signs: must be at least -1 and at most 1"),
        ({"span": [1]}, "span: expected a list of a finite number and then a finite number"),
        ({"max_dpeth": 3}, "max_dpeth: unknown setting; did you mean max_depth?"),
    ],
)
def test_python_and_specs_refuse_alike(settings, message):
    with pytest.raises(ek.SpecError, match=re.escape(message)):
        Leaf(**settings)
    with pytest.raises(ek.SpecError, match=re.escape(message)):
        ek.Learner.from_spec({"type": "leaf", **settings})


def test_values_take_the_form_of_their_annotation():
    leaf = Leaf(max_depth=np.int64(3), shuffle=np.True_, span=np.arange(2), share=1)
    assert (leaf.max_depth, leaf.shuffle, leaf.span) == (3, True, (0.0, 1.0))
    assert [type(leaf.max_depth), type(leaf.span[0]), type(leaf.share)] == [int, float, int]


def test_a_setting_of_an_inner_part_is_pointed_to():
    with pytest.raises(ek.SpecError, match=r"did you mean learner\.max_depth"):
        Crowd(max_depth=3)


def test_a_part_of_the_wrong_kind_is_refused():
    with pytest.raises(ek.SpecError, match="learner: 'half' is a sampler, not a learner"):
        Crowd(learner="half")
    with pytest.raises(ek.SpecError, match="learner: expected a learner"):
        Crowd(learner=Half(fraction=1))


def test_a_part_survives_its_spec_and_pickling():
    crowd = Crowd(sampler=Half(fraction=0.5), others=[Leaf(patience=None, signs={"a": 1}), "crowd"])
    assert ek.Learner.from_spec(crowd.to_spec()) == crowd == pickle.loads(pickle.dumps(crowd))
    assert [type(part) for part in crowd.parts()] == [Crowd, Leaf, Half, Leaf, Crowd, Leaf]


def test_nesting_is_limited_in_python_too():
    learner = Leaf()
    with pytest.raises(ek.SpecError, match="nested more than 32"):
        for _ in range(40):
            learner = Crowd(others=[learner, learner])


def test_a_spec_error_keeps_its_path_through_pickling():
    error = pickle.loads(pickle.dumps(ek.SpecError("is wrong", "a").under("b")))
    assert (str(error), error.path) == ("b.a: is wrong", "b.a")


@pytest.mark.parametrize(
    ("name", "field"), [("type", 1), ("parts", 1), ("rate", attrs.field(converter=float))]
)
def test_a_setting_that_could_not_work_is_refused_at_definition(name, field):
    with pytest.raises(ek.PluginError, match=f"Odd.{name}"):
        ek.part("odd")(type("Odd", (Idle,), {"__annotations__": {name: int}, name: field}))


def test_a_subclass_keeps_the_checks_but_not_the_name():
    deeper = ek.part()(type("Deeper", (Leaf,), {}))
    with pytest.raises(ek.SpecError, match="at least 1"):
        deeper(max_depth=0)
    with pytest.raises(ek.PluginError, match="has no name"):
        deeper().to_spec()


def test_keys_that_are_not_text_survive_a_spec_and_a_file(tmp_path):
    @ek.register
    @ek.part("keyed")
    class Keyed(Leaf):
        factors: dict[int | str, float]

    keyed = Keyed(factors={1: 2.0})
    save_file(tmp_path / "part.ek", {"part": keyed})
    assert load_file(tmp_path / "part.ek")["part"] == Keyed.from_spec(keyed.to_spec()) == keyed
    assert "1 = 2.0" in to_toml(keyed)
