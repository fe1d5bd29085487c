"""A [search] table: the settings to vary, and the values that each may take."""

import itertools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import attrs

from ensemblekit.errors import SpecError
from ensemblekit.parts import Part, as_spec, part, refuse_deep_nesting, setting, values_of
from ensemblekit.protocols import Learner
from ensemblekit.specs import load_spec

USUAL_RANGES: dict[str, dict[str, Any]] = {
    "learning_rate": {"low": 0.01, "high": 1.0, "log": True},
    "reg_lambda": {"low": 0.01, "high": 100.0, "log": True},
    "max_depth": {"low": 1, "high": 10},
    "max_leaves": {"low": 4, "high": 256, "log": True},
    "min_samples_leaf": {"low": 1, "high": 64, "log": True},
    "max_features": {"low": 0.1, "high": 1.0},
    "colsample_bytree": {"low": 0.4, "high": 1.0},
}
"""Without a [search] table, each of these is searched wherever the model gives it a value."""


@part()
class Range(Part):
    """Numbers from `low` to `high`, both included, or else `choices`."""

    low: int | float | None = None
    high: int | float | None = None
    log: bool = False
    step: int | float | None = setting(default=None, above=0)
    choices: tuple[Any, ...] = ()

    def __attrs_post_init__(self) -> None:
        if self.choices:
            if self.log or (self.low, self.high, self.step) != (None, None, None):
                raise SpecError("has both choices and a range; keep one")
        elif self.low is None or self.high is None:
            raise SpecError("needs low and high, or a list of choices")
        elif self.low >= self.high:
            raise SpecError(f"must be below high, {self.high}, but is {self.low}", "low")
        elif self.log and (self.low <= 0 or self.step):
            raise SpecError("needs a low above 0 and no step; change those, or omit it", "log")
        elif self.step and abs((steps := (self.high - self.low) / self.step) - round(steps)) > 1e-9:
            raise SpecError("does not lead from low to high; change one of the three", "step")

    @property
    def extremes(self) -> tuple[Any, ...]:
        return self.choices or (self.low, self.high)

    @property
    def is_whole(self) -> bool:
        return all(isinstance(it, int) for it in (self.low, self.high, self.step or 1))


