"""Which figures the page shows, on how many rows, and what it says of each."""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from ensemblekit.explain import Explanation, PermutationImportance
from ensemblekit.report import plots, summary
from ensemblekit.report.plots.canvas import WIDTH, NothingToPlotError
from ensemblekit.report.scored import Scored

CURVE_ROWS = 10_000
SHUFFLED_ROWS = 2000
MOST_SHUFFLED_COLUMNS = 500
EXPLAINED_ROWS = 500
SAMPLED_ROWS = 100
DEPENDENCE_ROWS = 500
DEPENDENCE_PLOTS = 6
MOST_OUTPUTS = 4
_MOST_EXPLAINED_CELLS = 2**23
_OFFSETS = ("offset", "exposure")


class Panel(NamedTuple):
    title: str
    caption: str
    figure: Figure

    @property
    def is_wide(self) -> bool:
        return self.figure.get_figwidth() > WIDTH


class Section(NamedTuple):
    key: str
    title: str
    note: str
    panels: list[Panel]


def shuffle(scored: Scored, seed: int) -> PermutationImportance | None:
    """Each feature's importance on some of these rows, if that can be measured."""
    model, some = scored.model, scored.sample(SHUFFLED_ROWS, seed)
    can_shuffle = some.labels.n_rows > 1 and len(model.schema.names) <= MOST_SHUFFLED_COLUMNS
    # The usual metrics judge estimates of the target, which quantiles and ranks are not.
    if not can_shuffle or not {"rmse", "log_loss"} & {*some.scores()} or model.outputs:
        return None
    roles = some.roles("y", "sample_weight", *_OFFSETS)
    return model.permutation_importance(some.data.table, **roles, n_repeats=3, seed=seed)


def sections(scored: Scored, shuffled: PermutationImportance | None, seed: int) -> list[Section]:
    """Those that have something to show for this model."""
    explanation = _explanation(scored, seed)
    averaged = scored.sample(DEPENDENCE_ROWS, seed)
    found = [
        Section("errors", "Errors", "", [*_errors(scored)]),
        Section("learning", "Learning curve", "", [*_learning(scored.sample(CURVE_ROWS, seed))]),
        Section("importance", "Importance", "", [*_importance(scored, shuffled)]),
        Section("shap", "SHAP summary", _shap_note(explanation), [*_shap(scored, explanation)]),
        Section(
            "dependence",
            "Dependence",
            f"The mean prediction for {_rows(averaged)} as a feature is set to each of its usual "
            "values; any thin lines are single rows. This shows how the model responds, and not "
            "what causes what.",
            [*_dependence(averaged, [*explanation.importances()][:DEPENDENCE_PLOTS])],
        ),
        Section("tree", "A tree", "", [*_tree(scored)]),
    ]
    for section in found:
        if len(section.panels) == 1:
            section.panels[0].figure.set_figwidth(2 * WIDTH)
    return [section for section in found if section.panels]


def _panel(
    title: str, caption: str, plot: Callable[..., Figure], *arguments: Any, **options: Any
) -> Iterator[Panel]:
    with contextlib.suppress(NothingToPlotError):
        yield Panel(title, caption, plot(*arguments, **options))


def _rows(scored: Scored) -> str:
    return f"{scored.labels.n_rows:,} rows"


def _errors(scored: Scored) -> Iterator[Panel]:
    loss = scored.model.learner.implied_loss()
    if loss and loss.uses("groups"):  # it orders each group's rows, and estimates no target
        return
    if scored.model.classes is not None:
        yield from _errors_of_classes(scored)
        return
    for output in scored.output_names[:MOST_OUTPUTS] if scored.labels.y.ndim == 2 else [None]:
        yield from _errors_of_numbers(scored, output)


def _errors_of_classes(scored: Scored) -> Iterator[Panel]:
    both = scored.model, scored
    caption = "Numbers of rows, shaded by their share of the actual class."
    yield from _panel("Confusion", caption, plots.confusion, *both)
    some = " The commonest classes are shown." * (scored.predictions.shape[1] > 3)
    caption = f"On the diagonal, a probability is what it says. Big dots hold many rows.{some}"
    yield from _panel("Calibration", caption, plots.calibration, *both)
    caption = "At each threshold: how much of a class is found, and of the rest let in."
    yield from _panel("ROC curve", caption, plots.roc, *both)


