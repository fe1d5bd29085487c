"""Parts: frozen settings under a registered name. A spec's table is a call of the constructor."""

import operator
from collections.abc import Callable, Iterator, Mapping
from typing import Any, ClassVar, Self, cast, dataclass_transform

import attrs

from ensemblekit.errors import PluginError, SpecError, suggest
from ensemblekit.registry import name_of, registry
from ensemblekit.support.annotations import annotations_of, conform

MAX_SPEC_DEPTH = 32

_BOUNDS = {
    "at least": operator.ge,
    "above": operator.gt,
    "at most": operator.le,
    "below": operator.lt,
}


class Part:
    """The base of the protocols. Refuse a bad combination of settings in `__attrs_post_init__`."""

    kind: ClassVar[str] = "part"
    type_name: ClassVar[str]

    def __new__(cls, /, *_: Any, **settings: Any) -> Self:
        cls.refuse_unknown(settings)
        return super().__new__(cls)

    @classmethod
    def refuse_unknown(cls, given: Mapping[str, Any]) -> None:
        for name in given:
            if name not in cls.settings():
                raise SpecError(f"unknown setting; {cls._remedy(name, given)}", name)

    @classmethod
    def _remedy(cls, wrong: str, given: Mapping[str, Any]) -> str:
        for name in cls.settings():
            for inner in (given.get(name), cls.default_of(name)):
                known = inner.settings() if isinstance(inner, Part) else inner
                if isinstance(known, Mapping) and wrong in known:
                    return f"did you mean {name}.{wrong}?"
        return suggest(wrong, cls.settings())

    @classmethod
    def settings(cls) -> "dict[str, attrs.Attribute[Any]]":
        return attrs.fields_dict(cls) if attrs.has(cls) else {}

    @classmethod
    def default_of(cls, name: str) -> Any:
        """A setting's default, or None if it has none."""
        default: Any = cls.settings()[name].default
        if hasattr(default, "factory"):
            return None if default.takes_self else default.factory()
        return None if default is attrs.NOTHING else default

    @classmethod
    def class_for(cls, name: Any) -> type[Self]:
        """The subclass that a table's `type` stands for."""
        if isinstance(name, type) and issubclass(name, cls):
            return name
        if not isinstance(name, str):
            raise SpecError(f"must name a {cls.kind}; {suggest('', registry().names(cls))}", "type")
        return cast(type[Self], registry().find(name, cls).cls)

    @classmethod
    def from_spec(cls, spec: str | Mapping[str, Any]) -> Self:
        """Build the part that a bare name or a table with a `type` stands for."""
        refuse_deep_nesting(spec)
        table = {"type": spec} if isinstance(spec, str) else {str(k): v for k, v in spec.items()}
        found = cls.class_for(table.pop("type", None))
        found.refuse_unknown(table)  # a misspelt setting is the likelier cause of a missing one
        for key, field in found.settings().items():
            if field.default is attrs.NOTHING and key not in table:
                raise SpecError(f"is missing; {name_of(found)} needs it", key)
        return found(**table)

    @classmethod
    def wrapping(cls, value: Any) -> Self | None:
        """A part made from another library's object, if this class is the adapter for it."""
        return None

    @classmethod
    def adapted(cls, value: Any) -> Self | None:
        """`value` in whichever registered adapter of this kind takes it."""
        claims = registry().claims
        offers = (claims[name][0].cls.wrapping(value) for name in registry().names(cls))
        return next(filter(None, offers), None)

    def to_table(self) -> dict[str, Any]:
        """The settings as plain values. None is left out where it is the default."""
        return {
            name: as_spec(value)
            for name, value in values_of(self).items()
            if value is not None or self.settings()[name].default is not None
        }

    def to_spec(self) -> dict[str, Any]:
        """The table that builds an equal part, with defaults filled in."""
        return {"type": name_of(type(self)), **self.to_table()}

    def parts(self) -> Iterator[Part]:
        """This part and every part inside it."""
        return _parts_in(self)


