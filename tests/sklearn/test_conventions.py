import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

from ensemblekit import sklearn as ours


def quick_estimators():
    for name in ours.__all__:
        cls = getattr(ours, name)
        if name.startswith("Ensemble"):
            yield cls()
            yield cls({"type": "xgb", "n_estimators": 10})
        else:  # Extra trees keep their default, as ten are too few to meet a tie between splits.
            yield cls(n_estimators=100 if name.startswith("ExtraTrees") else 10)


def expected_failures(estimator):
    if not getattr(estimator, "bootstrap", getattr(estimator, "spec", None) == "auto"):
        return {}
    checks = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    return dict.fromkeys(checks, "a resample of repeated rows is another resample")


@pytest.mark.filterwarnings("ignore::ensemblekit.EnsembleKitWarning")
@parametrize_with_checks(list(quick_estimators()), expected_failed_checks=expected_failures)
def test_scikit_learns_own_checks(estimator, check):
    check(estimator)
