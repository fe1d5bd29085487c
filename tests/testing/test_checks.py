"""Every built-in passes its contract check, and each check catches the mistakes it is for."""

import numpy as np
import pytest
from sklearn.linear_model import Ridge

import ensemblekit as ek
from ensemblekit import testing
from ensemblekit.registry import registry
from ensemblekit_plugins import Mean, Sklearn, Squared, Tree
from plugins.example import ensemblekit_example as example

KINDS = (ek.Loss, ek.Sampler, ek.Combiner, ek.Learner)
# One cannot be saved, and the other cannot fit.
APART = ("sklearn", "imported")
BUILT_IN = sorted(
    name
    for name, (entry, *_) in registry().claims.items()
    if entry.distribution == "ensemblekit" and issubclass(entry.cls, KINDS) and name not in APART
)
SMALL = {"type": "xgb", "n_estimators": 3}
REQUIRED = {"members": ["auto"], "learner": SMALL, "learners": [SMALL, "tree"]}


def check(part):
    getattr(testing, f"check_{part.kind}")(part)


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_keeps_its_contract(name):
    cls = registry().find(name).cls
    missing = [
        key
        for key in REQUIRED
        if key in cls.settings() and cls.kind == "learner" and not cls.default_of(key)
    ]
    fewer = {"n_estimators": 3} if "n_estimators" in cls.settings() else {}
    check(cls(**{key: REQUIRED[key] for key in missing}, **fewer))


def test_a_scikit_learn_member_keeps_all_of_it_but_being_saved():
    with pytest.raises(ek.ModelFileError):
        check(Sklearn(estimator=Ridge()))


def test_so_do_several_quantiles_and_the_example_plugin(monkeypatch):
    check(ek.Loss.from_spec({"type": "quantile", "alpha": [0.2, 0.8]}))
    monkeypatch.setattr(registry(), "claims", dict(registry().claims))
    ek.register(example.Rule)
    for cls in example.ensemblekit_parts()[:-1]:
        check(cls())


def broken(base, **methods):
    return ek.part("test_broken")(type("Broken", (base,), methods))()


def unweighted(self, features, target, context):
    return Tree().fit(features, ek.Labels(y=target.y, n_classes=target.n_classes), context)


def needs_weights(self, features, target, context):
    return Tree().fit(features, target.sampled(target.weights > 0), context)


def needs_labels(self, features, target, context):
    return Tree().fit(features, target.take(slice(None)), context)


def needs_every_cell(self, features, target, context):
    np.asarray_chkfinite(features.matrix)
    return Tree().fit(features, target, context)


@pytest.mark.parametrize(
    ("base", "methods", "complaint"),
    [
        (Squared, {"derivatives": lambda _, y, s: (2 * (s - y), 2.0)}, "its gradient is"),
        (Squared, {"derivatives": lambda _, y, s: (s - y, 2.0)}, "hessian is 2 where .* give 1"),
        (Squared, {"derivatives": lambda _, y, s: (np.subtract(s, y, s), 1.0)}, "not change"),
        (Squared, {"derivatives": lambda _, y, s: ((s - y) / len(y), 1.0)}, "other rows"),
        (Squared, {"value": lambda _, y, s: np.mean((s - y) ** 2)}, "each row's loss"),
        (Squared, {"start": lambda _, labels: np.zeros(1)}, "best constant"),
        (Squared, {"inverse_link": lambda _, s: -s}, "keeps_order"),
        (ek.Sampler, {"sample": lambda _, it, o, rng: np.arange(9)}, "one count for each row"),
        (ek.Sampler, {"sample": lambda _, it, o, rng: np.random.rand(it.n_rows)}, "given rng"),
        (ek.Sampler, {"sample": lambda _, it, o, rng: rng.normal(size=it.n_rows)}, "zero or more"),
        (Mean, {"combine": lambda _, answers, w: answers.mean(axis=0)}, "mean of summand"),
        (ek.Combiner, {"combine": lambda _, answers, w: answers.mean(axis=1)}, "rows, width"),
        (ek.Learner, {"fit": unweighted}, "weight zero"),
        (ek.Learner, {"fit": needs_weights}, "use row_weights"),
        (ek.Learner, {"fit": needs_labels}, "use target.as_labels"),
        (ek.Learner, {"fit": needs_every_cell}, "with NaN"),
    ],
)
def test_a_mistake_is_named(base, methods, complaint):
    with pytest.raises(ek.PluginError, match=f"Broken breaks its contract: .*{complaint}"):
        check(broken(base, **methods))
    assert "test_broken" not in registry().claims


@pytest.mark.parametrize(
    ("given", "remedy"), [(Squared, r"pass Squared\(\)"), (Tree(), "own kind")]
)
def test_a_check_takes_a_part_of_its_kind(given, remedy):
    with pytest.raises(ek.PluginError, match=f"check_loss takes a loss, .*{remedy}"):
        testing.check_loss(given)
