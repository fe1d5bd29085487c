import contextlib
import copy
import random

import pytest

import ensemblekit as ek
from ensemblekit.specs import parse_overrides, read_spec
from tests.toys import Crowd, Half, Leaf, toy_registry  # noqa: F401


def test_values_are_toml_or_bare_words():
    texts = ["4", "1e-3", ".5", "True", "None", '"none"', "sqrt", "a=b", "[1, 2]", '{type="x"}']
    values = [4, 0.001, 0.5, True, None, "none", "sqrt", "a=b", [1, 2], {"type": "x"}]
    assert [parse_overrides([f"x = {text}"])["x"] for text in texts] == values


@pytest.mark.parametrize("assignment", ["max_depth", "=4", "max_depth=", "span=[1,"])
def test_a_malformed_assignment_is_refused(assignment):
    with pytest.raises(ek.SpecError, match=r"name=value|span: line 1"):
        parse_overrides([assignment])


@pytest.mark.parametrize(
    ("overrides", "expected"),
    [
        ({"learner.shuffle": True}, {"learner": Leaf(max_depth=6, shuffle=True)}),
        ({"model.learner.max_depth": None}, {"learner": Leaf()}),
        ({"learner.patience": None}, {"learner": Leaf(max_depth=6, patience=None)}),
        ({"learner.signs.dist. km": 1}, {"learner": Leaf(max_depth=6, signs={"dist. km": 1})}),
        ({"n_estimators": None}, {"n_estimators": 100}),
        ({"others.0.max_depth": 2}, {"others": [Leaf(max_depth=2)]}),
        ({"others.0": None}, {"others": []}),
        ({"sampler.fraction": 0.5, "sampler.type": "half"}, {"sampler": Half(fraction=0.5)}),
        ({"learner.n_estimators": 2, "learner": "crowd"}, {"learner": Crowd(n_estimators=2)}),
    ],
)
def test_overrides_reach_every_setting(overrides, expected):
    table = {"type": "crowd", "n_estimators": 7, "others": ["leaf"]}
    untouched = copy.deepcopy(table)
    for source in (table, ek.load_spec(table)):
        assert ek.load_spec(source, overrides) == ek.load_spec(table | expected)
    assert table == untouched


def test_overrides_reach_the_data_table():
    assert read_spec("leaf", {"data.target": "price"}).data.target == "price"


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("learner.max_dpeth", "^model.learner.max_dpeth: unknown setting; did you mean max_depth"),
        ("max_depth", "^model.max_depth: unknown setting; did you mean learner.max_depth"),
        ("n_estimators.x", "^model.n_estimators: has no settings of its own"),
        ("others.3.x", "^model.others.3: is not in this list"),
        ("sampler.fraction", "^model.sampler.type: must name a sampler"),
        ("learner." * 100 + "x", "nested more than"),
    ],
)
@pytest.mark.parametrize("value", [1, None])
def test_an_override_that_reaches_nothing_is_refused(name, value, message):
    with pytest.raises(ek.SpecError, match=message):
        ek.load_spec("crowd", {name: value})


def test_random_overrides_build_or_are_refused():
    rng, built = random.Random(0), 0
    words = ["learner", "others", "sampler", "0", "type", "signs", "span", "max_depth", "data", ""]
    values = [None, 1, 0.5, "leaf", "crowd", [], ["leaf"], {}, {"type": []}, {1: 2}, Leaf(), Leaf]
    for trial in range(3000):
        names = [".".join(rng.choices(words, k=rng.randint(1, 3))) for _ in range(1 + trial % 2)]
        with contextlib.suppress(ek.SpecError):
            learner = ek.load_spec("crowd", {name: rng.choice(values) for name in names})
            assert ek.load_spec(learner.to_spec()) == learner
            built += 1
    assert built > 20
