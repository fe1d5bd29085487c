import contextlib
import random
import re

import pytest

import ensemblekit as ek
from ensemblekit.specs import DataRoles, Spec, read_spec, to_toml
from tests.toys import Crowd, Half, Leaf, toy_registry  # noqa: F401

TEXT = """\
# Vorhersage der Größe, für jede Straße
[model]
type = "crowd"
n_estimators = 1_000
sampler = { type = "half", fraction = 0.8 }
others = ["leaf", { type = "leaf", shuffle = true, patience = "none", signs = { "a.b" = -1 } }]

[data]
target = "Größe"
ignore = ["id"]
"""
OTHERS = (Leaf(), Leaf(shuffle=True, patience=None, signs={"a.b": -1}))
SPEC = Spec(
    Crowd(n_estimators=1000, sampler=Half(fraction=0.8), others=OTHERS),
    DataRoles(target="Größe", ignore=("id",)),
)


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "spec.toml").write_bytes(text.encode(encoding))
        return read_spec(tmp_path / "spec.toml")

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_spec_reads_the_same_however_it_was_saved(read, encoding, newline):
    assert read(TEXT.replace("\n", newline), encoding) == SPEC


def test_a_written_spec_reads_back(read):
    assert read(to_toml(*SPEC)) == SPEC


def test_every_kind_of_source(tmp_path):
    (path := tmp_path / "recipe").write_text('[model]\ntype = "leaf"')
    sources = [Leaf(), "leaf", {"type": "leaf"}, {"model": "leaf"}, path, str(path)]
    assert [ek.load_spec(source) for source in sources] == [Leaf()] * len(sources)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("crwod", "neither a known spec nor a file; did you mean crowd"),
        ("LEAF", "did you mean leaf"),
        ("absent.toml", "cannot read the spec absent.toml"),
        (3, "model: expected a learner"),
        (Leaf, "model: expected a learner"),
        ({}, "model.type: must name a learner; choose from crowd, leaf"),
    ],
)
def test_a_source_that_is_no_spec(source, message):
    with pytest.raises(ek.SpecError, match=message):
        ek.load_spec(source)


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        ('"crowd"', "\u201ccrowd\u201d", "line 3: .*curly quotes"),
        ('"crowd"', "crowd", "line 3: .*put text in quotes"),
        ("type = ", "type\u00a0= ", "line 3: .*special space"),
        ("type = ", "type: ", "line 3: .*equals sign"),
        ("true", "True", "line 6: .*lower case"),
        ("1_000", "1,000", "line 4: .*no commas"),
        ("1_000", "None", "line 4: .*leave the setting out"),
        ("shuffle", "shufle", "model.others.1.shufle: unknown setting; did you mean shuffle"),
        (", fraction = 0.8", "", "model.sampler.fraction: is missing"),
        ("target", "traget", "data.traget: unknown setting; did you mean target"),
        ("ignore", "task", 'data.task: expected "classification" or "regression"'),
        ("[model]", "", re.escape("type: is outside any table; put it below a [model]")),
        ("[data]", "[Data]", "Data: unknown table"),
    ],
)
def test_a_mistake_gets_its_place_and_cause(read, right, wrong, message):
    with pytest.raises(ek.SpecError, match=message):
        read(TEXT.replace(right, wrong))


PAST_A_LIMIT = {
    "too large": "#" * 2**21,
    "nested more": "a = " + "[" * 100_000,
    "nested more than": "[model" + ".learner" * 100_000 + "]",
    "nested more than 32": "[model" + ".learner" * 40 + "]",
    "too many digits": "a = " + "9" * 100_000,
}


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_limits(read, message):
    with pytest.raises(ek.SpecError, match=message):
        read(PAST_A_LIMIT[message])


def test_a_mangled_spec_builds_or_is_refused(read):
    rng, tokens = random.Random(0), re.findall(r'"[^"]*"|[\w.]+|\W', TEXT)
    odd = ["nan", "-inf", "1979-05-27", "[]", "{}", "[[model]]", "\0", "0x" + "f" * 5000, "type"]
    built = 0
    for _ in range(1000):
        mangled = list(tokens)
        for _ in range(rng.randint(1, 2)):
            mangled[rng.randrange(len(tokens))] = rng.choice(rng.choice([tokens, odd]))
        with contextlib.suppress(ek.SpecError):
            spec = read("".join(mangled))
            assert ek.load_spec(spec.learner.to_spec()) == spec.learner
            built += 1
    assert 50 < built < 950
