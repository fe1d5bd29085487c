"""What the plots draw, against independent answers."""

import matplotlib
import numpy as np
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from sklearn import calibration, metrics

import ensemblekit as ek
from ensemblekit.report import plots

RNG = np.random.default_rng(0)
X, WEIGHTS = RNG.normal(size=(200, 3)), RNG.integers(0, 4, 200)
AMOUNTS = X[:, 0] + RNG.normal(size=200)
CLASSES = AMOUNTS > 0
SMALL = {"type": "xgb", "n_estimators": 6, "learning_rate": 0.4}


@pytest.fixture(scope="module")
def model():
    return ek.fit(SMALL, X[::2], CLASSES[::2])


def texts(figure):
    return [text.get_text() for text in figure.axes[0].texts]


def test_confusion_heeds_weights(model):
    expected = metrics.confusion_matrix(CLASSES, model.predict(X), sample_weight=WEIGHTS)
    drawn = texts(plots.confusion(model, X, CLASSES, sample_weight=WEIGHTS))
    assert [*map(int, drawn)] == expected.ravel().tolist()


def test_confusion_merges_rare_classes():
    y = np.arange(200) % 40
    model = ek.fit({"type": "tree", "max_depth": 3}, X, y, task="classification")
    figure = plots.confusion(model, X, y)
    assert figure.axes[0].get_xticklabels()[-1].get_text() == "(others)"
    assert sum(map(int, texts(figure))) == 200


def test_calibration_and_roc(model):
    said = model.predict_proba(X)[:, 1]
    observed, predicted = calibration.calibration_curve(CLASSES, said, n_bins=10)
    line = plots.calibration(model, X, CLASSES).axes[0].lines[0]
    assert_allclose(line.get_data(), [predicted, observed])
    (name,) = plots.roc(model, X, CLASSES).axes[0].get_legend().get_texts()
    assert name.get_text() == f"True (AUC {metrics.roc_auc_score(CLASSES, said):.3f})"


def test_the_learning_curve_is_the_staged_loss(model):
    expected = [metrics.log_loss(CLASSES, stage) for stage in model.staged_predict_proba(X)]
    assert_allclose(plots.learning_curve(model, X, CLASSES).axes[0].lines[0].get_ydata(), expected)


def test_residuals_on_the_users_own_axes():
    model, ax = ek.fit(SMALL, X, AMOUNTS), Figure().add_subplot()
    before = dict(matplotlib.rcParams.copy())
    assert plots.residuals(model, X, AMOUNTS, ax=ax) is ax.figure
    assert_allclose(
        np.sort(ax.collections[0].get_offsets()[:, 1]), np.sort(AMOUNTS - model.predict(X))
    )
    assert plots.tree(model)._repr_svg_().startswith("<svg")
    assert dict(matplotlib.rcParams.copy()) == before


def test_lift_averages_each_tenth():
    model = ek.fit("linear", X, AMOUNTS)
    order = np.argsort(said := model.predict(X))
    expected = [it[order].reshape(10, -1).mean(axis=1) for it in (said, AMOUNTS)]
    assert_allclose(plots.lift(model, X, AMOUNTS).axes[0].lines[0].get_data(), expected)


def test_lift_is_in_rates_if_there_is_an_exposure():
    years, claims = 1.0 + WEIGHTS, RNG.poisson(1 + WEIGHTS)
    model = ek.fit(SMALL | {"loss": "poisson"}, X > 9, claims, exposure=years)
    drawn = plots.lift(model, X > 9, claims, exposure=years).axes[0].lines[0].get_data()
    assert_allclose(drawn, claims.sum() / years.sum(), rtol=1e-6)


def test_the_shap_summary_has_a_dot_for_every_value(model):
    explanation = model.explain(np.where(X > 1, np.nan, X))
    dots = plots.shap_summary(explanation).axes[0].collections[0].get_offsets()
    assert_allclose(np.sort(dots[:, 0]), np.sort(explanation.values, axis=None))


@pytest.mark.parametrize("name", ["area", "  a: 1 (weight 2)\nb:"])
def test_a_tree_shows_conditions_shares_and_values(name):
    model = ek.fit({"type": "tree", "max_depth": 1}, {name: [80, 120, 140]}, [200, 280, 320.5])
    left, right, root = (it.replace("\n", " ") for it in texts(plots.tree(model)))
    assert left.endswith("≤ 100 33.3% · value 200.0") and root == "all rows"
    assert right.endswith("> 100 or missing 66.7% · value 300.2")


def test_a_tree_is_cut_at_a_depth_and_speaks_of_dates_and_booleans():
    days = np.datetime64("2024-01-01") + np.arange(8) // 2 * 2
    table = {"day": days, "paid": np.arange(8) % 2 == 1}
    model = ek.fit("tree", table, np.array([0, 10, 1, 11, 100, 110, 101, 111.5]))
    drawn = [it.replace("\n", " ") for it in texts(plots.tree(model, depth=2))]
    assert len(drawn) == 7 and drawn[2].startswith("day ≤ 2024-01-04")
    assert drawn[1].startswith("paid is true") and drawn[1].endswith("25.0% · 2 leaves")


def test_a_plot_that_does_not_apply_says_so(model):
    with pytest.raises(ek.EnsembleKitError, match="try confusion"):
        plots.residuals(model, X, CLASSES)
    with pytest.raises(ek.SpecError, match="did you mean sample_weight"):
        plots.roc(model, X, CLASSES, sample_weights=WEIGHTS)
