import attrs
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import ensemblekit as ek
from ensemblekit_plugins import Tree
from ensemblekit_plugins.trees.nodes import LEAF
from tests.plugins.trees.twins import (
    assert_is_greedy,
    assert_routes_alike,
    features_of,
    few_valued,
    grow,
)

# Bounded trees are grown from pooled histograms, and unbounded ones by the direct search.
SHAPES = {"depth": {"max_depth": 5}, "leaves": {"max_leaves": 13}, "unbounded": {}}
every_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def target_of(kind, signal, rng, **given):
    hessians = rng.uniform(0.05, 2, len(signal))
    if kind in ("two classes", "five classes"):
        n_classes = 2 if kind == "two classes" else 5
        ranks = signal.argsort().argsort() * n_classes // len(signal)
        return ek.Labels(y=ranks.astype(np.int32), n_classes=n_classes, **given)
    outputs = np.column_stack([signal, *rng.normal(np.abs(signal), 1, (4, len(signal)))])
    penalty = ek.Penalty(reg_lambda=1.5)
    return {
        "numbers": ek.Labels(y=signal, **given),
        "outputs": ek.Labels(y=outputs, **given),
        "gradients": ek.Objective(gradients=signal, **given),
        "newton": ek.Objective(gradients=signal, hessians=hessians, penalty=penalty, **given),
        "newton outputs": ek.Objective(
            gradients=outputs, hessians=hessians, penalty=penalty, **given
        ),
    }[kind]


