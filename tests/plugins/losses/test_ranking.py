import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.metrics import ndcg_score

import ensemblekit as ek
from ensemblekit_plugins import XGB, LambdaRank


def naive_lambdas(y, scores, depth):
    order, gains = np.argsort(-scores, kind="stable"), 2**y - 1
    discounts = 1 / np.log2(np.arange(len(y)) + 2)
    best = np.sort(gains)[::-1][:depth] @ discounts[:depth]
    gradients, hessians, total = np.zeros(len(y)), np.zeros(len(y)), 0
    for upper, lower in itertools.combinations(range(len(y)), 2):
        worse, better = sorted(order[[upper, lower]], key=lambda row: y[row])
        if upper < depth and y[worse] < y[better]:
            lead = scores[better] - scores[worse]
            stake = (gains[better] - gains[worse]) * (discounts[upper] - discounts[lower]) / best
            pull = stake / (0.01 + abs(lead)) * expit(-lead)
            gradients[[worse, better]] += pull, -pull
            hessians[[worse, better]] += pull * expit(lead)
            total += 2 * pull
    return np.array([gradients, hessians]) * (np.log2(1 + total) / total if total else 1)


def test_lambdas_match_a_naive_twin_on_scattered_queries_without_weightless_rows():
    rng = np.random.default_rng(0)
    groups = rng.permutation(np.repeat(np.arange(5), [1, 2, 9, 40, 250]))
    y, weights = rng.integers(0, 4, len(groups)) * 1.0, 1.0 * (rng.random(len(groups)) < 0.9)
    labels = ek.Labels(y=y, groups=groups, weights=weights)
    for _ in range(2):  # the second round starts from the first one's order
        scores, found, expected = rng.normal(size=len(y)).round(1), *np.ones((2, 2, len(y)))
        LambdaRank(truncation=7).differentiate(labels, scores, *found, ek.Context())
        expected[:] = 0
        for rows in ((groups == group) & (weights > 0) for group in range(5)):
            expected[:, rows] = naive_lambdas(y[rows], scores[rows], 7)
        assert_allclose(found, expected, atol=1e-10)


def test_ndcg_matches_scikit_learn_with_ties():
    rng = np.random.default_rng(0)
    y, scores = rng.integers(0, 4, (2, 30, 12)) * 1.0
    labels = ek.Labels(y=y.T.ravel(), groups=np.tile(np.arange(30), 12))
    ours = ek.metrics.ndcg(labels, scores.T.reshape(-1, 1), at=5)
    assert ours == pytest.approx(ndcg_score(2**y - 1, scores, k=5))


def test_a_ranker_learns_the_order_within_queries_and_stops_on_ndcg():
    rng = np.random.default_rng(0)
    table = {"match": rng.random(3000), "noise": rng.random(3000), "query": np.arange(3000) % 150}
    table["grade"] = (3 * table["match"] + rng.random(3000)).astype(int)
    model = ek.fit(XGB(loss="lambdarank", early_stopping_rounds=5), table, "grade", group="query")
    assert model.evaluate(table)["ndcg@10"] > 0.9
    assert model.facts["best_round"] < 100
    with pytest.raises(ek.DataError, match="needs each row's query"):
        ek.fit(XGB(loss="lambdarank"), table, "grade")
