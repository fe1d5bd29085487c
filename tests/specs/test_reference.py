from pathlib import Path

import pytest

import ensemblekit as ek
from ensemblekit.specs.reference import reference_page

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"


def test_the_reference_is_current():
    remedy = "run: ensemblekit plugins --markdown ensemblekit > docs/reference.md"
    assert PAGE.read_text(encoding="utf-8") == reference_page("ensemblekit"), remedy


def test_an_unknown_distribution_is_refused():
    with pytest.raises(ek.PluginError, match="did you mean ensemblekit"):
        reference_page("ensemblkit")
