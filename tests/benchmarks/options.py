"""What the command line chose."""

from dataclasses import dataclass

from tests.benchmarks.peers import OURS, Settings, version_of
from tests.benchmarks.workloads import SYNTHETIC, data_sets, load


@dataclass(frozen=True)
class Options:
    workloads: list[str] | None = None
    peers: list[str] | None = None
    jobs: list[str] | None = None
    threads: int = 2
    repeats: int = 5
    budget: float = 3.0
    trees: int = 100
    min_leaf: int = 1
    scale: float = 1.0
    full: bool = False

    def load(self, *usual):
        """The chosen workloads, or else the suite's usual ones."""
        for name in self.workloads or usual:
            if name in SYNTHETIC or name in data_sets():
                yield load(name, self.scale)

    def libraries(self, known, on_request=()):
        """Ours, and the installed peers among `known` that were chosen."""
        chosen = self.peers or [name for name in known if name not in on_request]
        return {
            name: fit
            for name, fit in known.items()
            if name == OURS or (name in chosen and version_of(name))
        }

    def settings(self, **changes):
        usual = {"trees": self.trees, "threads": self.threads, "min_leaf": self.min_leaf}
        return Settings(**usual | changes)

    def fewer_trees(self, share):
        return self.trees if self.full else max(1, round(self.trees * share))
