"""Which class each name stands for. Fed by entry points, through pluggy, and by `register`."""

import functools
import threading
import warnings
from collections.abc import Callable, Iterable
from importlib import metadata
from typing import Any

import attrs
import pluggy

from ensemblekit.errors import EnsembleKitWarning, PluginError, SpecError, suggest

PROJECT = "ensemblekit"


hookimpl = pluggy.HookimplMarker(PROJECT)


class Hooks:
    @pluggy.HookspecMarker(PROJECT)
    def ensemblekit_parts(self) -> Iterable[type]:
        """Return the plugin's classes: those made with `@part` and with `@fitted`."""
        raise NotImplementedError


@attrs.frozen
class Entry:
    """A registered class. One that was registered directly has no distribution."""

    cls: Any
    distribution: str | None = None
    version: str | None = None

    @property
    def class_path(self) -> str:
        return f"{self.cls.__module__}.{self.cls.__qualname__}"

    @property
    def provider(self) -> str:
        return f"{self.distribution} {self.version}" if self.distribution else "ek.register"

    def __str__(self) -> str:
        return f"{self.class_path} (from {self.provider})"


@attrs.define
class Registry:
    """The claims on each name, and why each plugin that failed to load did so."""

    claims: dict[str, list[Entry]] = attrs.Factory(dict)
    failures: dict[str, str] = attrs.Factory(dict)
    pending: list[metadata.EntryPoint] = attrs.Factory(
        lambda: list(metadata.entry_points(group=PROJECT))
    )

    def discover(self) -> None:
        """Load the pending entry points. A plugin may itself use the registry as it is imported."""
        for point in tuple(self.pending):
            if point in self.pending:
                self.pending.remove(point)
                try:
                    self._load(point)
                except (Exception, SystemExit) as error:
                    self._report(point, error)
                except KeyboardInterrupt:
                    self.pending.append(point)
                    raise

    def _load(self, point: metadata.EntryPoint) -> None:
        # A manager each, so that one plugin's failing hook cannot hide the others' results.
        manager = pluggy.PluginManager(PROJECT)
        manager.add_hookspecs(Hooks)
        manager.register(plugin := point.load())
        if getattr(getattr(plugin, "__spec__", None), "_initializing", False):
            self.pending.append(point)  # its own import led here, so its hook is yet to come
            return
        manager.check_pending()
        if not (results := manager.hook.ensemblekit_parts()):
            raise PluginError("it needs an @ek.hookimpl ensemblekit_parts that returns its classes")
        source = _name_and_version(point.dist) if point.dist else ()
        for name, cls in [(name_of(cls), cls) for classes in results for cls in classes]:
            rivals = [claim for claim in self.claims.get(name, []) if claim.cls is not cls]
            self.claims[name] = [*rivals, Entry(cls, *source)]

    def _report(self, point: metadata.EntryPoint, error: BaseException) -> None:
        plugin = f"{point.name} ({point.dist.name if point.dist else point.value})"
        self.failures[plugin] = f"{type(error).__name__}: {error}"
        warnings.warn(
            f"plugin {plugin} failed to load, so its parts are unavailable; "
            f"repair or uninstall it. {self.failures[plugin]}",
            EnsembleKitWarning,
            stacklevel=2,
        )

    def add(self, cls: type) -> None:
        name, entry = name_of(cls), Entry(cls)
        claims = self.claims.get(name, [])
        if any(claim.cls is cls for claim in claims):
            return
        # Running a notebook cell again defines the same class anew, which is no clash.
        if rivals := [claim for claim in claims if claim.class_path != entry.class_path]:
            raise _clash(name, [*rivals, entry])
        self.claims[name] = [entry]

    def find(self, name: str, base: Any = object) -> Entry:
        """The class called `name`, which must be a subclass of `base`."""
        claims = self.claims.get(name, [])
        if len(claims) > 1:
            raise _clash(name, claims)
        if claims and issubclass(claims[0].cls, base):
            return claims[0]
        kind = getattr(base, "kind", "part")
        problem = (
            f"{name!r} is a {claims[0].cls.kind}, not a" if claims else f"{name!r} is no known"
        )
        remedy = suggest(name, self.names(base))
        raise SpecError(f"{problem} {kind}; {remedy}{self.failures_note()}")

    def failures_note(self) -> str:
        """What to add to a message about a name that is missing."""
        return "".join(f" (plugin {plugin} failed to load)" for plugin in self.failures)

    def names(self, base: type = object) -> list[str]:
        return sorted(name for name, held in self.claims.items() if issubclass(held[0].cls, base))


@functools.cache
def own_version() -> str:
    return metadata.version(PROJECT)


@functools.cache
def _name_and_version(distribution: metadata.Distribution) -> tuple[str, str]:
    return distribution.name, distribution.version  # each read parses the metadata file


def _clash(name: str, claims: list[Entry]) -> PluginError:
    rivals = " and ".join(map(str, claims))
    return PluginError(f"the name {name!r} is claimed by {rivals}; rename or uninstall one")


def name_of(cls: type) -> str:
    """The name that a class was given by `@part` or `@fitted`. It is not inherited."""
    name = vars(cls).get("type_name")
    if not isinstance(name, str):
        raise PluginError(
            f"{cls.__qualname__} has no name; "
            'decorate it with @ek.part("name"), or with @ek.fitted("name") if it is a predictor'
        )
    return name


_process_registry: Callable[[], Registry] = functools.cache(Registry)
_discovery = threading.RLock()


def registry() -> Registry:
    """This process's registry. Entry points are loaded on first use."""
    with _discovery:
        found = _process_registry()
        found.discover()
    return found


def register[C: type](cls: C) -> C:
    """Make a class known to specs and model files without packaging it. Works as a decorator."""
    registry().add(cls)
    return cls
