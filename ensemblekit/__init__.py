"""Fast ensembles built from four kinds of part: learners, samplers, combiners and losses."""

import typing

from ensemblekit import metrics
from ensemblekit.arrays import Array, Floats, Integers
from ensemblekit.batched import BatchedMatrix
from ensemblekit.branches import Branch, Condition
from ensemblekit.context import Context, Round
from ensemblekit.errors import (
    DataError,
    EnsembleKitError,
    EnsembleKitWarning,
    ModelFileError,
    PluginError,
    SpecError,
    suggest,
)
from ensemblekit.explain import Explanation, PartialDependence, PermutationImportance
from ensemblekit.exporting import Exporter
from ensemblekit.exporting.graph import Converters, Graph, Tensor
from ensemblekit.features import Column, Features, TrainingFeatures
from ensemblekit.files.reading import read_table
from ensemblekit.fitting import fit
from ensemblekit.importing import Imported, Importer, import_model
from ensemblekit.loading import load
from ensemblekit.loss import Loss
from ensemblekit.metrics import Metric
from ensemblekit.model import Model
from ensemblekit.parts import Part, part, setting
from ensemblekit.predictors import (
    Explainer,
    Fitted,
    LeafPredictor,
    Nested,
    Predictor,
    fitted,
    predict_in_blocks,
)
from ensemblekit.protocols import Combiner, Extra, LeafLearner, LearnedCombiner, Learner, Sampler
from ensemblekit.registry import hookimpl, register
from ensemblekit.selection import Comparison, Trial, Tuning, compare, tune
from ensemblekit.share import Share, heeds_share
from ensemblekit.specs import load_spec
from ensemblekit.targets import Labels, Objective, Penalty, Target, Task
from ensemblekit.training.line_search import Leaves
from ensemblekit.training.splitting import Split, folds, hold_out, times_of

__all__ = [
    "Array",
    "BatchedMatrix",
    "Branch",
    "Column",
    "Combiner",
    "Comparison",
    "Condition",
    "Context",
    "Converters",
    "DataError",
    "EnsembleKitError",
    "EnsembleKitWarning",
    "Explainer",
    "Explanation",
    "Exporter",
    "Extra",
    "Features",
    "Fitted",
    "Floats",
    "Graph",
    "Imported",
    "Importer",
    "Integers",
    "Labels",
    "LeafLearner",
    "LeafPredictor",
    "LearnedCombiner",
    "Learner",
    "Leaves",
    "Loss",
    "Metric",
    "Model",
    "ModelFileError",
    "Nested",
    "Objective",
    "Part",
    "PartialDependence",
    "Penalty",
    "PermutationImportance",
    "PluginError",
    "Predictor",
    "Round",
    "Sampler",
    "Share",
    "SpecError",
    "Split",
    "Target",
    "Task",
    "Tensor",
    "TrainingFeatures",
    "Trial",
    "Tuning",
    "compare",
    "fit",
    "fitted",
    "folds",
    "heeds_share",
    "hold_out",
    "hookimpl",
    "import_model",
    "load",
    "load_spec",
    "metrics",
    "part",
    "predict_in_blocks",
    "read_table",
    "register",
    "setting",
    "suggest",
    "times_of",
    "tune",
]

__version__: str

if not typing.TYPE_CHECKING:  # or a checker would accept any misspelt name

    def __getattr__(name: str) -> str:
        from ensemblekit.registry import own_version

        if name != "__version__":
            raise AttributeError(f"module 'ensemblekit' has no attribute {name!r}")
        return own_version()