def _parts_in(value: Any) -> Iterator[Part]:
    if isinstance(value, Part):
        yield value
    for inner in _inside(value):
        yield from _parts_in(inner)


def values_of(part: Part) -> dict[str, Any]:
    return {name: getattr(part, name) for name in part.settings()}


def as_spec(value: Any) -> Any:
    if isinstance(value, Part):
        table = value.to_spec()
        return table if len(table) > 1 else table["type"]
    if isinstance(value, Mapping):
        return {key: as_spec(item) for key, item in value.items()}
    return [as_spec(item) for item in value] if isinstance(value, tuple) else value


def _inside(value: Any) -> list[Any]:
    if isinstance(value, Part):
        return list(values_of(value).values())
    if isinstance(value, Mapping):
        return list(value.values())
    return list(value) if isinstance(value, list | tuple) else []


def refuse_deep_nesting(spec: Any) -> None:
    level = [spec]
    for _ in range(MAX_SPEC_DEPTH + 1):
        level = list({id(inner): inner for value in level for inner in _inside(value)}.values())
        if not level:
            return
    raise too_deep()


def too_deep() -> SpecError:
    return SpecError(f"is nested more than {MAX_SPEC_DEPTH} deep; flatten the composition")


def setting(
    *,
    default: Any = attrs.NOTHING,
    doc: str = "",
    at_least: float | None = None,
    above: float | None = None,
    at_most: float | None = None,
    below: float | None = None,
) -> Any:
    """A setting with its line in the reference and the range of the numbers it may hold."""
    limits = zip(_BOUNDS, (at_least, above, at_most, below), strict=True)
    bounds = {words: limit for words, limit in limits if limit is not None}
    return attrs.field(default=default, metadata={"doc": doc, "bounds": bounds})


def _checked(value: Any, owner: Any, field: "attrs.Attribute[Any]") -> Any:
    try:
        refuse_deep_nesting([value])
        value = conform(value, annotations_of(type(owner))[field.name])
    except SpecError as error:
        raise error.under(field.name) from None
    bounds = field.metadata.get("bounds", {})
    for item in _inside(value) if isinstance(value, tuple | dict) else (value,):
        if isinstance(item, int | float) and not all(_BOUNDS[w](item, bounds[w]) for w in bounds):
            raise SpecError(f"must be {describe_bounds(field)}, but is {item}", field.name)
    return value


def describe_bounds(field: "attrs.Attribute[Any]") -> str:
    bounds = field.metadata.get("bounds", {})
    return " and ".join(f"{words} {limit}" for words, limit in bounds.items())


def _with_checks(cls: type, fields: "list[attrs.Attribute[Any]]") -> "list[attrs.Attribute[Any]]":
    for field in fields:
        place = f"{cls.__qualname__}.{field.name}"
        if field.name == "type" or callable(getattr(Part, field.name, None)):
            raise PluginError(f"{place}: every part has a {field.name}; rename the setting")
        if field.converter and getattr(field.converter, "converter", None) is not _checked:
            raise PluginError(f"{place}: a setting is kept as given; convert it where it is used")
    check = attrs.Converter(_checked, takes_self=True, takes_field=True)
    return [field.evolve(converter=check) for field in fields]


@dataclass_transform(kw_only_default=True, frozen_default=True, field_specifiers=(setting,))
def part[P: Part](name: str | None = None) -> Callable[[type[P]], type[P]]:
    """Turn a class's annotated attributes into checked settings. A shared base has no `name`."""
    if not isinstance(name, str | None):
        raise PluginError('@ek.part needs the name for specs: write @ek.part("name")')

    def define(cls: type[P]) -> type[P]:
        if name is not None:
            cls.type_name = name
        return attrs.frozen(kw_only=True, slots=False, field_transformer=_with_checks)(cls)

    return define
