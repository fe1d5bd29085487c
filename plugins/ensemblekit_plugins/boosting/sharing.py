"""What a booster needs when its rows may be divided among processes."""

from typing import TYPE_CHECKING, Any

import attrs
import numpy as np

import ensemblekit as ek
from ensemblekit_plugins.trees import Tree

if TYPE_CHECKING:
    from ensemblekit_plugins.boosting.loop import Booster

SUMMARY_ROWS = 2**20


def summary_of(labels: ek.Labels) -> ek.Labels:
    """A whole table that stands for all of the labels, for a loss to find its start in.

    It is all of them up to `SUMMARY_ROWS`. Above that it is a sample in which each class, or each
    sign of the target, keeps its share. So any loss starts alike however the rows are divided.
    """
    share = labels.share
    if share.count(labels.n_rows) > SUMMARY_ROWS and labels.groups is None:
        labels = _thinned(labels)
    if share.is_whole:
        return labels
    per_row = {name: getattr(labels, name) for name in ("y", "weights", "repeats", "offset")}
    whole: dict[str, Any] = {
        name: share.concatenate(it) for name, it in per_row.items() if it is not None
    }
    return attrs.evolve(labels, share=ek.Share(), **whole)


def _thinned(labels: ek.Labels) -> ek.Labels:
    share, n_strata = labels.share, max(3, labels.width)
    y = labels.y if labels.y.ndim == 1 else labels.y[:, 0]
    strata = y if y.dtype.kind == "i" else np.add(y > 0, y >= 0, dtype=np.int8)
    present = slice(None) if labels.weights is None else labels.weights > 0
    sizes = share.combine(np.bincount(strata[present], minlength=n_strata), np.add)
    chances = (SUMMARY_ROWS / np.count_nonzero(sizes) / sizes.clip(1)).clip(max=1)
    limits = (chances * (2**32 - 1)).astype(np.uint32)
    rows = np.flatnonzero(share.tickets(len(y), np.random.default_rng(0)) <= limits[strata])
    rows = rows if labels.weights is None else rows[labels.weights[rows] > 0]
    drawn = share.combine(np.bincount(strata[rows], minlength=n_strata), np.add)
    return labels.take(rows).sampled((sizes / drawn.clip(1))[strata[rows]])


def refuse_indivisible(booster: "Booster") -> None:
    """Raise `SpecError` for the first setting that needs all rows in one place."""
    loss, sampler = booster.implied_loss(), booster.sampler
    if not _heeds_share(booster, "fit", "new_run"):
        ek.Learner.check_shared(booster)
    for setting, is_in_the_way, remedy in (
        ("learner", type(booster.learner) is not Tree, "use a tree"),
        (
            "loss",
            loss and not _heeds_share(loss, "differentiate", "line_search", "mean"),
            "use a smooth loss, such as squared, or one defined by value and derivatives alone",
        ),
        ("sampler", sampler and not _heeds_share(sampler, "sample"), "use subsample, goss or mvs"),
        ("multi_strategy", booster.multi_strategy == "multi_output_tree", "leave it out"),
        ("metric", booster.metric, "leave it out, to stop on the loss"),
        ("by_time", booster.by_time, "give the latest rows as a validation set"),
    ):
        if is_in_the_way:
            value = getattr(booster, setting)
            name = getattr(value, "type_name", value)
            raise ek.SpecError(f"{name} needs all rows in one place; {remedy}", setting)


def _heeds_share(part: ek.Part, *methods: str) -> bool:
    return all(hasattr(getattr(part, method), "heeds_share") for method in methods)