@attrs.frozen
class Space:
    """The ranges of a learner's settings, outer parts first."""

    learner: Learner
    ranges: dict[str, Range]

    @classmethod
    def of(cls, learner: Learner, search: Any, fixed: Iterable[str] = ()) -> Space:
        """The settings in `fixed` were just given a value, which no trial may replace."""
        fixed = {path.removeprefix("model.") for path in fixed}
        usual = {path: entry for path, entry in _usual(learner, "") if path not in fixed}
        if search is None and not (search := usual):
            raise SpecError("is missing, and this model has no usual ranges; add it", "search")
        if not isinstance(search, Mapping) or not search:
            example = "learning_rate = { low = 0.01, high = 0.3 }"
            raise SpecError(f"must be a table of ranges, such as {example}", "search")
        refuse_deep_nesting(search)
        space = cls(learner, {})
        for path, entry in sorted(_entries(search, ""), key=lambda it: len(_place(it[0]))):
            try:
                if path in fixed:
                    raise SpecError("is both searched and set to one value; remove one")
                space.ranges[path] = space._checked(path, _range(entry))
            except SpecError as error:
                raise error.under(f"search.{path}") from None
        return space

    def build(self, settings: Mapping[str, Any]) -> Learner:
        return load_spec(self.learner, settings)

    def examples(self) -> list[Learner]:
        """Learners that between them hold every part that a trial may."""
        chosen = (
            {**outer, path: choice}
            for path, allowed in self.ranges.items()
            for choice in allowed.choices
            for outer in self._outer_choices(path)
        )
        return [self.learner, *(self.build(it) for it in chosen if not self._objection(it))]

    def applies(self, path: str, chosen: Mapping[str, Any]) -> bool:
        """Whether the parts chosen so far have this setting: not every sampler has a fraction."""
        outer = {it: chosen[it] for it in self._outer(path) if it in chosen}
        return any(not self._objection({**outer, path: it}) for it in self.ranges[path].extremes)

    def _outer(self, path: str) -> list[str]:
        """The searched parts that hold this setting."""
        place = _place(path)
        return [it for it in self.ranges if _place(it) == place[: len(_place(it))] != place]

    def _outer_choices(self, path: str) -> Iterator[dict[str, Any]]:
        outer = self._outer(path)
        for parts in itertools.product(*(self.ranges[it].extremes for it in outer)):
            yield dict(zip(outer, parts, strict=True))

    def _checked(self, path: str, found: Range) -> Range:
        if path in self.ranges:
            raise SpecError("is given twice; keep one")
        for value in found.extremes:
            if error := self._objection_anywhere(path, value):
                is_own = error.path == f"model.{path}"
                raise SpecError(error.problem if is_own else str(error))
        if not found.is_whole or self._objection_anywhere(path, found.extremes[0] + 0.5):
            return found
        low, high = found.extremes  # for a setting that takes fractions, 0 to 1 is not just 0 and 1
        return Range(low=float(low), high=high, log=found.log, step=found.step)

    def _objection_anywhere(self, path: str, value: Any) -> SpecError | None:
        """Why no choice of the outer parts takes this value, if none does."""
        error = None
        for outer in self._outer_choices(path):
            if not (error := self._objection({**outer, path: value})):
                break
        return error

    def _objection(self, settings: Mapping[str, Any]) -> SpecError | None:
        try:
            self.build(settings)
        except SpecError as error:
            return error
        return None


def _place(path: str) -> list[str]:
    """Choosing a part's type is choosing the part."""
    steps = path.split(".")
    return steps[:-1] if steps[-1] == "type" else steps


def _entries(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted dotted name as nested tables."""
    for name, entry in table.items():
        is_nested = (
            isinstance(entry, Mapping)
            and "choices" not in entry
            and any(isinstance(it, Mapping | list | tuple | range) for it in entry.values())
        )
        if is_nested:
            yield from _entries(entry, f"{prefix}{name}.")
        elif (path := f"{prefix}{name}".removeprefix("model.")).startswith("data."):
            raise SpecError("is no setting of the model; compare specs instead", f"search.{path}")
        else:
            yield path, entry


def _range(entry: Any) -> Range:
    if isinstance(entry, Mapping):
        return Range(**{**entry, "choices": _plain(entry.get("choices", ()))})
    if isinstance(entry, str) or not hasattr(entry, "__len__"):
        raise SpecError("is one value; write { low = 1, high = 9 } or a list, or set it in [model]")
    if len(entry) == 2 and all(type(it) in (int, float) for it in entry):
        low, high = entry
        raise SpecError(
            f"could be a range or two choices; write {{ low = {low}, high = {high} }} "
            f"or {{ choices = [{low}, {high}] }}"
        )
    return Range(choices=_plain(entry))


def _plain(choices: Any) -> Any:
    """As a spec would hold them, so that a history can."""
    choices = choices.tolist() if hasattr(choices, "tolist") else choices
    if not isinstance(choices, list | tuple | range):
        return choices
    return [as_spec(it.item() if hasattr(it, "item") else it) for it in choices]


def _usual(held: Any, prefix: str) -> Iterator[tuple[str, dict[str, Any]]]:
    inside: Mapping[Any, Any] = {}
    if isinstance(held, Learner):
        inside = values_of(held)
    elif isinstance(held, tuple):
        inside = dict(enumerate(held))
    for name, value in inside.items():
        if name in USUAL_RANGES and value is not None:
            yield f"{prefix}{name}", USUAL_RANGES[name]
        yield from _usual(value, f"{prefix}{name}.")
