"""A booster on shares of the rows against the same booster on the whole table."""

import attrs
import numpy as np
import pytest

import ensemblekit as ek
from ensemblekit_plugins import XGB, GradientBoosting, ResidualBoosting, Tree
from ensemblekit_plugins.boosting import sharing
from ensemblekit_plugins.trees import settings
from tests.shares import on_shares

N_ROWS = 3300
COLUMNS = (*map(ek.Column, "abcde"), ek.Column("kind", tuple("uvwxyz")), ek.Column("flag"))


@ek.part()
class LogCosh(ek.Loss):
    def value(self, y, scores):
        return np.logaddexp(scores - y, y - scores)

    def derivatives(self, y, scores):
        return np.tanh(scores - y), 1 / np.cosh(scores - y) ** 2


def table(target, weighted=False):
    """Sorted by the target, so that a share may hold one class, one level or no weight."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(N_ROWS, 7))
    X[:, 5], X[:, 6] = rng.integers(5, size=N_ROWS), X[:, 6] > 1
    signal = X[:, 0] * X[:, 1] + np.sin(X[:, 2]) + X[:, 5] % 2 + rng.normal(0, 0.3, N_ROWS)
    X[rng.random(N_ROWS) < 0.1, 1] = np.nan
    X, signal = X[signal.argsort()], np.sort(signal)
    X[-40:, 5] = 5
    weights = rng.exponential(2, N_ROWS) * (np.arange(N_ROWS) >= 600) if weighted else None
    y, n_classes = {
        "numbers": (signal, None),
        "steps": (np.floor(X[:, 0]), None),
        "outlier": (np.append(signal[:-1], 1e9), None),
        "counts": (rng.poisson(np.exp(signal / 3)).astype(float), None),
        "outputs": (np.column_stack((signal, X[:, 3])), None),
        "two": ((signal > 1).astype(np.int32), 2),
        "three": (np.digitize(signal, [0.3, 1]).astype(np.int32), 3),
    }[target]
    return X, ek.Labels(y=y, n_classes=n_classes, weights=weights)


def fitted(learner, X, labels, rows=slice(None), share=ek.Share(), **context):  # noqa: B008
    own = attrs.evolve(labels.take(rows), share=share)
    features = ek.TrainingFeatures(X[rows], COLUMNS, own.offset, own.weights, share=share)
    return learner.fit(features, own, ek.Context(seed=3, **context))


def assert_same(ours, theirs):
    assert ours.start.tobytes() == theirs.start.tobytes()
    assert ours.facts() == theirs.facts()
    for one, other in zip(ours.members, theirs.members, strict=True):
        assert one.nodes.tolist() == other.nodes.tolist()
        assert one.category_sets.tolist() == other.category_sets.tolist()
        assert one.leaf_values.tolist() == other.leaf_values.tolist()


def assert_same_on_shares(learner, X, labels):
    whole = fitted(learner, X, labels)
    assert len(whole.members[0].nodes) > 1
    for cuts, threads in ([1536], 2), ([512, 1024, 3072], 1):

        def fit(rows, share, threads=threads):
            return fitted(learner, X, labels, rows, share, threads=threads)

        for model in on_shares(fit, N_ROWS, cuts):
            assert_same(model, whole)


def xgb(**changes):
    return XGB(**{"n_estimators": 6, "learning_rate": 0.3} | changes)


CASES = {
    "depth": (xgb(), "two"),
    "leaves": (xgb(learner=Tree(max_leaves=40)), "numbers"),
    "leaves and depth": (xgb(learner=Tree(max_leaves=20, max_depth=5), gamma=0.5), "two"),
    "stumps": (xgb(learner=Tree(max_depth=1)), "two"),
    "counted rows": (xgb(learner=Tree(max_leaves=31, min_samples_leaf=20)), "two"),
    "columns": (xgb(learner=Tree(max_leaves=31, max_features=3, colsample_bytree=0.9)), "two"),
    "columns by depth": (xgb(learner=Tree(max_depth=5, max_features=0.5)), "numbers"),
    "many bins": (xgb(learner=Tree(max_depth=4, max_bins=1000), reg_alpha=1), "numbers"),
    "monotone": (xgb(learner=Tree(max_leaves=20, monotone_constraints={"c": 1})), "two"),
    "groups": (xgb(learner=Tree(max_depth=4, interaction_constraints=[["a", "b"]])), "two"),
    "softmax": (xgb(class_weight="balanced"), "three"),
    "outputs": (xgb(), "outputs"),
    "outlier": (xgb(), "outlier"),
    "normal": (xgb(loss="normal"), "numbers"),
    "subsample": (xgb(sampler="subsample", learner=Tree(max_leaves=30)), "two"),
    "goss": (xgb(sampler="goss"), "three"),
    "mvs": (xgb(sampler="mvs", loss="tweedie"), "counts"),
    "stopping": (xgb(n_estimators=50, learning_rate=1, early_stopping_rounds=2), "three"),
    "training loss": (xgb(record_training_loss=True, loss="focal"), "two"),
    "own loss": (xgb(loss=LogCosh()), "numbers"),
    "own loss searched": (GradientBoosting(n_estimators=3, loss=LogCosh()), "numbers"),
    "first order": (GradientBoosting(n_estimators=6, sampler="subsample"), "three"),
    "first order counts": (GradientBoosting(n_estimators=6, loss="poisson"), "counts"),
    "pure nodes": (ResidualBoosting(n_estimators=3, learner=Tree(max_depth=8)), "steps"),
}


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_model_is_the_same_however_the_rows_are_divided(case, weighted):
    learner, target = CASES[case]
    learner.check_shared()
    assert_same_on_shares(learner, *table(target, weighted))


def test_a_sampler_that_draws_nothing_keeps_the_same_row():
    X, labels = table("numbers")
    learner = xgb(sampler={"type": "subsample", "fraction": 1e-9})
    for model in on_shares(lambda *it: fitted(learner, X, labels, *it), N_ROWS, [1024, 2048]):
        assert_same(model, fitted(learner, X, labels))


@pytest.mark.parametrize("target", ["three", "counts"])
def test_a_large_table_starts_from_a_sample_that_keeps_the_shares(target, monkeypatch):
    X, labels = table(target)
    exact = fitted(xgb(), X, labels).start
    monkeypatch.setattr(sharing, "SUMMARY_ROWS", 1500)
    assert sharing.summary_of(labels).n_rows < 1700
    start = fitted(xgb(), X, labels).start
    assert start == pytest.approx(exact, rel=1e-12 if labels.n_classes else 0.05)
    assert_same_on_shares(xgb(), X, labels)


@pytest.mark.parametrize("case", ["depth", "leaves", "monotone", "subsample", "pure nodes"])
def test_the_long_sums_of_a_huge_table_find_as_good_splits(case, monkeypatch):
    learner, target = CASES[case]
    X, labels = table(target, weighted=True)
    features = ek.Features(X, COLUMNS)
    usual = fitted(learner, X, labels).predict(features)
    monkeypatch.setattr(settings, "ROWS_FOR_LONG_SUMS", 0)
    long = fitted(learner, X, labels).predict(features)
    assert (
        np.median(np.abs(long - usual)) < 1e-3 and np.corrcoef(long.T[0], usual.T[0])[0, 1] > 0.99
    )
    assert_same_on_shares(learner, X, labels)


class Memory:
    """A checkpoint that keeps the state after three rounds."""

    is_due, kept = True, None

    def save(self, state):
        self.kept = state if len(state["rounds"]) == 3 else self.kept

    def load(self):
        return self.kept


@pytest.mark.parametrize("target", ["numbers", "three"])
def test_a_fit_resumes_on_other_shares(target):
    X, labels = table(target)
    labels = attrs.evolve(labels, offset=np.cos(X[:, 2 : 2 + labels.width]).squeeze())
    learner, memory = xgb(sampler="subsample", validation_fraction=0.2), Memory()
    on_shares(lambda *it: fitted(learner, X, labels, *it, checkpoint=memory), N_ROWS, [512])
    memory.is_due = False
    resumed = on_shares(
        lambda *it: fitted(learner, X, labels, *it, checkpoint=memory), N_ROWS, [2048]
    )
    assert_same(resumed[0], fitted(learner, X, labels))


@ek.part()
class WholeTableLoss(LogCosh):
    def mean(self, labels, scores):
        return float(np.median(self.value(labels.y, scores)))


@pytest.mark.parametrize(
    ("learner", "message"),
    [
        (xgb(loss="quantile"), "loss: quantile needs all rows"),
        (xgb(loss="lambdarank"), "loss: lambdarank needs"),
        (xgb(loss=WholeTableLoss()), "loss: .* needs all rows"),
        (xgb(sampler="bootstrap"), "sampler: bootstrap needs"),
        (xgb(learner="linear"), "learner: linear needs"),
        (xgb(metric="auc", early_stopping_rounds=3), "metric: auc needs"),
        (xgb(multi_strategy="multi_output_tree"), "multi_strategy"),
        (ek.Learner.from_spec("dart"), "dart needs all rows in one place"),
        (ek.load_spec("adaboost"), "adaboost needs all rows in one place"),
    ],
)
def test_what_needs_all_rows_is_refused(learner, message):
    with pytest.raises(ek.SpecError, match=message):
        learner.check_shared()


def test_trees_for_the_direct_search_are_refused():
    X, labels = table("two")
    with pytest.raises(ek.SpecError, match="over 4096 leaves; set max_leaves"):
        on_shares(lambda *it: fitted(xgb(learner=Tree()), X, labels, *it), N_ROWS, [512])
