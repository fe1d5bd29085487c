import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import ensemblekit as ek

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 60)) * (RNG.random((3000, 60)) < 0.05)
SCORE = X[:, :20].sum(axis=1)


@pytest.mark.parametrize(
    ("y", "loss", "combiner"),
    [
        (SCORE, "squared", "mean"),
        (SCORE, "squared", "median"),
        (SCORE, "huber", "mean"),
        (SCORE > 0, "logistic", "vote"),
        (np.sign(SCORE).astype(str), "softmax", "mean"),
    ],
)
def test_bagged_boosters_answer_alike_alone_in_a_batch_and_sparse(y, loss, combiner):
    booster = {"type": "xgb", "n_estimators": 12, "loss": loss}
    spec = {"type": "bagging", "n_estimators": 9, "learner": booster, "combiner": combiner}
    model = ek.fit(spec, X, y, threads=3)
    committee, answers = model.predictor, model.raw_predict(X)
    each = np.stack([member.predict(model.encode(X)) for member in committee.members])
    assert_allclose(answers, committee.combiner.combine(each, committee.weights), atol=1e-12)
    assert_array_equal([model.raw_predict(row[None])[0] for row in X[:30]], answers[:30])
    model.threads = 1
    many = sparse.csr_array(np.tile(X, (7, 1)))
    assert_array_equal(model.raw_predict(many), np.tile(answers, (7, 1)))
    assert_array_equal(model.raw_predict(many[[5]]), answers[[5]])
