import numpy as np
import pytest

import ensemblekit as ek
from tests.explain.formulas import model_of

TABLE = {"size": np.arange(100.0), "city": ["a", "a", "a", "b"] * 25, "rooms": [1.0, 3.0] * 50}


@pytest.fixture(scope="module")
def model():
    return model_of(lambda size, city, rooms: size * rooms + 1000 * city, TABLE)


def test_a_number_is_tried_at_its_quantiles(model):
    found = model.partial_dependence(TABLE, "size", grid=5)
    assert found.grids[0].tolist() == [9, 29, 49, 69, 89]
    np.testing.assert_allclose(found.average, 2 * found.grids[0] + 250)
    np.testing.assert_allclose(found.individual[3], 3 * found.grids[0] + 1000)


def test_a_pair_with_a_category_and_given_values(model):
    found = model.partial_dependence(TABLE, ["city", "size"], grid={"size": [0, 5], "city": ["b"]})
    assert [grid.tolist() for grid in found.grids] == [["b"], [0, 5]]
    assert found.average.tolist() == [[1000, 1010]]
    assert model.partial_dependence(TABLE, 1).grids[0].tolist() == ["a", "b"]


def test_weights_and_the_limit_on_rows(model):
    weights = [3, 1] * 50
    assert model.partial_dependence(TABLE, "size", grid=[2], sample_weight=weights).average == 128
    assert len(model.partial_dependence(TABLE, "size", max_rows=7).individual) == 7


def test_a_column_that_is_mostly_zero_still_gets_a_curve():
    X = np.maximum(np.arange(-1000.0, 30), 0)[:, None]
    grid = model_of(lambda x: x, X).partial_dependence(X, 0).grids[0]
    assert 10 <= len(grid) <= 20 and grid[0] == 0


def test_classes_give_probabilities():
    X = np.arange(90.0)[:, None]
    for y, expected in [(X[:, 0] > 44, [0, 1]), (X[:, 0] // 30, [[1, 0, 0], [0, 0, 1]])]:
        model = ek.fit({"type": "tree"}, X, y, task="classification")
        found = model.partial_dependence(X, "x0", grid=[0, 89])
        assert (found.average.tolist(), found.scale) == (expected, "probability")


@pytest.mark.parametrize(
    ("columns", "grid", "message"),
    [
        ("sise", 5, "did you mean size"),
        (["size", "size"], 5, "two different ones"),
        ("size", 1, "grid: must be at least 2"),
        ("size", [], "has no values"),
        ("size", ["big"], "column 'size'"),
        ("city", ["c"], "has no level 'c'"),
        (["size", "rooms"], dict.fromkeys(["size", "rooms"], range(2000)), "the limit is"),
        (["size", "city"], [1], "must map each of size, city"),
    ],
)
def test_wrong_arguments_are_refused(model, columns, grid, message):
    with pytest.raises(ek.EnsembleKitError, match=message):
        model.partial_dependence(TABLE, columns, grid=grid)
