import contextlib
import io
import random
import re
import zipfile

import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit.model_file import archive, fitted_objects, load_file, save_file
from tests.model_file.repacking import members_of, repack
from tests.toys import Box, Crowd, toy_registry  # noqa: F401


@pytest.fixture
def path(tmp_path):
    box = Box(values=np.arange(4.0), codes=np.arange(3), inside=(Box(values=np.ones((1, 2))),))
    contents = {"box": box, "part": Crowd(), "column": ek.Column("a", ("x",))}
    save_file(tmp_path / "model.ek", {**contents, "flags": np.ones(2, bool), "text": np.array("a")})
    return tmp_path / "model.ek"


def edit(path, member, old, new, **options):
    members = members_of(path)
    assert old in members[member]
    repack(path, {**members, member: members[member].replace(old, new, 1)}, **options)


def test_every_truncation_is_refused(path):
    content = path.read_bytes()
    for length in range(len(content)):
        path.write_bytes(content[:length])
        with pytest.raises(ek.ModelFileError, match="damaged, or is not a model file"):
            load_file(path)


def test_a_flipped_bit_is_refused_unless_it_changes_no_content(path):
    content, expected, rng = path.read_bytes(), repr(load_file(path)), random.Random(0)
    for place in range(len(content)):
        damaged = bytearray(content)
        damaged[place] ^= 1 << rng.randrange(8)
        path.write_bytes(damaged)
        with contextlib.suppress(ek.ModelFileError):
            assert repr(load_file(path)) == expected


@pytest.mark.parametrize(
    ("member", "old", "new"), [("manifest.json", b"0.5", b"0.6"), ("1.npy", b"\x02\0", b"\x03\0")]
)
def test_an_edit_fails_the_checksum(path, member, old, new):
    edit(path, member, old, new, reseal=False)
    with pytest.raises(ek.ModelFileError, match="checksum does not match"):
        load_file(path)


def test_a_newer_format_says_so_before_anything_else(path):
    repack(path, {"manifest.json": b'{"format_version": 2}', "novel": b""}, reseal=False)
    with pytest.raises(ek.ModelFileError, match=r"newer format version 2.*upgrade"):
        load_file(path)


@pytest.mark.parametrize(
    ("member", "old", "new", "message"),
    [
        ("0.npy", b"(6,), }" + b" " * 12, b"(6000000000000,), }", "header of 0.npy"),
        ("0.npy", b"'<f8'", b"'|O' ", "header of 0.npy"),
        ("0.npy", b"'<f8'", b"'<i8'", "Box.values is annotated"),
        ("2.npy", b"\x01\x01", b"\x01\x07", "no bool"),
        ("3.npy", b"a\0\0\0", b"a\0\0\xff", "no <U1"),
        ("manifest.json", b"[0, 4]", b"[0, 400]", "damaged"),
        ("manifest.json", b"[0, 4]", b"[0, -1]", "no array has the shape"),
        ("manifest.json", b"0.5", b'"0.5"', "Box.rate is annotated"),
        ("manifest.json", b'"rate"', b'"__class__"', "Box has no field"),
        ("manifest.json", b'"$fitted": "box"', b'"$fitted": "leaf"', "a learner, not a predictor"),
        ("manifest.json", b'"$fitted": "box"', b'"$fitted": "os.system"', "damaged"),
        pytest.param("manifest.json", b"0.5", b"[" * 200 + b"]" * 200, "nested past", id="deep"),
        pytest.param("manifest.json", b"0.5", b"[" * 10**6, "damaged", id="deeper"),
    ],
)
def test_a_lie_is_refused_even_with_a_right_checksum(path, member, old, new, message):
    edit(path, member, old, new)
    with pytest.raises(ek.ModelFileError, match=message):
        load_file(path)


@pytest.mark.parametrize("limit", ["MAX_UNPACKED_BYTES", "MAX_MANIFEST_BYTES"])
def test_size_limits_hold_for_loading_and_saving(path, monkeypatch, limit):
    contents = load_file(path)
    monkeypatch.setattr(archive, limit, 50)
    with pytest.raises(ek.ModelFileError, match="past the limit"):
        load_file(path)
    with pytest.raises(ek.ModelFileError, match="past the limit"):
        save_file(path, contents)


def test_a_compression_without_a_bound_is_refused(path):
    repack(path, members_of(path), compression=zipfile.ZIP_BZIP2)
    with pytest.raises(ek.ModelFileError, match="other than deflate"):
        load_file(path)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ek.ModelFileError, match=r"absent\.ek: No such file"):
        load_file(tmp_path / "absent.ek")


def test_a_mangled_and_resealed_file_loads_well_typed_or_is_refused(path):
    rng, members, loaded = random.Random(0), members_of(path), 0
    odd = [b"null", b"[]", b"{}", b"-1", b"1e999", b"9" * 30, b"true", b'"$tuple"', b"'|V0'"]
    for _ in range(1500):
        name = rng.choice(["manifest.json", rng.choice(list(members))])
        tokens = re.findall(rb"""\"[^"]*"|'[^']*'|[\w.]+|\W""", members[name])
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([tokens, odd]))
        repack(path, {**members, name: b"".join(tokens)})
        with contextlib.suppress(ek.ModelFileError):
            for box in fitted_objects(load_file(path)):
                assert box.values.dtype == np.float64 and isinstance(box.rate, float | int)
            loaded += 1
    assert 20 < loaded < 1000


def test_numpy_reads_the_arrays(path):
    assert np.load(io.BytesIO(members_of(path)["0.npy"])).tolist() == [0, 1, 2, 3, 1, 1]


def test_a_file_of_another_kind_is_not_called_damaged(tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ek.ModelFileError, match=r"rows\.csv: it is not a model file; give"):
        ek.load(tmp_path / "rows.csv")
