import importlib
import sys
from importlib import metadata

import pytest

import ensemblekit as ek
from ensemblekit.registry import registry
from tests.toys import Idle, Leaf, toy_registry  # noqa: F401

PLUGIN = """
import ensemblekit as ek
from tests.toys import Idle

{decorator}
@ek.part("mine")
class Mine(Idle): ...

@ek.part("other")
class Other(Idle): ...

@ek.hookimpl
def ensemblekit_parts():
    return [Mine, Other]
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution with one module, as pip would, and queue its entry point."""
    monkeypatch.syspath_prepend(tmp_path)
    pending = registry().pending

    def install(name, source):
        (tmp_path / f"{name}.py").write_text(source)
        (info := tmp_path / f"{name}-2.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 2.0\n")
        (info / "entry_points.txt").write_text(f"[ensemblekit]\n{name} = {name}\n")
        importlib.invalidate_caches()
        pending.extend(metadata.Distribution.at(info).entry_points)

    yield install
    for module in tmp_path.glob("*.py"):
        sys.modules.pop(module.stem, None)


def test_two_claims_on_a_name_are_an_error_that_names_both(install):
    install("first", PLUGIN.format(decorator=""))
    install("second", PLUGIN.format(decorator=""))
    with pytest.raises(ek.PluginError, match=r"first\.Mine \(from first 2.0\) and second\.Mine"):
        ek.load_spec("mine")
    assert ek.load_spec("leaf") == Leaf()


@pytest.mark.parametrize(
    "source",
    [
        "import a_module_that_is_absent",
        "raise SystemExit",
        "hook = 'forgotten'",
        PLUGIN.format(decorator="").replace("[Mine, Other]", "[Mine, int]"),
        PLUGIN.format(decorator="").replace("def ensemblekit_parts", "def ensemblekit_prats"),
    ],
)
def test_a_broken_plugin_is_reported_and_spares_the_others(install, source):
    install("broken", source)
    install("sound", PLUGIN.format(decorator=""))
    with pytest.warns(ek.EnsembleKitWarning, match=r"plugin broken \(broken\) failed to load"):
        assert registry().find("mine").provider == "sound 2.0"
    with pytest.raises(ek.SpecError, match=r"broken.*failed to load"):
        ek.load_spec({"type": "absent"})


@pytest.mark.parametrize("imported_first", [False, True])
def test_a_plugin_may_use_the_registry_while_it_is_imported(install, imported_first):
    install("eager", PLUGIN.format(decorator="@ek.register"))
    if imported_first:
        importlib.import_module("eager")
    assert [registry().find(name).provider for name in ("mine", "other")] == ["eager 2.0"] * 2


def test_a_notebook_cell_can_run_twice():
    for _ in range(2):

        @ek.register
        @ek.part("draft")
        class Draft(Idle): ...

    assert type(ek.load_spec("draft")) is Draft


def test_registering_a_taken_name_is_refused():
    with pytest.raises(ek.PluginError, match=r"tests\.toys\.Leaf .* and .*Rival"):
        ek.register(ek.part("leaf")(type("Rival", (Idle,), {})))
