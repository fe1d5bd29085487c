"""Several processes' shares of one fit, played by threads."""

import functools
import itertools
import pickle
import threading
from concurrent.futures import ThreadPoolExecutor

import ensemblekit as ek


def on_shares(work, n_rows, cuts):
    """What `work(rows, share)` returns for each run of rows between the cuts."""
    runs = [slice(*ends) for ends in itertools.pairwise([0, *cuts, n_rows])]
    barrier, posted = threading.Barrier(len(runs), timeout=120), [None] * len(runs)

    def exchange(place, value, join):
        posted[place] = pickle.dumps((value, join))
        barrier.wait()
        joined = functools.reduce(join, [pickle.loads(it)[0] for it in posted])
        barrier.wait()
        return joined

    def play(place):
        share = ek.Share(runs[place].start, n_rows, functools.partial(exchange, place))
        try:
            return work(runs[place], share)
        except BaseException:
            barrier.abort()
            raise

    with ThreadPoolExecutor(len(runs)) as pool:
        futures = [pool.submit(play, place) for place in range(len(runs))]
    errors = [future.exception() for future in futures]
    for error in errors:
        if error and not isinstance(error, threading.BrokenBarrierError):
            raise error
    return [future.result() for future in futures]
