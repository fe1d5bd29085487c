"""Between Python values and the manifest's JSON. What JSON lacks is an object with a `$tag`."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ensemblekit.arrays import Array
from ensemblekit.errors import ModelFileError
from ensemblekit.features import Column
from ensemblekit.model_file.fields import checked_arguments, stored_fields
from ensemblekit.model_file.pools import Pool
from ensemblekit.model_file.settings import saved_part
from ensemblekit.parts import Part
from ensemblekit.predictors import Fitted
from ensemblekit.registry import PROJECT, Entry, name_of, registry

MAX_NESTING = 150
_MAX_AXIS = 2**32


class Encoder:
    """Turns values into JSON, gathering their arrays and the plugins that they come from."""

    def __init__(self) -> None:
        self.pools: list[Pool] = []
        self.providers: dict[str, str | None] = {}
        self.versions: dict[str, str | None] = {}
        self._pool_numbers: dict[np.dtype[Any], int] = {}
        self._names: dict[type, str] = {cls: name for name, cls in core_classes()}

    def encode(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, np.ndarray):
            return {"$array": [self._pooled(value), *value.shape]}
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, float):
            return value if math.isfinite(value) else {"$float": repr(value)}
        if value is None or isinstance(value, int | str):
            return value
        return self._encode_holder(value, _deeper(depth))

    def _encode_holder(self, value: Any, depth: int) -> Any:
        if isinstance(value, list | tuple):
            items = [self.encode(item, depth) for item in value]
            return items if isinstance(value, list) else {"$tuple": items}
        if isinstance(value, Fitted):
            name = self._name(type(value))
            fields = {field: getattr(value, field) for field in stored_fields(type(value))}
            checked_arguments(type(value), fields)  # better to fail now than at loading
            return {"$fitted": name, **{key: self.encode(fields[key], depth) for key in fields}}
        if isinstance(value, Mapping):
            if all(isinstance(key, str) and not key.startswith("$") for key in value):
                return {key: self.encode(item, depth) for key, item in value.items()}
            return {"$dict": self.encode([list(pair) for pair in value.items()], depth)}
        if isinstance(value, Column):
            fields = {field: getattr(value, field) for field in stored_fields(Column)}
            return {"$column": fields.pop("name"), **fields}
        if isinstance(value, Part):
            names = sorted({self._name(type(inner)) for inner in value.parts()})
            return {"$part": self.encode(value.to_spec(), depth), "needs": names}
        raise ModelFileError(
            f"a {type(value).__qualname__} cannot be stored; keep what was learned in numbers, "
            'text and arrays, in a class decorated with @ek.fitted("name")'
        )

    def _pooled(self, array: Array) -> int:
        number = self._pool_numbers.setdefault(array.dtype, len(self.pools))
        if number == len(self.pools):
            self.pools.append(Pool.numbered(number, array.dtype))
        self.pools[number].arrays.append(array)
        return number

    def _name(self, cls: type) -> str:
        if cls not in self._names:
            name = name_of(cls)
            entry = registry().find(name) if name in registry().claims else None
            if entry is None or entry.class_path != Entry(cls).class_path:
                raise ModelFileError(
                    f"{cls.__qualname__} is not registered, so the file could not be loaded; call "
                    f"ek.register({cls.__name__}), or return it from a plugin's ensemblekit_parts"
                )
            self._names[cls], self.providers[name] = name, entry.distribution
            if entry.distribution:
                self.versions[entry.distribution] = entry.version
        return self._names[cls]


class Decoder:
    """The inverse of `Encoder`. Arrays are taken from their pools in the order they were put in."""

    def __init__(self, pools: list[Array], providers: Mapping[str, str | None]) -> None:
        self._pools, self._n_read = pools, dict.fromkeys(range(len(pools)), 0)
        self._providers = providers
        self._classes: dict[str, type] = dict(core_classes())

    def decode(self, value: Any, depth: int = 0) -> Any:
        if isinstance(value, list):
            depth = _deeper(depth)
            return [self.decode(item, depth) for item in value]
        if not isinstance(value, dict):
            return value
        if "$array" in value:
            return self._array(*value["$array"])
        if "$float" in value:
            return float(value["$float"])
        if "$tuple" in value:
            return tuple(self.decode(value["$tuple"], depth))
        return self._decode_holder(value, _deeper(depth))

    def _decode_holder(self, table: dict[str, Any], depth: int) -> Any:
        if "$dict" in table:
            return dict(self.decode(table["$dict"], depth))
        if "$column" in table:
            fields = {key: tuple(it) if isinstance(it, list) else it for key, it in table.items()}
            fields["name"] = fields.pop("$column")
            return Column(**checked_arguments(Column, fields))
        if "$part" in table:
            for name in table["needs"]:
                self._registered(name, Part)
            return saved_part(self.decode(table["$part"], depth))
        values = {key: self.decode(item, depth) for key, item in table.items()}
        if "$fitted" not in values:
            return values
        name = values.pop("$fitted")
        if name not in self._classes:
            self._classes[name] = self._registered(name, Fitted)
        return self._classes[name](**checked_arguments(self._classes[name], values))

    def _array(self, number: int, *shape: int) -> Array:
        for length in shape:
            if type(length) is not int or not 0 <= length <= _MAX_AXIS:
                raise ValueError(f"no array has the shape {shape}")
        first = self._n_read[number]
        self._n_read[number] = end = first + math.prod(shape)
        return self._pools[number][first:end].reshape(shape)

    def _registered(self, name: str, base: type) -> Any:
        if name in registry().claims:
            return registry().find(name, base).cls
        provider = self._providers[name]
        remedy = "call ek.register on its class before loading, as was done before saving"
        if provider:
            remedy = f"install or upgrade the distribution {provider}, which provides it"
        raise ModelFileError(f"it needs {name!r}; {remedy}{registry().failures_note()}")


def _deeper(depth: int) -> int:
    if depth >= MAX_NESTING:
        raise ModelFileError(f"its contents are nested past the limit of {MAX_NESTING} levels")
    return depth + 1


def core_classes(base: type[Fitted] = Fitted) -> Iterator[tuple[str, type]]:
    """The core's own fitted classes, such as the schema. They come from no plugin."""
    for cls in base.__subclasses__():
        if cls.__module__.startswith(f"{PROJECT}."):
            if "type_name" in vars(cls):
                yield name_of(cls), cls
            yield from core_classes(cls)
