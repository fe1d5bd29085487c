"""Any sampler works with any loss, learner and nesting, or is refused at construction."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import ensemblekit as ek
from ensemblekit.registry import registry
from ensemblekit_plugins import Tree


def built_in(kind):
    names = registry().names(kind)
    return [name for name in names if registry().find(name).distribution == "ensemblekit"]


LOSSES = [*built_in(ek.Loss), {"type": "quantile", "alpha": [0.2, 0.8]}]
SAMPLERS = built_in(ek.Sampler)
WRAPPERS = ["calibrated", "conformal"]
BOOSTERS = ["gradient_boosting", "xgb", "dart"]

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (300, 3))
SIGNAL = X[:, 0] + np.sin(5 * X[:, 0]) + X[:, 1] * (1 + X[:, 2]) + RNG.normal(0, 0.3, 300)
SHARES = 1 / (1 + np.exp(-SIGNAL))  # which every loss for numbers can score


def fit(learner, classify=False, **options):
    is_classes = (
        learner.implied_task() or ("classification" if classify else "")
    ) == "classification"
    y, task = (SIGNAL > 0.3, "classification") if is_classes else (SHARES, "regression")
    group = np.arange(len(X)) // 10 if learner.uses("groups") else None
    return ek.fit(learner, X, y, task=task, group=group, **options)


def ensembles_of(members):
    def table(kinds, **optional):
        required = {"type": st.sampled_from(kinds), "n_estimators": st.just(2), "learner": members}
        return st.fixed_dictionaries(required, optional=optional)

    sampler, loss = st.sampled_from(SAMPLERS), st.sampled_from(LOSSES)
    return st.one_of(
        table(BOOSTERS, sampler=sampler, loss=loss, early_stopping_rounds=st.just(1)),
        table(["bagging", "residual_boosting"], sampler=sampler),
        table(["adaboost"]),
        st.fixed_dictionaries({"type": st.sampled_from(WRAPPERS), "learner": members}),
        st.fixed_dictionaries(
            {"type": st.just("combined"), "learners": st.tuples(members, members)},
            optional={"combiner": st.sampled_from(built_in(ek.Combiner))},
        ),
    )


LEAVES = st.sampled_from([Tree(max_depth=2), "linear"])
SPECS = ensembles_of(LEAVES | ensembles_of(LEAVES | ensembles_of(LEAVES)))


@pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning", "error::RuntimeWarning")
@settings(deadline=None, derandomize=True, max_examples=120, phases=[Phase.generate])
@given(spec=SPECS, classify=st.booleans(), is_weighted=st.booleans())
def test_a_composition_works_or_is_refused_at_construction(spec, classify, is_weighted):
    try:
        learner = ek.Learner.from_spec(spec)
    except ek.SpecError as refusal:
        assert "; " in refusal.problem  # a cause, and a remedy
        return
    weights = np.arange(len(X)) % 3 if is_weighted else None
    one, many = (fit(learner, classify, sample_weight=weights, threads=it) for it in (1, 3))
    assert np.isfinite(one.raw_predict(X)).all()
    assert_array_equal(one.raw_predict(X), many.raw_predict(X))


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_every_sampler_lowers_every_loss_that_suits_it(loss):
    for sampler in SAMPLERS:
        spec = {"type": "xgb", "loss": loss, "sampler": sampler, "n_estimators": 6}
        if sampler == "balanced" and ek.Loss.from_spec(loss).task == "regression":
            with pytest.raises(ek.SpecError, match="sampler: is for classification"):
                ek.Learner.from_spec(spec)
            continue
        model = fit(ek.Learner.from_spec({**spec, "record_training_loss": True}))
        first, *_, last = model.facts["training_history"]
        assert last < first, sampler


@pytest.mark.parametrize(
    ("spec", "reason"),
    [
        ({"type": "bagging", "sampler": "goss"}, "needs gradients"),
        ({"type": "xgb", "learner": {"type": "xgb", "loss": "poisson"}}, "only positive"),
        ({"type": "adaboost", "learner": {"type": "xgb", "loss": "normal"}}, "predicts mean, std"),
        ({"type": "xgb", "loss": "normal", "metric": "mae"}, "cannot judge"),
        ({"type": "xgb", "loss": "lambdarank", "metric": "rmse"}, "cannot judge"),
        (
            {"type": "conformal", "learner": {"type": "xgb", "class_weight": "balanced"}},
            "is for regression",
        ),
        (
            {
                "type": "xgb",
                "multi_strategy": "multi_output_tree",
                "learner": {"type": "tree", "monotone_constraints": {"x0": 1}},
            },
            "cannot keep monotone_constraints",
        ),
        (
            {"type": "gradient_boosting", "loss": {"type": "softmax", "hessian_factor": 1}},
            "hessian_factor: is for second-order",
        ),
        (
            {
                "type": "combined",
                "learners": ["residual_boosting"],
                "combiner": {"type": "stack", "learner": "calibrated"},
            },
            "some are for classes",
        ),
    ],
)
def test_a_refusal_gives_its_reason(spec, reason):
    with pytest.raises(ek.SpecError, match=reason):
        ek.Learner.from_spec(spec)


def around(tree, loss):
    """Each way in which leaves are refitted or members are put together."""
    boosted = {"n_estimators": 6, "learning_rate": 0.7, "loss": loss, "learner": tree}
    forest = {"type": "bagging", "n_estimators": 2, "learner": tree}
    for booster in BOOSTERS:
        yield {"type": booster, **boosted, "sampler": "goss"}
    yield {"type": "gradient_boosting", **boosted, "learner": forest}
    yield {**forest, "learner": {"type": "xgb", **boosted}, "combiner": "median"}


def sweeps(model):
    """How the predictions rise with the first column, and how they fall with the second."""
    for column, direction in enumerate([1, -1]):
        sweep = np.tile(X[:40], (60, 1, 1))
        sweep[..., column] = np.linspace(-1.1, 1.1, 60)[:, None]
        answers = model.raw_predict(sweep.reshape(-1, 3)).reshape(60, 40, -1)
        yield direction * np.diff(answers if model.classes is None else answers[..., 1], axis=0)


def assert_rises_then_falls(model):
    rises, falls = sweeps(model)  # the data goes against the second constraint
    assert min(rises.min(), falls.min()) >= 0
    assert rises.max() > 0


MONOTONE = Tree(max_depth=4, monotone_constraints={"x0": 1, "x1": -1})


@pytest.mark.parametrize("loss", [loss for loss in LOSSES if loss != "softmax"], ids=str)
def test_monotone_constraints_hold_exactly_under_every_loss(loss):
    for spec in around(MONOTONE, loss):
        assert_rises_then_falls(fit(ek.Learner.from_spec(spec)))


@pytest.mark.parametrize("ensemble", ["bagging", "adaboost", "xgb"])
@pytest.mark.parametrize("classify", [False, True])
def test_monotone_constraints_hold_exactly_in_every_ensemble(ensemble, classify):
    learner = ek.Learner.from_spec({"type": ensemble, "learner": MONOTONE, "n_estimators": 9})
    assert_rises_then_falls(fit(learner, classify))


@pytest.mark.parametrize("sign", [1, -1])
def test_monotone_constraints_survive_calibration_and_stacking_even_against_the_data(sign):
    boosted = {"type": "xgb", "learner": MONOTONE, "n_estimators": 5}
    stacked = {"type": "combined", "learners": [boosted, MONOTONE], "combiner": "stack"}
    for spec in (stacked, {"type": "calibrated", "learner": boosted}):
        model = ek.fit(spec, X, sign * X[:, 0] + X[:, 1] + SIGNAL / 9 > 0)
        assert min(np.min(changes) for changes in sweeps(model)) >= 0
    with pytest.raises(ek.SpecError, match="could undo"):
        ek.Learner.from_spec({**stacked, "combiner": {"type": "stack", "learner": "linear"}})


def test_softmax_cannot_keep_monotone_constraints():
    with pytest.raises(ek.SpecError, match="monotone_constraints: cannot hold"):
        ek.Learner.from_spec({"type": "xgb", "loss": "softmax", "learner": MONOTONE})
    with pytest.raises(ek.SpecError, match="monotone_constraints: cannot hold"):
        ek.fit({"type": "xgb", "learner": MONOTONE}, X, np.array(list("abc") * 100))


def trees_in(predictor):
    for member in predictor.inner():
        yield from trees_in(member) if member.inner() else [member]


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_no_tree_lets_separated_columns_interact(loss):
    tree = Tree(max_depth=4, interaction_constraints=[["x0", "x2"], ["x1"]])
    swapped = [X, X[::-1], *(np.where(at, X, X[::-1]) for at in ([1, 0, 1], [0, 1, 0]))]
    for spec in around(tree, loss):
        model = fit(ek.Learner.from_spec(spec))
        for member in trees_in(model.predictor):
            a, b, c, d = (member.predict(model.encode(rows)) for rows in swapped)
            assert_allclose(a + b, c + d, atol=1e-12)
