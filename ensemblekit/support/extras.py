"""Optional dependencies, which are imported only once they are used."""

from importlib.util import find_spec

from ensemblekit.errors import EnsembleKitError


class MissingExtraError(EnsembleKitError, ImportError):
    """A feature was used without the packages that it needs."""


def require(extra: str, *packages: str) -> None:
    """Call this before importing `packages`, which the extra named `extra` installs."""
    if missing := [name for name in packages if find_spec(name) is None]:
        raise MissingExtraError(
            f"{' and '.join(missing)} must be installed for this; install ensemblekit with its "
            f'"{extra}" extra, as pip install ".[{extra}]" does in its source folder'
        )
