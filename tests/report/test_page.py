"""The page and the notebook's card, for many kinds of model and in a real browser."""

import html
import json
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from scipy import sparse
from sklearn.metrics import mean_poisson_deviance

import ensemblekit as ek
from ensemblekit.cli import main
from ensemblekit.report import sections

NAMES = ["<script>x</script>", "$x$", "面积", r"$\frac$ {{7*7}}"]
LEVELS = ["<img src=x>", "$a$", "_b"]
SMALL = {"type": "xgb", "n_estimators": 3, "learner": {"type": "tree", "max_depth": 2}}
RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 2))
Y = np.exp(X[:, 0])

# Runs in a frame around the page, whose own policy allows no script.
PROBE = """<meta charset="utf-8"><iframe src="page.html" width="1100" onload="
const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
const isOutside = (text) => {
  const box = text.getBoundingClientRect(), frame = text.closest('svg').getBoundingClientRect();
  return box.left < frame.left - 4 || box.right > frame.right + 4;
};
document.body.textContent = JSON.stringify({
  active: all('script, img, link, iframe').length,
  loaded: this.contentWindow.performance.getEntriesByType('resource').length,
  drawn: all('svg text').map((it) => it.textContent),
  cells: all('td').map((it) => it.textContent),
  cut: all('svg text').filter(isOutside).map((it) => it.textContent),
  heights: all('figure > svg').map((it) => it.getBoundingClientRect().height),
  overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
})"></iframe>"""


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A folder with a model of oddly named columns and classes, and the command's page on it."""
    folder, rng = tmp_path_factory.mktemp("odd"), np.random.default_rng(0)
    table = pl.DataFrame({name: rng.normal(size=90) for name in NAMES[:3]})
    table = table.with_columns(pl.Series(NAMES[3], rng.choice(LEVELS, 90)))
    y = np.array(LEVELS)[np.digitize(table[:, :3].sum_horizontal(), [-1, 1])]
    table.with_columns(pl.Series("<b>y", y)).write_csv(folder / "d.csv")
    ek.fit(SMALL | {"early_stopping_rounds": 2}, folder / "d.csv", "<b>y").save(folder / "m.ek")
    with pytest.raises(SystemExit) as stop:
        main(["report", f"{folder}/m.ek", f"{folder}/d.csv", "-o", f"{folder}/page.html"])
    assert not stop.value.code
    return folder


def section_keys(path):
    return set(re.findall(r'<h2 id="(\w+)"', path.read_text(encoding="utf-8")))


def test_the_page_has_every_section_and_the_models_scores(odd):
    page = (odd / "page.html").read_text(encoding="utf-8")
    assert len(section_keys(odd / "page.html")) == 8
    assert f"<b>{ek.load(odd / 'm.ek').evaluate(odd / 'd.csv')['accuracy']:.4f}</b>" in page
    assert not re.search('<script|<img|<b>y|class="caution', page)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
def test_in_a_browser_names_are_text_and_nothing_is_loaded(odd):
    (odd / "probe.html").write_text(PROBE, encoding="utf-8")
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={odd / 'profile'}", "--dump-dom"),
        *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
    ]
    command = ["chromium", *flags, (odd / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, check=True, timeout=180).stdout.decode()
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom, re.S)[1]))
    assert (seen["active"], seen["loaded"], seen["overflow"], seen["cut"]) == (0, 0, 0, [])
    assert {*NAMES, *LEVELS} <= {*seen["drawn"]} & {*seen["cells"]}
    assert len(seen["heights"]) >= 14 and min(seen["heights"]) > 100


@pytest.mark.parametrize(
    ("spec", "data", "y", "roles", "lacks"),
    [
        (SMALL, sparse.csr_array(X), np.c_[Y, -Y], {"sample_weight": np.arange(60) % 3}, set()),
        (SMALL, X, X > 0, {}, set()),
        (SMALL | {"loss": "poisson"}, X, Y, {"exposure": Y + 1}, set()),
        (SMALL | {"loss": "normal"}, X, Y, {}, set()),
        (SMALL | {"loss": "lambdarank"}, X, Y > 1, {"group": np.arange(60) // 6}, {"errors"}),
        ("linear", X, Y > 1, {}, {"learning", "tree"}),
        ("tree", X[:1], Y[:1], {}, {"learning", "importance", "dependence"}),
    ],
    ids=["outputs", "labels", "exposure", "normal", "ranking", "linear", "one row"],
)
def test_other_kinds_of_model(odd, tmp_path, monkeypatch, spec, data, y, roles, lacks):
    monkeypatch.setattr(sections, "DEPENDENCE_PLOTS", 1)
    for limit in ("CURVE_ROWS", "SHUFFLED_ROWS", "EXPLAINED_ROWS", "DEPENDENCE_ROWS"):
        monkeypatch.setattr(sections, limit, 25)
    ek.fit(spec, data, y, **roles).report(data, y, path=tmp_path / "page.html", **roles)
    assert section_keys(odd / "page.html") - section_keys(tmp_path / "page.html") == lacks


def test_claims_get_a_baseline_with_exposure_and_a_leak_is_pointed_out(tmp_path, monkeypatch):
    monkeypatch.setattr(sections, "DEPENDENCE_PLOTS", 0)
    rng = np.random.default_rng(0)
    years, table = rng.uniform(0.01, 1, 400), {name: rng.random(400) for name in "abcd"}
    claims = rng.poisson(years)
    table["paid"] = claims / years
    model = ek.fit(SMALL | {"loss": "poisson"}, table, claims, exposure=years)
    model.report(table, claims, exposure=years, path=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    expected = mean_poisson_deviance(claims, years * claims.sum() / years.sum())
    assert float(re.search(r"baseline ([\d.]+)", page)[1]) == pytest.approx(expected, abs=1e-4)
    assert '<p class="caution"><b>paid</b>' in page and "mean actual" in page


def test_an_unregistered_learner_has_a_page_without_a_spec(tmp_path):
    class Mine(ek.Learner):
        def fit(self, features, target, context):
            return ek.load_spec("linear").fit(features, target, context)

    ek.fit(Mine(), X[:, :1], Y).report(X[:, :1], Y, path=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<b>Mine</b>" in page and "As a spec" not in page


def test_a_notebook_needs_no_extra_but_the_page_does(odd, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.setitem(sys.modules, "jinja2", None)
    model = ek.load(odd / "m.ek")
    card = model._repr_html_()
    assert all(html.escape(name) in card for name in NAMES) and "<script" not in card
    assert "max_depth <b>2</b>" in card
    with pytest.raises(ek.EnsembleKitError, match='"report" extra'):
        model.report(odd / "d.csv", path=tmp_path / "page.html")
