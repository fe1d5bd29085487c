"""Values packed for another process, which unpacks each once however many tasks use it."""

import contextlib
import io
import pickle
import threading
import uuid
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import attrs
import cloudpickle
from distributed import Client, Future

from ensemblekit.context import Context
from ensemblekit.features import TrainingFeatures
from ensemblekit.registry import Entry, name_of, registry

_LEAST_UNCOPIED_BYTES = 2**16

_HERE: weakref.WeakValueDictionary[str, Parcel] = weakref.WeakValueDictionary()


class Parcel:
    """Dask sees only bytes, so its scheduler needs no plugin and a bad pickle fails in a task."""

    def __init__(self, name: str, frames: list[Any], enclosed: Sequence[Any] = ()) -> None:
        self._name, self._frames, self._enclosed = name, frames, enclosed
        self._opened: list[Any] = []
        self._lock = threading.Lock()
        _HERE[name] = self

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        frames = map(pickle.PickleBuffer if protocol >= 5 else bytes, self._frames)
        return _arrive, (self._name, [*frames], self._enclosed)

    def __sizeof__(self) -> int:
        return sum(map(len, self._frames)) + sum(it.__sizeof__() for it in self._enclosed)

    def enclosing(self, *apart: Any) -> Parcel:
        """This parcel with the values that were set apart from it, or with their parcels."""
        name = f"{self._name} whole"
        return _HERE.get(name) or Parcel(name, self._frames, apart)

    def open(self) -> Any:
        with self._lock:
            if not self._opened:
                pickled, *buffers = self._frames
                self._opened.append(_Unpickler(pickled, buffers, self._enclosed).load())
            return self._opened[0]


def _arrive(name: str, frames: list[Any], enclosed: Sequence[Any]) -> Parcel:
    # The copies are aligned, as kernels need and a message's frames are not.
    return _HERE.get(name) or Parcel(name, [*map(bytearray, frames)], enclosed)


def pack(value: Any, is_apart: Callable[[Any], bool] = lambda _: False) -> tuple[Parcel, list[Any]]:
    """A parcel, and what was left out of it, for `Parcel.enclosing`."""
    file, buffers = io.BytesIO(), []
    apart: dict[int, Any] = {}

    def is_small(buffer: pickle.PickleBuffer) -> bool:
        if not (small := buffer.raw().nbytes < _LEAST_UNCOPIED_BYTES):
            buffers.append(buffer.raw())
        return small

    class Pickler(_Pickler):
        def persistent_id(self, held: Any) -> int | None:
            if not is_apart(held):
                return None
            apart[id(held)] = held
            return [*apart].index(id(held))

    Pickler(file, 5, is_small).dump(value)
    return Parcel(uuid.uuid4().hex, [file.getvalue(), *buffers]), [*apart.values()]


def send(client: Client, value: Any) -> Future:
    """As a task, which the scheduler keeps. Scattered, it could die with its worker."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        return client.submit(Parcel.enclosing, pack((value, Registrations()))[0], pure=False)


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, held: Any) -> Any:
        """Locks, bins and the way to the cluster belong to one process."""
        if isinstance(held, Context):
            return _build, (Context, {"seed": held.seed, "threads": held.threads})
        if isinstance(held, TrainingFeatures):
            given = {it.alias: getattr(held, it.name) for it in attrs.fields(type(held)) if it.init}
            return _build, (type(held), given)
        return super().reducer_override(held)


def _build(cls: type, arguments: dict[str, Any]) -> Any:
    return cls(**arguments)


class _Unpickler(pickle.Unpickler):
    def __init__(self, pickled: bytes, buffers: list[Any], enclosed: Sequence[Any]) -> None:
        super().__init__(io.BytesIO(pickled), buffers=buffers)
        self._enclosed = enclosed

    def persistent_load(self, place: int) -> Any:
        held = self._enclosed[place]
        return held.open() if isinstance(held, Parcel) else held


class Registrations:
    """Unpickling this registers the classes that `ek.register` was given in the sender."""

    def __reduce__(self) -> tuple[Any, ...]:
        entries = (entry for claims in registry().claims.values() for entry in claims)
        pickles = []
        for entry in entries:
            if not entry.distribution:
                with contextlib.suppress(pickle.PicklingError, TypeError):
                    pickles.append(cloudpickle.dumps(entry.cls))
        return _register, (pickles,)


def _register(pickles: list[bytes]) -> None:
    for pickled in pickles:
        # A class that cannot travel matters only to work that uses it, which then names it.
        with contextlib.suppress(ImportError, AttributeError):
            cls = pickle.loads(pickled)
            registry().claims[name_of(cls)] = [Entry(cls)]
