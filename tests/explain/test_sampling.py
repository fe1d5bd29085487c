"""Sampled explanations, of models that offer nothing but their predictions."""

import numpy as np
import pytest

import ensemblekit as ek
from tests.explain.brute_force import shapley
from tests.explain.formulas import FormulaModel, model_of

X = np.random.default_rng(0).normal(size=(200, 4))


def by_definition(formula, row, background):
    def worth(known):
        return formula(*np.where([it in known for it in range(4)], row, background).T).mean()

    return shapley(worth, 4)[:, 0]


@pytest.mark.parametrize(
    ("formula", "samples", "tolerance"),
    [
        (lambda a, b, c, d: 2 * a + b * c, 8, 1e-12),  # pairs leave no error
        (lambda a, b, c, d: np.maximum(a, b * c), 4000, 0.02),
    ],
)
def test_values_approach_the_definition(formula, samples, tolerance):
    found = model_of(formula, X).explain(X[:3], background=X[100:108], samples=samples)
    assert (found.method, found.scale) == ("sampling", "prediction")
    for at in range(3):
        expected = by_definition(formula, X[at], X[100:108])
        np.testing.assert_allclose(found.values[at], expected[:4], atol=tolerance)
        assert found.base_values[at] == pytest.approx(expected[4])
    assert not found.values[:, 3].any()


def test_one_row_needs_only_the_saved_model(tmp_path):
    ek.fit("adaboost", X, 5 * X[:, 0] + 100).save(tmp_path / "model.ek")
    model, row = ek.load(tmp_path / "model.ek", threads=1), [[1.5, 0, 0, 0]]
    alone = model.explain(row)
    assert alone.method == "sampling"
    np.testing.assert_allclose(alone.values[0], [7.5, 0, 0, 0], atol=0.7)
    assert alone.base_values[0] + alone.values.sum() == pytest.approx(model.predict(row)[0])
    model.threads = 3
    assert np.array_equal(model.explain(np.vstack([X, row])).values[-1], alone.values[0])


def test_the_model_keeps_no_training_row_and_none_of_weight_zero():
    weights = (X[:, 0] > 0).astype(float)
    quantiles = model_of(None, X, sample_weight=weights).schema.quantiles
    assert (quantiles[:, 0] > 0).all()
    assert not (quantiles[:, None] == X).all(axis=2).any()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "exact"}, "no exact one"),
        ({"method": "tree"}, 'method: must be "exact"'),
        ({"method": "exact", "samples": 4}, "takes no background or samples"),
        ({"samples": 0}, "samples: must be at least 1"),
        ({"samples": 10**9}, "samples: must be at most"),
        ({"samples": 2.5}, "samples: "),
        ({"background": X[:0]}, "background has 0 rows"),
        ({"background": X[:, :2]}, "background has 2 columns"),
    ],
)
def test_wrong_arguments_are_refused(arguments, message):
    with pytest.raises(ek.EnsembleKitError, match=message):
        model_of(lambda a, b, c, d: a, X).explain(X, **arguments)


@pytest.mark.parametrize(("shape", "fault"), [((2, 4), "shape"), ((2, 5, 1), "values that do not")])
def test_a_plugin_with_a_wrong_explainer_is_named(monkeypatch, shape, fault):
    wrong = ek.Explainer(lambda _: np.ones(shape))
    monkeypatch.setattr(FormulaModel, "explainer", lambda *_: wrong)
    with pytest.raises(ek.PluginError, match=f"FormulaModel.explainer gave {fault}"):
        model_of(lambda a, b, c, d: a, X).explain(X[:2])
