"""Contract checks for plugin authors. Each raises `PluginError` for the first broken promise.

    def test_my_loss():
        check_loss(MyLoss())

A check makes its own data, and the part need not be registered.
"""

from ensemblekit.testing.learners import check_learner
from ensemblekit.testing.losses import check_loss
from ensemblekit.testing.members import check_combiner, check_sampler

__all__ = ["check_combiner", "check_learner", "check_loss", "check_sampler"]
