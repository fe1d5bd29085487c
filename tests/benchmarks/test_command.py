"""The rules that decide a benchmark's figures. Nothing here is timed."""

import pytest

from tests.benchmarks.options import Options
from tests.benchmarks.peers import OURS
from tests.benchmarks.report import Races
from tests.benchmarks.timing import Entry
from tests.benchmarks.workloads import load


@pytest.mark.parametrize(
    ("quick_loss", "expected"),
    [
        (1.004, "| quick 2 s | 2.00x |"),
        (1.006, "| slow 3 s | 3.00x |"),
        (0.994, "| quick 2 s | 2.00x **our loss is worse** |"),
    ],
)
def test_the_peer_to_beat_is_the_fastest_that_is_as_accurate(quick_loss, expected, capsys):
    entries = {
        OURS: Entry(None, [1.0], 1.0),
        "slow": Entry(None, [0.3], factor=10),
        "quick": Entry(None, [2.0], quick_loss),
        "catboost": Entry(None, [0.1], 1.0),
    }
    Races("Fit", "", Options(repeats=1)).add(load("tiny", 1), "job", entries)
    assert expected in capsys.readouterr().out
