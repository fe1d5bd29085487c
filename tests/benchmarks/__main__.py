"""Time ensemblekit beside its peers, and print Markdown tables.

The peers are in the `peers` dependency group. Those that are not installed are left out.
"""

import argparse
import functools
import time
import warnings

from tests.benchmarks import (
    accuracy,
    boosting,
    classic,
    cluster,
    explain,
    features,
    forests,
    interfaces,
    memory,
    out_of_core,
    parts,
    portability,
    prediction,
    scaling,
    spreading,
    startup,
    tables,
    threads,
    user_loss,
)
from tests.benchmarks.options import Options
from tests.benchmarks.peers import PACKAGES
from tests.benchmarks.report import describe_machine
from tests.benchmarks.workloads import SYNTHETIC, data_sets

SUITES = {
    "boosting": boosting.run,
    "forests": forests.run,
    "accuracy": forests.accuracy,
    "auto": functools.partial(accuracy.compare, "auto"),
    "best": functools.partial(accuracy.compare, "best"),
    "ablation": accuracy.ablate,
    "classic": classic.run,
    "parts": parts.run,
    "features": features.run,
    "prediction": prediction.run,
    "tables": tables.run,
    "explain": explain.run,
    "memory": memory.run,
    "out_of_core": out_of_core.run,
    "user_loss": user_loss.run,
    "busy": threads.beside_a_busy_process,
    "serial": threads.serial_fraction,
    "scaling": scaling.run,
    "portability": portability.run,
    "interfaces": interfaces.run,
    "selection": spreading.selection,
    "cluster": cluster.run,
    "spreading": spreading.cluster,
    "startup": startup.run,
}


def parse(arguments=None):
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks", description=__doc__)

    def one_of(known):
        def check(name):
            if name not in known:
                raise argparse.ArgumentTypeError(f"{name!r} is not one of {', '.join(known)}")
            return name

        return check

    def option(name, kind, about):
        default = getattr(Options, name.replace("-", "_"))
        parser.add_argument(f"--{name}", type=kind, default=default, help=f"{about} ({default})")

    def names(name, known):
        check = one_of(known)
        parser.add_argument(
            f"--{name}",
            type=lambda text: [check(name) for name in text.split(",")],
            help=f"in place of each suite's own, separated by commas: {', '.join(known)}",
        )

    parser.add_argument("suites", nargs="*", type=one_of(SUITES), help=", ".join(SUITES))
    names("workloads", [*SYNTHETIC, *data_sets()])
    names("peers", PACKAGES)
    parser.add_argument(
        "--jobs",
        type=lambda text: text.split(","),
        help="only these jobs of `features`, `prediction` or `tables`, such as dart,sparse",
    )
    option("threads", int, "for every library")
    option("repeats", int, "the most timings of ours and of the fastest peer")
    option("budget", float, "seconds that a row may spend on repeats")
    option("trees", int, "in a model")
    option("min-leaf", int, "the fewest rows in a booster's leaf; 20 is the other common choice")
    option("scale", float, "the share of each workload's rows to use")
    parser.add_argument("--full", action="store_true", help="take none of the stated short cuts")
    given = vars(parser.parse_args(arguments))
    return given.pop("suites") or list(SUITES), Options(**given)


def main():
    suites, options = parse()
    warnings.simplefilter("ignore")
    describe_machine(options)
    for name in suites:
        started = time.perf_counter()
        SUITES[name](options)
        print(f"\nThe {name} suite took {time.perf_counter() - started:.0f} s.", flush=True)


if __name__ == "__main__":
    main()
