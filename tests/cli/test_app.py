import os
import subprocess
import sys
import warnings
from importlib import metadata

import pytest

import ensemblekit as ek
from ensemblekit.cli import console, main, spec
from ensemblekit.registry import Entry
from tests.toys import Crowd, Leaf, toy_registry  # noqa: F401


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        return stop.value.code, *capsys.readouterr()

    return run


def test_version(run):
    assert run("--version") == (0, f"ensemblekit {metadata.version('ensemblekit')}\n", "")


def test_help_gives_each_commands_whole_summary(run):
    assert "..." not in run("--help")[1].partition("Commands:")[2]


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "ensemblekit", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "plugins" in result.stdout and "numpy" in imported
    assert not imported & {"numba", "polars", "narwhals", "chardet", "scipy", "sklearn"}


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "ensemblekit", "spec"]
    assert subprocess.run(command, stdout=writer, stderr=subprocess.PIPE).stderr == b""
    os.close(writer)


@pytest.mark.parametrize(
    ("failure", "code", "message"),
    [
        (ek.DataError("[red]\x1b[2J"), 1, "error: [red]\\x1b[2J"),
        (PermissionError(13, "Permission denied", "a.ek"), 1, "error: a.ek: Permission denied"),
        (KeyboardInterrupt(), 130, ""),
    ],
)
def test_failures_and_warnings_are_plain_lines(run, monkeypatch, failure, code, message):
    def warn_and_fail():
        warnings.warn("id is left out", ek.EnsembleKitWarning, stacklevel=1)
        raise failure

    monkeypatch.setattr(spec, "shipped_specs", warn_and_fail)
    assert run("spec") == (code, "", f"warning: id is left out\n{message}".strip() + "\n")


def test_spec_prints_a_file_that_builds_the_same_learner(run, tmp_path):
    _, text, _ = run("spec", "crowd", "--set", "learner.max_depth=4")
    (tmp_path / "spec.toml").write_text(text)
    assert "n_estimators = 100" in text
    assert ek.load_spec(tmp_path / "spec.toml") == Crowd(learner=Leaf(max_depth=4))


def test_plugins_lists_parts_and_clashes(run, toy_registry):  # noqa: F811
    toy_registry.claims["leaf"].append(Entry(Crowd, "acme", "2.0"))
    _, listing, messages = run("plugins")
    assert "sampler half ek.register fraction" in " ".join(listing.split())
    assert "acme 2.0" in listing and "'leaf' is claimed by" in messages


def test_plugins_explains_a_part(run):
    _, text, _ = run("plugins", "leaf")
    assert "The innermost toy." in text
    assert 'max_depth = "none"\n    How deep.\n    Takes a whole number, at least 1.' in text
    assert "fraction (required)" in run("plugins", "half")[1]


def test_a_table_is_aligned_and_its_text_stays_text(capsys):
    console.show_table(["name", "share"], [("面积", 1 / 3), ("[b]\n", None)])
    assert capsys.readouterr().out == "name   share\n面积   0.333333\n[b]\\n\n"


@pytest.mark.parametrize(
    ("terminal", "delay", "shown"), [("1", 0, True), ("1", 999, False), ("0", 0, False)]
)
def test_the_bar_shows_for_long_work_on_a_terminal(capsys, monkeypatch, terminal, delay, shown):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(console, "SECONDS_BEFORE_PROGRESS", delay)
    with console.progress_bar("Fitting [b]") as progress:
        progress(1, 2)
    output, messages = capsys.readouterr()
    assert not output and ("Fitting [b]" in messages if shown else not messages)
