"""Raw tables through the shipped specs and random ones, end to end."""

import contextlib
import datetime as dt
import random
from typing import Literal, get_args, get_origin

import attrs
import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ensemblekit as ek
from ensemblekit.parts import Part
from ensemblekit.registry import PROJECT, registry
from ensemblekit.specs import shipped_specs
from ensemblekit.support.annotations import alternatives, annotations_of

CELLS = [
    st.floats(),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.sampled_from(["a", "b", "7", "", "NA"]),
    st.text(max_size=3),
    st.dates(dt.date(1900, 1, 1), dt.date(2100, 1, 1)),
]
TARGETS = [st.floats(-1e12, 1e12), st.floats(0, 1), st.booleans(), st.sampled_from("abc")]


def small(spec):
    return ek.load_spec(spec, {"n_estimators": 3})


def built_in(kind):
    """Other tests register toy parts, and a developer may have plugins installed."""
    return [it for it in registry().names(kind) if registry().find(it).distribution == PROJECT]


def random_value(annotation, rng, depth):
    """Something of this type, for a setting. It may well be out of bounds."""
    kind = rng.choice(alternatives(annotation))
    if get_origin(kind) is Literal:
        return rng.choice(get_args(kind))
    if get_origin(kind) is tuple:
        return [random_value(get_args(kind)[0], rng, depth) for _ in range(rng.randint(1, 2))]
    if get_origin(kind) is dict:
        return {rng.choice(["c0", "a"]): random_value(get_args(kind)[1], rng, depth)}
    if isinstance(kind, type) and issubclass(kind, Part) and (names := built_in(kind)):
        if depth > 2 and "tree" in names:
            return "tree"
        return random_part(rng.choice(names), rng, depth + 1)
    plain = {int: [1, 2, 3, 50], float: [0, 1e-6, 0.3, 0.9, 1, 1.5, 50], bool: [True, False]}
    return rng.choice((plain | {str: ["c0", "mae", "auc"]}).get(kind, [None]))


def random_part(name, rng, depth=0):
    """A registered part's table. A drawn setting is kept if the part still builds with it."""
    cls, table = registry().find(name).cls, {"type": name}
    for key, field in cls.settings().items():
        if field.default is attrs.NOTHING:
            table[key] = random_value(annotations_of(cls)[key], rng, depth)
    for key in cls.settings():
        if key == "n_estimators":
            table[key] = 3
        elif rng.random() < (0.6 if key in ("learner", "loss", "sampler", "combiner") else 0.2):
            changed = table | {key: random_value(annotations_of(cls)[key], rng, depth)}
            with contextlib.suppress(ek.SpecError):
                cls.from_spec(changed)
                table = changed
    return table


@st.composite
def specs(draw):
    rng = random.Random(draw(st.integers(0, 2**32)))
    if rng.random() < 0.2:
        return small(rng.choice(sorted(shipped_specs())))
    return random_part(rng.choice(built_in(ek.Learner)), rng)


@st.composite
def problems(draw):
    n_rows = draw(st.integers(1, 25))

    def column(cells):
        return draw(st.lists(cells, min_size=n_rows, max_size=n_rows))

    kinds = draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))
    table = {f"c{at}": column(st.none() | cells) for at, cells in enumerate(kinds)}
    weights = column(st.sampled_from([0, 0.5, 1, 3])) if draw(st.booleans()) else None
    return table, column(draw(st.sampled_from(TARGETS))), weights


@pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning")
@settings(max_examples=300, deadline=None, derandomize=True)
@given(specs(), problems())
def test_a_fit_is_finite_and_survives_saving_or_is_refused(tmp_path_factory, spec, problem):
    table, y, weights = problem
    try:
        model = ek.fit(spec, table, y, sample_weight=weights)
    except ek.EnsembleKitError:
        return
    answers = model.raw_predict(table)
    assert np.isfinite(answers).all()
    model.save(path := tmp_path_factory.getbasetemp() / "any.ek")
    assert_array_equal(ek.load(path).raw_predict(table), answers)
    first_row = {name: column[0] for name, column in table.items()}
    assert_allclose(model.raw_predict(first_row), answers[:1], rtol=1e-12)


def test_a_sparse_matrix_and_its_dense_twin_agree():
    X = sparse.random_array((300, 8), density=0.3, format="csr", rng=0)
    dense = X.toarray()
    y = dense[:, 0] - dense[:, 1]
    expected = ek.fit(small("xgb"), dense, y).predict(dense)
    model = ek.fit(small("xgb"), X, y)
    assert_array_equal(model.predict(dense), expected)
    assert_array_equal(model.predict(X), expected)


def test_a_spreadsheets_file_gives_the_clean_files_model(tmp_path):
    clean = pl.DataFrame(
        {"size": np.arange(40) * 0.25, "town": ["Zürich", "Genève"] * 20, "y": np.arange(40) ** 0.5}
    )
    text = "Prices\r\n\r\n" + clean.write_csv(separator=";", decimal_comma=True)
    (tmp_path / "saved.csv").write_text(text, encoding="utf-16")
    model = ek.fit(small("xgb"), tmp_path / "saved.csv", "y")
    assert_array_equal(model.predict(clean), ek.fit(small("xgb"), clean, "y").predict(clean))
