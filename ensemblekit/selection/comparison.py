"""What `ek.compare` returns."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

from ensemblekit.arrays import Floats, Integers
from ensemblekit.protocols import Learner
from ensemblekit.selection.scoring import higher_is_better
from ensemblekit.support.layout import aligned, number

if TYPE_CHECKING:
    import polars as pl


@attrs.frozen(kw_only=True, eq=False)
class Result:
    """One spec's `scores` and `fit_seconds`, fold by fold. A score is NaN where it is undefined.

    `predictions` is (rows, width), like `Model.raw_predict`: each row's is from the fit that held
    it out, and is NaN if none did.
    """

    learner: Learner
    scores: dict[str, Floats]
    fit_seconds: Floats
    predictions: Floats

    def mean(self, metric: str) -> float:
        values = self._defined(metric)
        return float(values.mean()) if len(values) else np.nan

    def std(self, metric: str) -> float:
        """The sample standard deviation over the folds."""
        values = self._defined(metric)
        return float(values.std(ddof=1)) if len(values) > 1 else np.nan

    def _defined(self, metric: str) -> Floats:
        return self.scores[metric][~np.isnan(self.scores[metric])]


@attrs.frozen(kw_only=True, eq=False, repr=False)
class Comparison:
    """Each spec's `Result` by name. `fold` says which fold held out each row, or is -1.

    `metric` decides which is `best`. Both are None if no metric applies to all of the specs.
    """

    results: dict[str, Result]
    metric: str | None
    fold: Integers
    classes: tuple[Any, ...] | None
    targets: tuple[str, ...]

    def __getitem__(self, name: str) -> Result:
        return self.results[name]

    @property
    def best(self) -> str | None:
        if self.metric is None:
            return None
        sign = -1 if higher_is_better(self.metric) else 1
        means = {name: sign * result.mean(self.metric) for name, result in self.results.items()}
        defined = [name for name, mean in means.items() if not np.isnan(mean)]
        return min(defined, key=means.__getitem__, default=None)

    def rows(self) -> list[list[str]]:
        """The table's cells, header first. Fit times are medians: the first also loads kernels."""
        names = [*dict.fromkeys(name for it in self.results.values() for name in it.scores)]
        rows = [["spec", *names, "fit seconds"]]
        for spec, result in self.results.items():
            cells = [_with_spread(result, name) for name in names]
            rows.append([spec, *cells, f"{np.median(result.fit_seconds):.3g}"])
        return rows

    def __repr__(self) -> str:
        return "\n".join(aligned(self.rows()))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with None for what is undefined."""
        specs = {
            spec: {
                "metrics": {name: _summary(result, name) for name in result.scores},
                "fit_seconds": result.fit_seconds.tolist(),
            }
            for spec, result in self.results.items()
        }
        folds = int(self.fold.max()) + 1
        return {"folds": folds, "metric": self.metric, "best": self.best, "specs": specs}

    def out_of_fold(self) -> "pl.DataFrame":
        """A row for each of the data's: its fold, and each spec's prediction and probabilities."""
        import polars as pl

        columns = {"fold": pl.Series(self.fold)}
        for spec, result in self.results.items():
            columns |= {f"{spec}_{it}": pl.Series(cells) for it, cells in self._answers(result)}
        never_held = np.flatnonzero(self.fold < 0)
        return pl.DataFrame(
            {name: it.clone().scatter(never_held, None) for name, it in columns.items()}
        )

    def _answers(self, result: Result) -> list[tuple[str, Any]]:
        raw, loss = result.predictions, result.learner.implied_loss()
        if self.classes is not None and len(self.targets) == 1:
            shares = [(f"probability_{it}", raw[:, at]) for at, it in enumerate(self.classes)]
            return [("prediction", np.array(self.classes)[raw.argmax(axis=1)]), *shares]
        if raw.shape[1] == 1:
            return [("prediction", raw[:, 0])]
        kind = "prediction" if self.classes is None else "probability"
        names = (loss and loss.outputs()) or self.targets
        return [(f"{kind}_{name}", raw[:, at]) for at, name in enumerate(names)]


def _with_spread(result: Result, metric: str) -> str:
    if metric not in result.scores or np.isnan(mean := result.mean(metric)):
        return ""
    std = result.std(metric)
    return number(mean) if np.isnan(std) else f"{number(mean)} ± {number(std, like=mean)}"


def _summary(result: Result, metric: str) -> dict[str, Any]:
    values = [result.mean(metric), result.std(metric), *result.scores[metric].tolist()]
    mean, std, *folds = (value if np.isfinite(value) else None for value in values)
    return {"mean": mean, "std": std, "folds": folds}