ONE_OUTPUT = ["numbers", "two classes", "gradients", "newton"]
KINDS = [*ONE_OUTPUT, "five classes", "outputs", "newton outputs"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@every_shape
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("weighting", ["none", "counts", "fractions"])
def test_every_split_is_the_best_one(shape, kind, weighting, rng):
    X, signal = few_valued(rng, 150, missing=0.1)
    counts = rng.poisson(1, len(X)).astype(float)
    weights = {"none": None, "counts": counts, "fractions": counts * rng.uniform(0.1, 3, len(X))}
    target = target_of(kind, signal, rng, weights=weights[weighting])
    assert_is_greedy(Tree(**shape), features_of(X), target)


@every_shape
@pytest.mark.parametrize("kind", ["two classes", "five classes"])
def test_entropy(shape, kind, rng):
    X, signal = few_valued(rng, missing=0.1)
    target = target_of(kind, signal, rng, weights=rng.poisson(1, len(X)).astype(float))
    assert_is_greedy(Tree(criterion="entropy", **shape), features_of(X), target)


@every_shape
@pytest.mark.parametrize("kind", ONE_OUTPUT)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_categories_are_parted_as_well_as_by_any_subset(shape, kind, missing, rng):
    X, signal = few_valued(rng, 120, 3, n_values=6, missing=missing)
    target = target_of(kind, signal, rng, weights=rng.poisson(1, len(X)).astype(float))
    assert_is_greedy(Tree(category_penalty=0, **shape), features_of(X, {0: 6, 1: 9}), target)


@every_shape
@pytest.mark.parametrize("n_outputs", [1, 3])
@pytest.mark.parametrize(
    "terms",
    [
        {},
        {"reg_lambda": 20},
        {"reg_alpha": 2},
        {"gamma": 0.7},
        {"min_child_weight": 9},
        {"reg_lambda": 2, "reg_alpha": 0.5, "gamma": 0.1, "min_child_weight": 3},
    ],
    ids=str,
)
def test_the_penalty(shape, n_outputs, terms, rng):
    X, signal = few_valued(rng, 200, missing=0.1)
    gradients = signal - 0.5 if n_outputs == 1 else rng.normal(signal, 1, (n_outputs, len(X))).T
    target = ek.Objective(
        gradients=gradients, hessians=rng.uniform(0.05, 2, len(X)), penalty=ek.Penalty(**terms)
    )
    assert len(assert_is_greedy(Tree(**shape), features_of(X), target).leaf_values) > 2


@every_shape
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("limit", [{"min_samples_leaf": 7}, {"min_samples_split": 30}], ids=str)
@pytest.mark.parametrize("counted", ["rows", "weights", "repeats"])
def test_limits_on_rows_count_repeats_and_not_hessians(shape, kind, limit, counted, rng):
    X, signal = few_valued(rng, 200, missing=0.1)
    counts = rng.poisson(1, len(X)).astype(float)
    given = {
        "rows": {},
        "weights": {"weights": counts},
        "repeats": {"weights": counts * rng.uniform(0.1, 3, len(X)), "repeats": counts},
    }[counted]
    assert_is_greedy(Tree(**limit, **shape), features_of(X), target_of(kind, signal, rng, **given))


@pytest.mark.parametrize("kind", ["numbers", "newton"])
@pytest.mark.parametrize("n_columns", [1, 2, 3, 31, 32, 33, 67])
def test_any_number_of_columns(kind, n_columns, rng):
    X, signal = few_valued(rng, 400, n_columns, missing=0.05)
    X[:, 1:2] = 4
    features = features_of(X)
    learner = Tree(max_depth=6)
    for sign in (1, -1):  # the second tree inherits the first one's memory
        assert_is_greedy(learner, features, target_of(kind, sign * signal, rng))


@pytest.mark.parametrize("kind", ["numbers", "newton"])
@pytest.mark.parametrize("n_values", [15, 16, 17, 254, 255, 256, 700])
def test_any_number_of_bins(kind, n_values, rng):
    X, signal = few_valued(rng, 900, 3, n_values, missing=0.05)
    X[:n_values, 0] = np.arange(n_values)
    learner = Tree(max_depth=3, max_bins=1000)
    assert_is_greedy(learner, features_of(X), target_of(kind, signal, rng))


@pytest.mark.parametrize("threads", [2, 7])
@pytest.mark.parametrize("n_columns", [5, 35])
def test_a_team_finds_the_best_splits(threads, n_columns, rng):
    X, signal = few_valued(rng, 120_000 // n_columns, n_columns, 4, missing=0.05)
    target = target_of("newton", signal, rng, weights=rng.poisson(1, len(X)).astype(float))
    assert_is_greedy(Tree(max_depth=3), features_of(X), target, threads)


@every_shape
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    "settings",
    [{"max_bins": 8}, {"splitter": "random"}, {"max_features": 2}, {"colsample_bytree": 0.5}],
    ids=str,
)
def test_rows_outside_the_sample_get_the_leaf_that_predict_gives(shape, kind, settings, rng):
    X, signal = few_valued(rng, 600, 6, n_values=40)
    X[:, 1] = rng.choice([-np.inf, -1, 0, 1e300, np.inf], len(X))
    X[:, 2] = rng.normal(signal)
    weights = (rng.random(len(X)) < 0.5) * 1.0
    X[(rng.random(X.shape) < 0.2) & ((weights == 0)[:, None] | (np.arange(6) > 3))] = np.nan
    features = features_of(X, {0: 40, 5: 40})
    learner = Tree(category_penalty=0, **shape, **settings)
    tree, leaves = grow(learner, features, target_of(kind, signal, rng, weights=weights))
    assert_routes_alike(tree, leaves, features)
    assert set(leaves[weights > 0]) == set(range(len(tree.leaf_values)))


@every_shape
@pytest.mark.parametrize("kind", KINDS)
def test_weights_count_as_repeats(shape, kind, rng):
    X, signal = few_valued(rng, missing=0.1)
    counts = rng.poisson(1.5, len(X))
    rows = np.repeat(np.arange(len(X)), counts)
    target = target_of(kind, signal, rng)
    fields = ("y",) if isinstance(target, ek.Labels) else ("gradients", "hessians")
    held = {name: getattr(target, name) for name in fields if getattr(target, name) is not None}
    repeated = attrs.evolve(target, **{name: array[rows] for name, array in held.items()})
    learner = Tree(min_samples_leaf=6, **shape)
    weighted, _ = grow(learner, features_of(X, repeats=counts * 1.0), target.sampled(counts))
    expected, _ = grow(learner, features_of(X[rows]), repeated)
    assert_allclose(weighted.predict(features_of(X)), expected.predict(features_of(X)), atol=1e-5)


@every_shape
@pytest.mark.parametrize("kind", ["numbers", "gradients"])
def test_a_target_of_weight_zero_has_no_effect(shape, kind, rng):
    X, signal = few_valued(rng)
    weights = (rng.random(len(X)) < 0.7) * 1.0
    sentinels = np.where(weights > 0, signal, np.finfo(float).max)
    plain, marked = (
        grow(Tree(**shape), features_of(X), target_of(kind, y, rng, weights=weights))[0]
        for y in (signal, sentinels)
    )
    assert_array_equal(plain.leaf_values, marked.leaf_values)


@pytest.mark.parametrize("case", ["rare events", "a small corner", "a huge corner"])
def test_small_gradients_beside_large_ones_keep_their_leaf_values(case, rng):
    regions = rng.integers(8, size=2_000_000)
    if case == "rare events":
        chances = np.array([0.5, 0.5, 0.5, 0.1, 1e-2, 1e-3, 1e-4, 1e-5])[regions]
        gradients = chances - (rng.random(len(regions)) < 1.5 * chances)
        hessians = chances * (1 - chances)
    else:
        sizes = [1e4] * 7 + [1] if case == "a small corner" else [1e6] + [1] * 7
        gradients, hessians = np.take(sizes, regions) * (regions - 3.3), None
    target = ek.Objective(gradients=gradients, hessians=hessians, penalty=ek.Penalty(reg_lambda=1))
    tree, leaves = grow(Tree(max_leaves=8), features_of(regions[:, None] * 1.0), target)
    steps = -np.bincount(leaves, gradients) / (np.bincount(leaves, hessians) + 1)
    assert_allclose(tree.leaf_values[:, 0], steps, rtol=1e-6)
    assert case != "a small corner" or len(steps) == 8


@every_shape
@pytest.mark.parametrize("kind", ["numbers", "gradients"])
def test_gains_add_up_to_the_fall_in_the_objective(shape, kind, rng):
    X, signal = few_valued(rng)
    features, target = features_of(X), target_of(kind, signal, rng)
    tree, leaves = grow(Tree(**shape), features, target)
    fall = len(X) * np.var(tree.leaf_values[leaves]) / 2
    assert tree.importances(X.shape[1]).sum() == pytest.approx(fall, rel=1e-5)


@every_shape
@pytest.mark.parametrize("kind", ["numbers", "two classes"])
def test_a_split_of_no_gain_opens_the_way_to_xor(shape, kind, rng):
    X = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    target = target_of(kind, np.array([0.0, 1, 1, 0]), rng)
    tree, _ = grow(Tree(**shape), features_of(X), target)
    assert_array_equal(tree.predict(features_of(X))[:, -1], [0, 1, 1, 0])


@every_shape
@pytest.mark.parametrize("kind", ONE_OUTPUT)
def test_a_node_draws_more_columns_until_one_can_be_split(shape, kind, rng):
    X, signal = few_valued(rng, n_columns=4)
    X[:, 1:] = 0
    assert_is_greedy(Tree(max_features=1, **shape), features_of(X), target_of(kind, signal, rng))


@every_shape
@pytest.mark.parametrize(("max_features", "share"), [(1, 0.25), ("sqrt", 0.5), (0.75, 0.75)])
def test_columns_are_drawn_evenly(shape, max_features, share, rng):
    X = rng.normal(size=(40, 4))
    features, target = features_of(X), target_of("two classes", X[:, 3], rng)
    learner = Tree(max_features=max_features, **shape)
    roots = [grow(learner, features, target, seed)[0].nodes["column"][0] for seed in range(400)]
    assert np.mean(np.equal(roots, 3)) == pytest.approx(share, abs=0.08)


def test_random_thresholds_are_uniform_in_value_and_not_in_rank():
    X = np.linspace(0, 1, 200)[:, None] ** 2
    features, target = features_of(X), ek.Labels(y=X[:, 0])
    learner = Tree(splitter="random", max_depth=1)
    cuts = [grow(learner, features, target, seed)[0].nodes["threshold"][0] for seed in range(500)]
    assert_allclose(np.quantile(cuts, [0.25, 0.5, 0.75]), [0.25, 0.5, 0.75], atol=0.06)


@every_shape
@pytest.mark.parametrize("kind", ONE_OUTPUT)
def test_values_missing_only_at_prediction_follow_the_heavier_child(shape, kind, rng):
    X, signal = few_valued(rng)
    target = target_of(kind, signal, rng, weights=rng.integers(1, 9, len(X)) * 1.0)
    nodes = grow(Tree(**shape), features_of(X, {0: 12}), target)[0].nodes
    splits = nodes[nodes["column"] != LEAF]
    taken = nodes["weight"][splits["child"] + 1 - splits["missing_left"]]
    assert (2 * taken >= splits["weight"]).all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("shape", [{"max_depth": 1}, {}], ids=["stump", "unbounded"])
def test_a_category_of_noise_does_not_beat_a_weak_signal(kind, shape, rng):
    X = np.column_stack([rng.integers(200, size=2000), rng.integers(2, size=2000)]) * 1.0
    target = target_of(kind, rng.normal(0.5 * X[:, 1]), rng)
    tree, _ = grow(Tree(**shape), features_of(X, {0: 200}), target)
    assert tree.nodes["column"][0] == 1


@pytest.mark.parametrize("settings", [{"max_depth": 4}, {"max_leaf_nodes": 11}], ids=str)
@pytest.mark.parametrize(
    ("kind", "criterion"),
    [
        ("numbers", "squared_error"),
        ("outputs", "squared_error"),
        ("two classes", "gini"),
        ("five classes", "gini"),
        ("five classes", "entropy"),
    ],
)
def test_agrees_with_scikit_learn_between_the_training_values(settings, kind, criterion, rng):
    X, signal = few_valued(rng, 2000, n_values=30)
    target = target_of(kind, signal, rng, weights=rng.uniform(1, 3, len(X)))
    peer = (DecisionTreeClassifier if target.n_classes else DecisionTreeRegressor)(
        criterion=criterion, min_impurity_decrease=1e-12, **settings
    ).fit(X, target.y, target.weights)
    learner = Tree(
        criterion="entropy" if criterion == "entropy" else "squared",
        max_depth=settings.get("max_depth"),
        max_leaves=settings.get("max_leaf_nodes"),
    )
    unseen = X + rng.uniform(-0.4, 0.4, X.shape)
    expected = peer.predict_proba(unseen) if target.n_classes else peer.predict(unseen)
    actual = grow(learner, features_of(X), target)[0].predict(features_of(unseen))
    assert_allclose(actual, expected.reshape(actual.shape), atol=1e-9)


@every_shape
def test_a_row_of_weight_zero_adds_to_no_nodes_weight_whatever_its_repeats(shape):
    X, weights = np.arange(10.0)[:, None], np.repeat([1.0, 0], [6, 4])
    target = ek.Objective(gradients=X[:, 0].copy(), weights=weights, repeats=np.ones(10))
    assert grow(Tree(**shape), features_of(X), target)[0].nodes["weight"][0] == 6
