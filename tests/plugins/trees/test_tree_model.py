import attrs
import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit_plugins import Tree
from tests.plugins.trees.twins import features_of, grow

FEATURES = features_of(np.array([[1.0, 0], [1, 1], [1, 1], [1, 2], [3, 0]]), {1: 3})


@pytest.fixture
def tree():
    """Node 0 splits the number, and node 1 the category."""
    return grow(Tree(), FEATURES, ek.Labels(y=np.array([2.0, 1, 1, 1, 50])))[0]


def text_of(X, y):
    features = features_of(np.array(X)[:, None])
    return grow(Tree(), features, ek.Labels(y=np.array(y)))[0].describe(features.columns)


def test_reads_as_indented_conditions(tree):
    assert tree.describe(FEATURES.columns).splitlines() == [
        "x0 <= 2 or missing:",
        "  x1 in {l0}: 2 (weight 1)",
        "  x1 not in {l0}: 1 (weight 3)",
        "x0 > 2: 50 (weight 1)",
    ]


def test_a_split_on_being_missing_says_so():
    expected = "x0 is present: 0 (weight 2)\nx0 is missing: 1 (weight 1)"
    assert text_of([1, 2, np.nan], [0.0, 0, 1]) == expected


def test_a_tree_without_splits_shows_its_values():
    assert text_of([1.0, 1], [[0.0, 2], [1, 2]]) == "all rows: [0.5, 2] (weight 2)"


def test_a_printed_threshold_parts_the_rows_as_the_tree_does():
    milliseconds = [1_700_000_000_001.0, 1_700_000_000_002.0]
    threshold = float(text_of(milliseconds, [0.0, 1]).split()[2])
    assert milliseconds[0] <= threshold < milliseconds[1]


@pytest.mark.parametrize(
    ("field", "node", "value"),
    [
        ("column", 0, 2),
        ("column", 0, -2),
        ("column", 0, -1),
        ("column", 2, 0),
        ("child", 0, 0),
        ("child", 1, 1),
        ("child", 1, 4),
        ("child", 1, -3),
        ("child", 2, 1),
        ("child", 2, 3),
        ("child", 2, -1),
        ("category_set", 1, 1),
        ("category_set", 1, -2),
        ("missing_left", 0, 2),
        ("threshold", 0, np.nan),
    ],
)
def test_a_damaged_node_is_refused(tree, field, node, value):
    tree.validate(FEATURES.columns)
    tree.nodes[field][node] = value
    with pytest.raises(ValueError, match="damaged"):
        tree.validate(FEATURES.columns)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("nodes", lambda nodes: nodes[:0]),
        ("nodes", lambda nodes: nodes[:-1]),
        ("nodes", lambda nodes: nodes["threshold"]),
        ("nodes", lambda nodes: nodes[None]),
        ("leaf_values", lambda values: values[:-1]),
        ("leaf_values", lambda values: values[:, :0]),
        ("leaf_values", lambda values: values[:, 0]),
        ("leaf_values", lambda values: values * np.inf),
        ("leaf_values", lambda values: values.astype(np.float32)),
        ("category_sets", lambda sets: sets[:0]),
        ("category_sets", lambda sets: sets.astype(np.int64)),
        ("monotone", lambda _: np.ones(1, np.int8)),
    ],
)
def test_a_damaged_array_is_refused(tree, name, damage):
    damaged = attrs.evolve(tree, **{name: damage(getattr(tree, name))})
    with pytest.raises(ValueError, match="damaged"):
        damaged.validate(FEATURES.columns)


def test_new_leaf_values_must_match_the_leaves(tree):
    with pytest.raises(ek.PluginError, match="2 values for 3 leaves"):
        tree.with_leaf_values(np.zeros((2, 1)))
