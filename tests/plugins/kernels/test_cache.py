import runpy
import subprocess
import sys

import pytest

SCRIPT = """
from ensemblekit_plugins.kernels import kernel

@kernel
def scaled(value):
    return value * {factor}

print(scaled(21), "loaded" if scaled._cache_hits else "compiled")
"""


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ENSEMBLEKIT_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def script(tmp_path, cache):
    path = tmp_path / "tiny.py"
    path.write_text(SCRIPT.format(factor=2))
    return path


@pytest.fixture
def run(script, capsys):
    """Define the kernel afresh and call it, as a new process would."""

    def run():
        runpy.run_path(str(script), run_name="__main__")
        return capsys.readouterr().out.strip()

    return run


def entries(cache):
    return [path for path in cache.rglob("*") if path.is_file()]


def start(script):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([sys.executable, script], text=True, **pipes)


def test_processes_racing_on_a_cold_cache_leave_one_good_entry(script, cache):
    outputs = [process.communicate() for process in [start(script) for _ in range(8)]]
    assert [out.split()[0] for out, _ in outputs] == ["42"] * 8
    assert any("ensemblekit warmup" in messages for _, messages in outputs)
    assert len(entries(cache)) == 1
    assert start(script).communicate() == ("42 loaded\n", "")


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[:-100], lambda data: data[:200] + bytes(8) + data[208:]],
    ids=["empty", "cut short", "altered"],
)
def test_a_corrupt_entry_is_replaced(run, cache, damage):
    assert run() == "42 compiled"
    (entry,) = entries(cache)
    entry.write_bytes(damage(entry.read_bytes()))
    assert [run(), run()] == ["42 compiled", "42 loaded"]


def test_kernels_work_where_the_cache_cannot_be_written(run, cache):
    cache.write_text("a file in the folder's place stops even the superuser")
    assert [run(), run()] == ["42 compiled"] * 2


def test_an_edited_kernel_is_compiled_again(script):
    assert start(script).communicate()[0] == "42 compiled\n"
    script.write_text(SCRIPT.format(factor=3))
    assert start(script).communicate()[0] == "63 compiled\n"
