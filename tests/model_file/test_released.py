"""Files that earlier releases wrote. If one fails, mend the code: users hold files like it."""

import json
import shutil

import numpy as np
import pytest
import tomli

import ensemblekit as ek
from ensemblekit.model_file import fitted_objects
from ensemblekit.model_file.archive import FORMAT_VERSION
from ensemblekit.model_file.fields import stored_fields
from ensemblekit.model_file.values import core_classes
from ensemblekit.registry import registry
from ensemblekit.specs import shipped_specs, to_toml
from tests.model_file.release import RELEASED, answers, plain, release

MODELS = sorted(RELEASED.glob("format-*/*.ek"))
SPECS = sorted(RELEASED.glob("format-*/specs/*.toml"))
CURRENT = RELEASED / f"format-{FORMAT_VERSION}"
REMEDY = "add a recipe to tests/model_file/release.py, and run it"


def label(path):
    return path.relative_to(RELEASED).as_posix()


def as_far_as(found, recorded):
    """`found`, without the keys that a later release may have added."""
    if isinstance(found, dict) and isinstance(recorded, dict):
        return {key: as_far_as(found[key], recorded[key]) for key in recorded if key in found}
    if isinstance(found, list) and isinstance(recorded, list) and len(found) == len(recorded):
        return [*map(as_far_as, found, recorded, strict=True)]
    return found["type"] if isinstance(found, dict) and isinstance(recorded, str) else found


def storable_classes():
    entries = [registry().find(name) for name in registry().names()]
    built_in = {it.cls.type_name: it.cls for it in entries if it.distribution == "ensemblekit"}
    return {
        name: cls
        for name, cls in (built_in | dict(core_classes())).items()
        if cls.kind not in ("importer", "exporter") and name not in ("sklearn", "sklearn_model")
    }


@pytest.mark.parametrize("path", MODELS, ids=label)
def test_a_released_model_is_the_same_model(path, tmp_path):
    record = json.loads(path.with_suffix(".json").read_text())
    ek.load(path).save(tmp_path / "again.ek")
    for model in map(ek.load, (path, tmp_path / "again.ek")):
        assert as_far_as(plain(model.learner), record["spec"]) == record["spec"]
        assert as_far_as(plain(model.schema), record["schema"]) == record["schema"]
        for name, found in answers(model, record["rows"]).items():
            if found.dtype.kind == "f":
                np.testing.assert_allclose(found, record["answers"][name], rtol=1e-9, atol=1e-12)
            else:
                assert found.tolist() == record["answers"][name]


@pytest.mark.parametrize("path", SPECS, ids=label)
def test_a_released_spec_keeps_every_setting_that_it_states(path):
    stated = tomli.loads(path.read_text())
    assert as_far_as(tomli.loads(to_toml(ek.load_spec(path))), stated) == stated


def test_every_class_and_shipped_spec_is_in_a_released_file():
    seen = set()
    for model in map(ek.load, CURRENT.glob("*.ek")):
        fitted = [*fitted_objects([model.schema, model.predictor])]
        fitted += fitted_objects([it.predictor for it in fitted if isinstance(it, ek.Nested)])
        held = [model.learner, *(getattr(it, "loss", None) for it in fitted)]
        parts = [inner for part in held if part for inner in part.parts()]
        seen |= {it.type_name for it in (*fitted, *parts)}
    assert sorted(set(storable_classes()) - seen) == [], REMEDY
    assert sorted(set(shipped_specs()) - {path.stem for path in SPECS}) == [], REMEDY


def test_the_format_page_has_every_fitted_class_and_field():
    lines = (RELEASED.parents[2] / "docs" / "model-format.md").read_text("utf-8").splitlines()
    for name, cls in storable_classes().items():
        if issubclass(cls, ek.Fitted):
            row = next((line for line in lines if line.startswith(f"| `{name}` |")), "")
            if "Those of `" in row:
                base = row.split("Those of `")[1].partition("`")[0]
                row += next(line for line in lines if line.startswith(f"| `{base}` |"))
            lacking = [field for field in stored_fields(cls) if f"`{field}`" not in row]
            assert not lacking, f"describe these fields of {name} in docs/model-format.md"


def test_releasing_adds_what_is_missing_and_touches_nothing_else(tmp_path):
    folder = shutil.copytree(CURRENT, tmp_path / "copy")
    (folder / "tree.ek").write_text("as it was")
    (folder / "specs" / "xgb.toml").unlink()
    assert [path.name for path in release(folder)] == ["xgb.toml"]
    assert (folder / "tree.ek").read_text() == "as it was"
