import subprocess
import sys
from pathlib import Path

# In a process of its own, where no other test has loaded a kernel yet.
SCRIPT = """
import sys

import numpy as np
import pandas as pd
from numba.core.dispatcher import Dispatcher

import ensemblekit as ek
from ensemblekit.cli.warmup import warmup

def loaded():
    values = [value for module in list(sys.modules.values()) for value in vars(module).values()]
    kernels = [value for value in values if issubclass(type(value), Dispatcher)]
    return {(kernel.__name__, signature) for kernel in kernels for signature in kernel.signatures}

warmup()
ready = loaded()
assert ready
penguins = pd.read_csv(sys.argv[1]).dropna()
for name in ("xgb", "gbdt", "random_forest", "adaboost"):
    spec = ek.load_spec(name, {"n_estimators": 20})
    for target in ("species", "sex", "body_mass_g"):
        model = ek.fit(spec, penguins, target, sample_weight="bill_depth_mm")
        model.predict(pd.concat([penguins] * 20)), model.predict(penguins.iloc[0].to_dict())
    for dtype in ("float32", "float64"):
        X = np.random.default_rng(0).random((3000, 5)).astype(dtype)
        model = ek.fit(spec, X, X[:, 0] > 0.5, threads=2)
        model.predict(X), model.predict(np.asfortranarray(X)), model.predict(X[:1])
assert loaded() == ready, loaded() - ready
"""


def test_nothing_is_left_to_compile_after_warmup():
    penguins = Path(__file__).parents[2] / "docs" / "penguins.csv"
    subprocess.run([sys.executable, "-c", SCRIPT, penguins], check=True)
