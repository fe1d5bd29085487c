import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensemblekit import sklearn as ours


def quick(name):
    estimator = getattr(ours, name)()
    rounds = "spec__n_estimators" if name.startswith("Ensemble") else "n_estimators"
    # Extra trees keep their default, as ten are too few to meet a tie between splits.
    return estimator.set_params(**{rounds: 100 if name.startswith("ExtraTrees") else 10})


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", False):
        return {}
    checks = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(checks, "a resample of repeated rows is another resample")


@pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning")
@parametrize_with_checks(list(map(quick, ours.__all__)), expected_failed_checks=expected_failures)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
