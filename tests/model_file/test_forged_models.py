"""Real models, edited and given a right checksum, are refused or else predict without harm."""

import random
import re
from pathlib import Path

import pandas as pd
import pytest

import ensemblekit as ek
from tests.model_file.repacking import members_of, repack

PENGUINS = pd.read_csv(Path(__file__).parents[2] / "docs" / "penguins.csv").dropna(thresh=6)
MANY = pd.concat([PENGUINS] * 3)
TRIALS = 250


def forge(members, rng):
    name = rng.choice(["manifest.json", rng.choice([it for it in members if "npy" in it])])
    content = bytearray(members[name])
    if name == "manifest.json":
        value = rng.choice(list(re.finditer(rb"-?\d[\d.e-]*|true|false|null", members[name])))
        odd = [b"0", b"1", b"2", b"3", b"-1", b"2147483648", b"1e999", b"true", b"false", b"null"]
        content[value.start() : value.end()] = rng.choice(odd)
    else:
        place = rng.randrange(content.index(b"\n"), len(content))
        content[place] = rng.choice([0, 1, 2, 127, 128, 255, rng.randrange(256)])
    return {**members, name: bytes(content)}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    ("spec", "target"),
    [
        ("xgb", "species"),
        ("gbdt", "body_mass_g"),
        ("random_forest", "island"),
        ("adaboost", "year"),
    ],
)
def test_a_forged_model_is_refused_or_harmless(spec, target, tmp_path):
    learner = ek.load_spec(spec, {"n_estimators": 8, "learner.max_depth": 3})
    task = "regression" if target == "body_mass_g" else "classification"
    ek.fit(learner, PENGUINS, target, task=task).save(path := tmp_path / "model.ek")
    members, rng, refused = members_of(path), random.Random(0), 0
    for _ in range(TRIALS):
        repack(path, forge(members, rng))
        try:
            model = ek.load(path)
            assert [len(model.predict(rows)) for rows in (MANY[:5], MANY)] == [5, len(MANY)]
            assert model.describe(0) and model.feature_importances
        except ek.EnsembleKitError:
            refused += 1
    assert 0 < refused < TRIALS
