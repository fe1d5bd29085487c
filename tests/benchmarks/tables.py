"""From a raw table with text columns to a model, and from a dict to a prediction.

Each peer gets the quickest route that we know: polars reads and encodes the table, and the
library's own training call takes the matrix. A dict goes through plain lookups into an array.
"""

import functools
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

import ensemblekit as ek
from tests.benchmarks.peers import BOOSTERS, FOR_REFERENCE, OURS, our_learner
from tests.benchmarks.report import Races
from tests.benchmarks.timing import enter, ranked, usable
from tests.benchmarks.workloads import Workload, scaled

_TEST_ROWS = 20_000
_SLOWER = (*FOR_REFERENCE, "scikit-learn")


def run(options):
    n_rows = scaled(1_000_000, options.scale)
    about = (
        f"{options.trees} trees on {n_rows:,} rows, with 15 columns of numbers and 5 of text. "
        "The dict has 20 numbers and 10 words. Peers read and encode with polars."
    )
    races = Races("Raw tables", about, options)
    if not options.jobs or "fit" in options.jobs:
        _race_fits(races, *_tables(n_rows, 15, [3, 20, 100, 250, 1000]), options)
    if not options.jobs or "row" in options.jobs:
        _race_one_row(races, *_tables(scaled(20_000, options.scale), 20, [10] * 10), options)
    races.close()


def _tables(n_rows, n_numbers, level_counts):
    """Training rows and test rows."""
    rng, total = np.random.default_rng(0), n_rows + _TEST_ROWS
    columns = {f"n{at}": rng.normal(size=total).round(3) for at in range(n_numbers)}
    score = columns["n0"] * columns["n1"] + np.sin(2 * columns["n2"]) + columns["n3"]
    for at, count in enumerate(level_counts):
        codes = rng.integers(0, count, total)
        columns[f"t{at}"] = pl.Series([f"level {code}" for code in range(count)]).gather(codes)
        score += rng.normal(scale=0.4, size=count)[codes]
    frame = pl.DataFrame(columns | {"y": (score > rng.logistic(size=total)).astype(int)})
    return frame.head(n_rows), frame.tail(_TEST_ROWS)


def _levels(frame):
    texts = frame.select(pl.col(pl.String))
    return {column.name: column.unique().sort() for column in texts}


def _matrix(frame, levels):
    codes = [
        pl.col(name).cast(pl.Enum(known), strict=False).to_physical()
        for name, known in levels.items()
    ]
    return frame.drop("y").with_columns(codes).cast(pl.Float32).to_numpy(order="c")


def _encoded(source):
    """What a peer's user does before training."""
    frame = pl.read_csv(source) if isinstance(source, Path) else source
    frame = frame if isinstance(frame, pl.DataFrame) else pl.from_pandas(frame)
    levels = _levels(frame)
    places = tuple(map(frame.columns.index, levels))
    return Workload("text", _matrix(frame, levels), frame["y"].to_numpy(), None, None, 2, places)


def _workload(train, test):
    test_X = _matrix(test, _levels(train))
    return replace(_encoded(train), test_X=test_X, test_y=test["y"].to_numpy())


def _fit_ours(source, data, settings):
    learner = our_learner(data, settings)
    return ek.fit(learner, source, "y", threads=settings.threads).predict_proba


def _race_fits(races, train, test, options):
    data, settings = _workload(train, test), options.settings()
    libraries = options.libraries(BOOSTERS, _SLOWER)
    peers = [name for name in usable(libraries, data, settings) if name != OURS]

    def fit_peer(name, source):
        return libraries[name](_encoded(source), settings)

    def judge_ours(predict):
        return data.loss(lambda _: predict(test))

    with tempfile.TemporaryDirectory() as folder:
        train.write_csv(path := Path(folder, "table.csv"))
        _fit_ours(path, data, replace(settings, trees=2))
        for job, source in {"pandas": train.to_pandas(), "polars": train, "CSV": path}.items():
            entries = {
                OURS: enter(functools.partial(_fit_ours, source, data, settings), judge_ours)
            }
            for name in peers:
                entries[name] = enter(functools.partial(fit_peer, name, source), data.loss)
            races.add(data, f"fit from {job}", entries)
            if not options.full:  # all share the reading, so the first race settles their order
                peers = ranked(entries)[:1]


def _race_one_row(races, train, test, options):
    data, settings = _workload(train, test), options.settings()
    row = test.drop("y").row(0, named=True)
    codes = {
        name: {level: at for at, level in enumerate(it)} for name, it in _levels(train).items()
    }
    lookups = [(name, codes.get(name)) for name in row]

    def from_dict(predict):
        cells = [known[row[name]] if known else row[name] for name, known in lookups]
        return predict(np.array([cells], np.float32))

    jobs = {OURS: functools.partial(_fit_ours(train, data, settings), row)}
    for name, fit in usable(options.libraries(BOOSTERS, _SLOWER), data, settings).items():
        if name != OURS:
            jobs[name] = functools.partial(from_dict, fit())
    for job in jobs.values():
        job()
    races.add(data, "one row from a dict", {name: enter(job) for name, job in jobs.items()})
