"""The wheel and the example plugin are really built and installed, then used from elsewhere."""

import csv
import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest
from uv import find_uv_bin

ROOT = Path(__file__).parents[1]
PENGUINS = ROOT / "docs" / "penguins.csv"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder for each of the two distributions."""
    folders = {}
    for name, project in {"wheel": ROOT, "example": ROOT / "plugins" / "example"}.items():
        built, folders[name] = tmp_path_factory.mktemp("built"), tmp_path_factory.mktemp(name)
        uv("build", project, "--out-dir", built)  # the wheel is built from the source archive
        uv("pip", "install", "--no-deps", "--target", folders[name], *built.glob("*.whl"))
    return folders


def uv(*arguments):
    subprocess.run([find_uv_bin(), *arguments, "--quiet", "--python", sys.executable], check=True)


@pytest.fixture
def run(installed, tmp_path):
    def run(*arguments, using=("wheel",), succeeds=True):
        # -S skips the editable install's link to the checkout; the dependencies stay in reach.
        folders = [*(str(installed[name]) for name in using), sysconfig.get_path("platlib")]
        result = subprocess.run(
            [sys.executable, "-S", "-m", "ensemblekit", *arguments],
            env={**os.environ, "PYTHONPATH": os.pathsep.join(folders)},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert (result.returncode == 0) == succeeds, result.stderr
        return result.stdout if succeeds else result.stderr

    return run


def column(text, name=None):
    rows = list(csv.reader(text.splitlines()))
    return np.array([row[rows[0].index(name) if name else 0] for row in rows[1:]])


def test_the_wheel_holds_only_its_two_packages(installed):
    packages = {path.parent.name for path in installed["wheel"].glob("*/*.py")}
    assert packages == {"ensemblekit", "ensemblekit_plugins"}


def test_the_wheel_runs_the_main_job(run):
    listed = {line.split()[0] for line in run("spec").splitlines()[1:]}
    assert listed == {path.stem for path in (ROOT / "specs").glob("*.toml")}
    run("fit", PENGUINS, "--target", "species", "--spec", "random_forest", "-o", "model.ek")
    predicted = column(run("predict", "model.ek", PENGUINS))
    assert np.mean(predicted == column(PENGUINS.read_text(), "species")) > 0.95


def test_the_example_plugin_goes_through_spec_fit_save_and_load(run, tmp_path):
    both, spec = ("wheel", "example"), ROOT / "plugins" / "example" / "robust.toml"
    unweighed = re.search(r"grep -v (\S+)", spec.with_name("README.md").read_text())[1]
    lines = [line for line in PENGUINS.read_text().splitlines() if unweighed not in line]
    (tmp_path / "weighed.csv").write_text("\n".join(lines))
    assert "intervals = 8" in run("spec", spec, using=both)
    run("fit", "weighed.csv", "--target", "body_mass_g", "--spec", spec, "-o", "m.ek", using=both)
    predicted = column(run("predict", "m.ek", "weighed.csv", using=both)).astype(float)
    masses = column("\n".join(lines), "body_mass_g").astype(float)
    assert np.std(predicted - masses) < 0.45 * np.std(masses)
    assert "ensemblekit-example" in run("predict", "m.ek", "weighed.csv", succeeds=False)
