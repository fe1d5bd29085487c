"""How much of the speed is left on a CPU without AVX-512."""

import functools
import platform

from tests.benchmarks.peers import our_booster
from tests.benchmarks.report import duration, row, start_table
from tests.benchmarks.timing import in_new_process, interleaved, warmed

_HASWELL = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma,+bmi,+bmi2,+lzcnt,+popcnt",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}


def _measure(options):
    seconds = {}
    for data in options.load("medium", "small"):
        fit = warmed(our_booster, data, options.settings())
        predict = functools.partial(fit(), data.test_X)
        predict()
        for job, time in zip(("fit", "predict"), interleaved([fit, predict], options), strict=True):
            seconds[data.name, job] = time
    return seconds


def run(options):
    if platform.machine().lower() not in ("x86_64", "amd64"):
        print("\nAVX-512 can be turned off only on x86.")
        return
    about = f"{options.trees} trees of 63 leaves, with our kernels and NumPy held to AVX2."
    start_table("Without AVX-512", about, "workload", "job", "this CPU", "Haswell", "slowdown")
    native = in_new_process(_measure, options)
    for case, seconds in in_new_process(_measure, options, environment=_HASWELL).items():
        row(*case, duration(native[case]), duration(seconds), f"{seconds / native[case]:.2f}x")
