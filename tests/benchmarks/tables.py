"""What it costs to get from a user's data to a learner: `python -m tests.benchmarks.tables`."""

import tempfile
import timeit
from pathlib import Path

import numpy as np
import polars as pl

import ensemblekit as ek

ANSWER = np.array([[0.25, 0.75]])


class Constant(ek.Predictor):
    def predict(self, features):
        return ANSWER


class Instant(ek.Learner):
    def fit(self, features, target, context):
        return Constant()


def table(n_rows, n_numbers, level_counts):
    rng = np.random.default_rng(0)
    columns = {f"n{at}": rng.normal(size=n_rows).round(3) for at in range(n_numbers)}
    for at, count in enumerate(level_counts):
        levels = pl.Series([f"level number {code}" for code in range(count)])
        columns[f"t{at}"] = levels.gather(rng.integers(0, count, n_rows))
    return pl.DataFrame(columns | {"y": rng.choice(["no", "yes"], n_rows)})


def report(name, work, number=1):
    seconds = min(timeit.repeat(work, number=number, repeat=3)) / number
    print(f"{name:32}", f"{seconds:.3f} s" if number == 1 else f"{seconds * 1e6:.2f} us")


def main():
    frame = table(1_000_000, 15, [3, 20, 100, 1000, 5000])
    with tempfile.TemporaryDirectory() as folder:
        frame.write_csv(path := Path(folder, "data.csv"))
        inputs = {"pandas": frame.to_pandas(), "polars": frame, "Arrow": frame.to_arrow()}
        for name, data in (inputs | {"CSV": path}).items():
            report(f"1M x 20 from {name}", lambda data=data: ek.fit(Instant(), data, "y"))

    small = table(1000, 20, [10] * 10)
    model, row = ek.fit(Instant(), small, "y"), small.row(0, named=True)
    report("a dict of 30 cells", lambda: model.predict(row), 10_000)
    X = np.ones((2, 30))
    model, row = ek.fit(Instant(), X, [0, 1]), X[:1]
    report("an array's row, predict", lambda: model.predict(row), 100_000)
    report("an array's row, predict_proba", lambda: model.predict_proba(row), 100_000)


if __name__ == "__main__":
    main()
