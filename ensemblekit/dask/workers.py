"""Making sure, before any work is sent, that a cluster would compute what this process would."""

from collections.abc import Callable, Container, Iterable
from importlib import metadata
from typing import Any

import cloudpickle
from distributed import Client
from distributed.comm import get_address_host_port

from ensemblekit.errors import EnsembleKitError
from ensemblekit.model import Model
from ensemblekit.model_file import fitted_objects
from ensemblekit.parts import Part
from ensemblekit.registry import PROJECT, registry

CONNECTING_SECONDS = 5.0

# NumPy's random streams and numba's generated code may change from one minor release to the next.
_NUMERICAL = ("numpy", "numba")


class ClusterError(EnsembleKitError):
    """A cluster that cannot be reached, or cannot do the work."""


def connect(address: str) -> Client:
    """A client of the scheduler at `address`. Dask's own configuration supplies any TLS files."""
    try:
        get_address_host_port(address)
        return Client(address, timeout=CONNECTING_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise ClusterError(
            f"cannot reach a Dask scheduler at {address!r} ({error}); "
            "give the address that `dask scheduler` printed, such as tcp://10.0.0.5:8786"
        ) from None


def check_workers(
    client: Client, *needed: Part | Model, packages: Iterable[str] = ()
) -> dict[str, int]:
    """Each worker's threads by its address, if all can run these learners or models.

    `packages` are other distributions that the work needs.
    """
    if not isinstance(client, Client):
        raise ClusterError(
            f"client: is a {type(client).__name__}; give a distributed.Client as the first argument"
        )
    if client.asynchronous:
        raise ClusterError("client: is asynchronous; give one made without asynchronous=True")
    classes = {type(held) for it in needed for held in _contents(it)}
    exact = {PROJECT: metadata.version(PROJECT), **_plugin_versions(classes)}
    versions = exact | {name: metadata.version(name) for name in (*_NUMERICAL, *packages)}
    pickles = {cls.__qualname__: cloudpickle.dumps(cls) for cls in classes}
    surveys = client.run(_surveyor(), [*versions], pickles, on_error="return")
    # A worker that does not answer is dying, and the scheduler will give it no work.
    surveys = {at: it for at, it in sorted(surveys.items()) if not isinstance(it, OSError)}
    for address, survey in surveys.items():
        if isinstance(survey, BaseException):
            raise survey
        _refuse_differences(f"worker {address}", versions, exact, *survey)
    # The scheduler unpickles the tasks that it hands out.
    own = {PROJECT: versions[PROJECT]}
    survey = client.run_on_scheduler(_surveyor(), [*own], {})
    _refuse_differences("the scheduler", own, exact, *survey)
    if not (threads := {at: n for at, n in sorted(client.nthreads().items()) if at in surveys}):
        raise ClusterError(
            "the cluster has no workers; start some with `dask worker ADDRESS`, "
            "or wait for them with client.wait_for_workers(1)"
        )
    return threads


def _contents(needed: Part | Model) -> Iterable[object]:
    if isinstance(needed, Model):
        return [*needed.learner.parts(), *fitted_objects(needed.predictor)]
    return needed.parts()


def _plugin_versions(classes: set[type]) -> dict[str, str]:
    entries = (entry for claims in registry().claims.values() for entry in claims)
    return {
        entry.distribution: str(entry.version)
        for entry in entries
        if entry.distribution and entry.cls in classes
    }


def _surveyor() -> Callable[..., Any]:
    """A nested function is pickled whole, so it runs even where ensemblekit is missing."""

    def survey(names: list[str], pickles: dict[str, bytes]) -> Any:
        import contextlib
        import pickle
        from importlib import metadata

        versions, failures = {}, {}
        for name in names:
            with contextlib.suppress(metadata.PackageNotFoundError):
                versions[name] = metadata.version(name)
        for name, pickled in pickles.items():
            try:
                pickle.loads(pickled)
            except Exception as error:
                failures[name] = f"{type(error).__name__}: {error}"
        return versions, failures

    return survey


def _refuse_differences(
    place: str,
    ours: dict[str, str],
    exact: Container[str],
    theirs: dict[str, str],
    failures: dict[str, str],
) -> None:
    for name, version in ours.items():
        remedy = f"install {name}=={version} there, and restart it"
        if name not in theirs:
            raise ClusterError(f"{place} lacks {name}; {remedy}")
        depth = None if name in exact else 2
        if theirs[name].split(".")[:depth] != version.split(".")[:depth]:
            raise ClusterError(
                f"{place} has {name} {theirs[name]}, but this process has {version}, "
                f"so results could differ; {remedy}"
            )
    for name, failure in failures.items():
        raise ClusterError(
            f"{place} cannot load {name} ({failure}); install its module there, "
            "send it with client.upload_file, or define the class in the script itself"
        )
