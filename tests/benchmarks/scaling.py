"""Whether ten times the job costs no more than ten times the time."""

from tests.benchmarks.forests import FORESTS
from tests.benchmarks.peers import OURS, our_booster
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.timing import interleaved, warmed
from tests.benchmarks.workloads import scaled, synthetic


def run(options):
    base = {
        "rows": scaled(30_000, options.scale),
        "columns": 20,
        "trees": options.fewer_trees(0.1),
        "classes": 3,
    }
    about = "Fits that start from " + ", ".join(f"{n:,} {what}" for what, n in base.items()) + "."
    start_table("Scaling", about, "model", "ten times the", "before", "after", "growth")
    for model, fit in (("booster", our_booster), ("forest", FORESTS[OURS])):
        for what in base:
            jobs = [_job(fit, options, **size) for size in (base, base | {what: 10 * base[what]})]
            before, after = interleaved(jobs, options)
            row(model, what, duration(before), duration(after), f"{after / before:.1f}x")


def _job(fit, options, rows, columns, trees, classes):
    return warmed(fit, synthetic("scaling", rows, columns, classes), options.settings(trees=trees))
