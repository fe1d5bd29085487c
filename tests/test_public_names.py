"""The public names are a promise. Add one on purpose, and never take one away."""

import re
from importlib import metadata
from pathlib import Path

import pytest

import ensemblekit as ek
import ensemblekit_plugins
from ensemblekit.registry import registry

CORE = """
    Array BatchedMatrix Branch Column Combiner Comparison Condition Context Converters DataError
    EnsembleKitError EnsembleKitWarning Explainer Explanation Exporter Extra Features Fitted
    Floats Graph Imported Importer Integers Labels LeafLearner LeafPredictor LearnedCombiner
    Learner Leaves Loss Metric Model ModelFileError Nested Objective Part PartialDependence
    Penalty PermutationImportance PluginError Predictor Round Sampler Share SpecError Split
    Target Task Tensor TrainingFeatures Trial Tuning compare fit fitted folds heeds_share
    hold_out hookimpl import_model load load_spec metrics part predict_in_blocks read_table
    register setting suggest times_of tune
"""
PLUGINS = """
    GOSS MVS XGB Absolute AdaBoost Auto Bagging Balanced Blend Bootstrap ByGroup Calendar
    Calibrated Combined Conformal Crosses Dart Exponential Focal Gamma GradientBoosting Huber
    LambdaRank Linear Logistic Mean Median Normal Poisson Proportion Quantile ResidualBoosting
    Sklearn SmoothBoosting Softmax Squared Stack Subsample TargetStatistics TimeBlocks Tree
    Tweedie Vote
"""


@pytest.mark.parametrize(
    ("module", "promised"), [(ek, CORE), (ensemblekit_plugins, PLUGINS)], ids=["core", "plugins"]
)
def test_the_names_are_those_that_were_promised(module, promised):
    assert sorted(module.__all__) == sorted(promised.split())
    assert all(hasattr(module, name) for name in module.__all__)


def test_the_manual_lists_each_name_of_the_core():
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text("utf-8")
    first_cells = " ".join(re.findall(r"^\| (.*?) \|", page, re.M))
    assert sorted(re.findall(r"`(?!ensemblekit)(\w+)`", first_cells)) == sorted(ek.__all__)


def test_each_part_that_a_user_can_choose_is_exported():
    entries = [registry().find(name) for name in registry().names(ek.Part)]
    choices = [
        it.cls
        for it in entries
        if it.distribution == "ensemblekit"
        and it.cls.kind not in ("importer", "exporter")
        and it.cls.type_name != "imported"
    ]
    assert sorted(cls.__name__ for cls in choices) == sorted(ensemblekit_plugins.__all__)


def test_the_version_is_the_distributions():
    assert ek.__version__ == metadata.version("ensemblekit")
    assert not hasattr(ek, "__versions__")
