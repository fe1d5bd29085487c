"""Fitting a second-order booster."""

from tests.benchmarks.peers import BOOSTERS, FOR_REFERENCE, OURS
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter_fits, ranked

SYNTHETIC = ("tall", "wide", "small", "tiny")
REAL = ("flights", "adult", "covertype", "letter", "mnist_5k", "diamonds", "california_housing")
SHAPES = {"63 leaves": 63, "depth 6": None}


def run(options):
    multiclass_rounds = options.fewer_trees(0.25)
    about = (
        f"{options.trees} rounds, or {multiclass_rounds} for multiclass; rate 0.1, 255 bins, L2 of "
        f"1; a leaf has at least {options.min_leaf} row(s) and a hessian of 1 (scikit-learn has no "
        "such limit). Peers that do not double the softmax hessian have their settings scaled to "
        "take the same steps. Sampled fits see 80% of the rows each round"
    )
    about += "." if options.full else ", and meet the two fastest peers of the row above."
    races = Races("Boosting: fit", about, options)
    libraries = options.libraries(BOOSTERS, FOR_REFERENCE)
    for data in options.load(*SYNTHETIC, *REAL):
        trees = multiclass_rounds if data.n_classes > 2 else options.trees
        for shape, leaves in SHAPES.items():
            settings = options.settings(trees=trees, leaves=leaves)
            entries = enter_fits(libraries, data, settings, data.loss)
            races.add(data, shape, entries)
            rivals = libraries if options.full else _front_runners(entries)
            settings = options.settings(trees=trees, leaves=leaves, fraction=0.8)
            races.add(data, f"{shape}, sampled", enter_fits(rivals, data, settings, data.loss))
    races.close()


def _front_runners(entries):
    can_sample = [name for name in ranked(entries) if name != "scikit-learn"]
    return {name: BOOSTERS[name] for name in (OURS, *can_sample[:2])}
