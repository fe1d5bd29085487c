"""AdaBoost and first-order gradient boosting."""

from tests.benchmarks.peers import OURS, RATE, fit_estimator, fit_ours
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter_fits


def _our_adaboost(data, settings):
    from ensemblekit_plugins import AdaBoost, Tree

    tree = Tree(max_depth=1 if data.n_classes else 3)
    learner = AdaBoost(learner=tree, n_estimators=settings.trees, learning_rate=1.0)
    return fit_ours(learner, data, settings)


def _their_adaboost(data, settings):
    from sklearn.ensemble import AdaBoostClassifier, AdaBoostRegressor

    return fit_estimator(AdaBoostClassifier, AdaBoostRegressor, data, n_estimators=settings.trees)


def _our_gbdt(data, settings):
    from ensemblekit_plugins import GradientBoosting, Tree

    tree = Tree(max_depth=3)
    learner = GradientBoosting(learner=tree, n_estimators=settings.trees, learning_rate=RATE)
    return fit_ours(learner, data, settings)


def _their_gbdt(data, settings):
    from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor

    estimators = GradientBoostingClassifier, GradientBoostingRegressor
    return fit_estimator(*estimators, data, n_estimators=settings.trees, learning_rate=RATE)


JOBS = {
    "AdaBoost": {OURS: _our_adaboost, "scikit-learn": _their_adaboost},
    "GBDT": {OURS: _our_gbdt, "scikit-learn": _their_gbdt},
}


def run(options):
    few = options.fewer_trees(0.04)
    about = (
        f"{options.trees} rounds: stumps for AdaBoost on classes, otherwise depth 3. scikit-learn "
        f"has one thread here. It runs {few} rounds, and its time is scaled up."
    )
    races = Races("AdaBoost and classic GBDT: fit", about, options)
    for data in options.load("medium", "flights"):
        data = data.as_numbers()
        for job, known in JOBS.items():
            libraries, fewer = options.libraries(known), {"scikit-learn": few}
            races.add(data, job, enter_fits(libraries, data, options.settings(), data.loss, fewer))
    races.close()