def _errors_of_numbers(scored: Scored, output: str | None) -> Iterator[Panel]:
    both = scored.model, scored
    if (scored.labels.y == 0).mean() > 0.5:  # as with claims, where single rows show nothing
        caption = (
            "Each dot is a tenth of the rows, by prediction. A good model keeps to the diagonal, "
            "and spreads them far along it."
        )
        yield from _panel("Predicted and actual", caption, plots.lift, *both, output=output)
    else:
        caption, plot = "A perfect model keeps to the diagonal.", plots.predicted_and_actual
        yield from _panel("Predicted and actual", caption, plot, *both, output=output)
    caption = "The line is the mean error of each tenth of the rows. It should stay near zero."
    yield from _panel("Residuals", caption, plots.residuals, *both, output=output)


def _learning(scored: Scored) -> Iterator[Panel]:
    caption = f"The score on {_rows(scored)} of this data, had the model stopped at each round."
    yield from _panel("On this data", caption, plots.learning_curve, scored.model, scored)
    caption = "What the fit recorded as it went."
    yield from _panel("During the fit", caption, plots.validation_curve, scored.model)


def _importance(scored: Scored, shuffled: PermutationImportance | None) -> Iterator[Panel]:
    if any((shares := summary.shares(scored.model)).values()):
        caption = "How much the fit relied on each feature, on its training rows."
        yield from _panel("In training", caption, plots.importances, shares)
    if shuffled is not None:
        n_rows = min(scored.labels.n_rows, SHUFFLED_ROWS)
        caption = f"How much worse {n_rows:,} rows score with one feature shuffled."
        yield from _panel("On this data", caption, plots.importances, shuffled)


def _explanation(scored: Scored, seed: int) -> Explanation:
    model = scored.model
    most = SAMPLED_ROWS if model._explainer is None else EXPLAINED_ROWS
    cells_a_row = len(model.schema.names) * scored.predictions.shape[1]
    some = scored.sample(max(2, min(most, _MOST_EXPLAINED_CELLS // cells_a_row)), seed)
    return model.explain(some.data.table, **some.roles(*_OFFSETS), seed=seed)


def _shap_note(explanation: Explanation) -> str:
    method = "Exact" if explanation.method == "exact" else "Sampled, so approximate,"
    score = " A score precedes the loss's link: for classes, it is in log-odds."
    return (
        f"{method} Shapley values of {len(explanation):,} rows. Each dot is a row, placed by how "
        f"far that feature moved its {explanation.scale} and coloured by the feature's value; grey "
        f"is a category or a missing value.{score * (explanation.scale == 'score')}"
    )


def _shap(scored: Scored, explanation: Explanation) -> Iterator[Panel]:
    names = explanation.output_names
    is_each = len(names) == scored.predictions.shape[1] > 1
    for at in scored.main_outputs(MOST_OUTPUTS) if is_each else range(len(names))[:MOST_OUTPUTS]:
        yield from _panel(names[at], "", plots.shap_summary, explanation, output=names[at])


def _dependence(scored: Scored, names: list[str]) -> Iterator[Panel]:
    schema, roles = scored.model.schema, scored.roles("sample_weight", *_OFFSETS)
    for name in names:
        grid = 12 if schema.columns[schema.names.index(name)].levels else 20
        found = scored.model.partial_dependence(scored.data.table, name, grid=grid, **roles)
        if len(found.grids[0]) > 1:
            yield from _panel(name, "", plots.dependence, found)


def _tree(scored: Scored) -> Iterator[Panel]:
    caption = (
        "The top of the model's first tree. A box gives a condition and the share of the tree's "
        "training weight that reaches it; a blue one is a leaf, with its value."
    )
    yield from _panel("", caption, plots.tree, scored.model)
