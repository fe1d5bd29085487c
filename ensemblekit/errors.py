"""What ensemblekit raises for a user's mistake. A message gives place, cause and remedy."""

import difflib
from collections.abc import Iterable


class EnsembleKitError(ValueError):
    """The base of every error that the user can put right."""


class SpecError(EnsembleKitError):
    """A wrong setting, in Python or in TOML. `path` is its dotted name, if it has one."""

    def __init__(self, problem: str, path: str = "") -> None:
        super().__init__(f"{path}: {problem}" if path else problem)
        self.problem = problem
        self.path = path

    def under(self, parent: str) -> SpecError:
        """The same error, as seen from the table that holds this one."""
        return SpecError(self.problem, f"{parent}.{self.path}" if self.path else parent)


class DataError(EnsembleKitError):
    """A table, a target or a data file that cannot be used as it is."""


class PluginError(EnsembleKitError):
    """A plugin that clashes with another or breaks its protocol."""


class ModelFileError(EnsembleKitError):
    """A model file that cannot be written or trusted."""


class EnsembleKitWarning(UserWarning):
    """A decision that the user should hear of, such as a column being left out."""


def suggest(wrong: str, known: Iterable[str]) -> str:
    """The remedy for a misspelt name: the nearest known one, or else the choices."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    if nearest := difflib.get_close_matches(wrong[:100].casefold(), folded, n=1):
        return f"did you mean {folded[nearest[0]]}?"
    if not names:
        return "there are none to choose from"
    return "choose from " + ", ".join(names[:30]) + (", ..." if len(names) > 30 else "")
