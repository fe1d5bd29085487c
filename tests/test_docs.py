"""Every page's examples run, in order, and the output that a page shows is their real output."""

import contextlib
import re
import shlex
import shutil
import sys
import types
from pathlib import Path

import pytest

from ensemblekit import cli, registry
from ensemblekit.specs import read_spec
from ensemblekit.specs.toml import parse_toml

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]

BLOCK = re.compile(
    r"^```(?P<language>\w*)\n(?P<code>.*?)^```$(?:\s*^```text\n(?P<output>.*?)^```$)?", re.M | re.S
)
COMMAND = re.compile(r"^(?:uv run )?ensemblekit (.*)", re.M)
# Lines that install, test, time or start a cluster, which no test can run.
SETTING_UP = re.compile(r"pip |pytest|uv run (?!ensemblekit)|python -m tests\.|dask |#|$")

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    """A namespace in a scratch folder. What a page registers is forgotten after it."""
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry.registry(), "claims", dict(registry.registry().claims))
    monkeypatch.setitem(sys.modules, "page", types.ModuleType("page"))
    return vars(sys.modules["page"])


def run_command(line, capsys):
    arguments = shlex.split(line, comments=True)
    with contextlib.ExitStack() as stack, pytest.raises(SystemExit) as stop:
        if ">" in arguments:
            *arguments, _, path = arguments
            file = stack.enter_context(Path(path).open("w", encoding="utf-8"))
            stack.enter_context(contextlib.redirect_stdout(file))
        cli.main(arguments)
    assert not stop.value.code, f"ensemblekit {line}: {capsys.readouterr().err}"


def run_block(language, code, notebook, capsys):
    """The block's standard output, or None for a block with nothing to run."""
    if language == "python":
        exec(code, notebook)
    elif language == "sh" and (commands := COMMAND.findall(code.replace("\\\n", " "))):
        for command in commands:
            run_command(command, capsys)
    else:
        if language == "toml" and "model" in parse_toml(code):
            # A first line such as "# forest.toml" names the file for the page's later blocks.
            name = re.match(r"# (\S+\.toml)\n", code)
            path = Path(name[1] if name else "spec.toml")
            path.write_text(code, encoding="utf-8")
            read_spec(path)
        return None
    return capsys.readouterr().out


def lines_of(text):
    return [line.rstrip() for line in text.strip("\n").splitlines()]


@each_page
def test_examples(page, notebook, capsys):
    for block in BLOCK.finditer(page.read_text(encoding="utf-8")):
        output = run_block(block["language"], block["code"], notebook, capsys)
        if block["output"] is not None and output is not None:
            assert lines_of(output) == lines_of(block["output"]), block["code"]


@each_page
def test_no_example_is_passed_over(page):
    text = page.read_text(encoding="utf-8")
    assert "```" not in BLOCK.sub("", text), "an indented block is not run"
    for block in BLOCK.finditer(text):
        assert block["language"] in ("python", "sh", "toml", ""), f"nothing runs {block[0]}"
        lines = block["code"].replace("\\\n", " ").splitlines() if block["language"] == "sh" else []
        assert [it for it in lines if not COMMAND.match(it) and not SETTING_UP.match(it)] == []
        assert block["output"] is None or block["language"] == "python" or COMMAND.search(block[0])


def links_of(page):
    """Each linked file, with the heading in it if there is one."""
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    links = re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose)
    return [((page.parent / name).resolve() if name else page, anchor) for name, anchor in links]


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text(encoding="utf-8")), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_links_lead_to_files_and_headings(page):
    for path, anchor in links_of(page):
        assert path.exists() and (not anchor or anchor in anchors_of(path)), f"{path}#{anchor}"


def test_the_readme_links_to_every_page():
    readme, *pages = PAGES
    assert {*pages} - {path for path, _ in links_of(readme)} == set()
