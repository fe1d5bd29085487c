import json
import math
import zipfile

import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.model_file import fitted_objects, load_file, save_file
from ensemblekit.registry import Entry
from tests.toys import Box, Crowd, Leaf, toy_registry  # noqa: F401

RECORD = [("feature", "u1"), ("threshold", "f8"), ("children", "i4", (2,))]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.ek"


def test_plain_values_parts_and_columns_come_back_equal(path):
    contents = {
        "plain": [None, True, 2**70, 0.1, -math.inf, "面积\ud800", (1, [2, ()])],
        "keys": [{"$array": 1}, {1: "one", (2, 3): {}}],
        "part": Crowd(learner=Leaf(patience=None, signs={"$float": 1})),
        "columns": (ek.Column("a"), ek.Column("b", ("x", "y"))),
    }
    save_file(path, {**contents, "nan": np.float32("nan")})
    loaded = load_file(path)
    assert math.isnan(loaded.pop("nan"))
    assert loaded == contents


def test_arrays_come_back_ready_for_compiled_code(path):
    arrays = [
        np.asfortranarray(np.arange(6.0).reshape(2, 3)),
        np.arange(10.0)[::-3],
        np.array(2.5),
        np.zeros((0, 4), np.float32),
        np.arange(3, dtype=">i4"),
        np.array([True, False]),
        np.array(["Adelie", "面积"]),
        np.array(["2024-01-15"], "datetime64[D]"),
        np.ones(3, RECORD),
        np.ones(3, np.dtype(RECORD, align=True)),
    ]
    save_file(path, {"arrays": arrays})
    for saved, loaded in zip(arrays, load_file(path)["arrays"], strict=True):
        np.testing.assert_array_equal(
            loaded, saved.astype(saved.dtype.newbyteorder("=")), strict=True
        )
        assert loaded.flags.carray and loaded.dtype.isalignedstruct == saved.dtype.isalignedstruct


def test_many_members_share_one_npy_and_are_visited_before_their_holder(path):
    members = tuple(Box(values=np.full(size, size / 2)) for size in range(50))
    save_file(path, {"model": Box(values=np.ones(1), inside=members)})
    *inner, outer = fitted_objects(load_file(path))
    assert outer.inside == tuple(inner)
    assert [box.values.tolist() for box in inner] == [box.values.tolist() for box in members]
    assert zipfile.ZipFile(path).namelist() == ["manifest.json", "0.npy", "sha256.txt"]


def test_equal_contents_give_equal_bytes(path):
    save_file(path, {"box": Box(values=np.ones(2))})
    assert {info.date_time[0] for info in zipfile.ZipFile(path).infolist()} == {1980}
    first = path.read_bytes()
    save_file(path, load_file(path))
    assert path.read_bytes() == first


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.array([None]), "array of object cannot be stored"),
        (np.zeros(1, [("a", "O")]), "cannot be stored"),
        ({1, 2}, r"a set cannot be stored.*@ek\.fitted"),
        (Box(values=np.ones(1, np.float32)), "Box.values is annotated .* holds float32 array"),
        (Box(values=np.ones(1), inside=[]), "Box.inside is annotated"),
        (ek.fitted("new")(type("New", (ek.Fitted,), {}))(), r"call ek\.register\(New\)"),
        (ek.fitted("box")(type("Twin", (ek.Fitted,), {}))(), "Twin is not registered"),
        (Crowd(learner=ek.part("new")(type("New", (Leaf,), {}))()), r"ek\.register\(New\)"),
    ],
)
def test_what_could_not_be_loaded_is_not_saved(path, value, message):
    with pytest.raises(ek.ModelFileError, match=message):
        save_file(path, {"value": value})
    assert not list(path.parent.iterdir())


@pytest.mark.parametrize("value", [Box(values=np.ones(1)), Leaf()])
@pytest.mark.parametrize(
    ("provider", "remedy"), [("acme-trees", "install .* acme-trees"), (None, r"call ek\.register")]
)
def test_a_missing_plugin_is_named(path, toy_registry, value, provider, remedy):  # noqa: F811
    toy_registry.claims[value.type_name] = [Entry(type(value), provider, "2.0")]
    save_file(path, {"value": value})
    versions = json.loads(zipfile.ZipFile(path).read("manifest.json"))["plugins"]
    assert versions.get("acme-trees") == (provider and "2.0")
    del toy_registry.claims[value.type_name]
    with pytest.raises(ek.ModelFileError, match=f"it needs '{value.type_name}'; {remedy}"):
        load_file(path)
